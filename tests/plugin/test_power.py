import biom
import pandas as pd
from qiime2 import Artifact, Metadata

from tests import browser
from tests.evidence.perturbed import perturbed

HOSTILE = browser.HOSTILE.removesuffix("β")  # some versions of biom read only ASCII IDs


def test_partitions_agree_and_the_page_names_the_smallest_study(lgtm, tmp_path, open_report):
    shares, metadata = perturbed(16, course=[0])
    shares = shares.rename(columns={"taxon1": HOSTILE})
    table = biom.Table(shares.to_numpy().T, list(shares), list(shares.index))
    given = {
        "table": Artifact.import_data("FeatureTable[RelativeFrequency]", table),
        "metadata": Metadata(metadata[["day", "subject"]].rename_axis("id")),
        "state_column": "day",
        "individual_id_column": "subject",
        "features": [HOSTILE, "taxon2"],
        "fold_changes": [0.2, 1.05],
        "n_subjects": [4, 30],
        "n_visits": [2],
        "n_simulations": 10,
    }
    whole, split = (lgtm.estimate_power(**given, num_partitions=n) for n in (1, 5))
    pd.testing.assert_frame_equal(whole.power.view(pd.DataFrame), split.power.view(pd.DataFrame))
    split.visualization.export_data(tmp_path)
    text = open_report(tmp_path).text()
    assert "5-fold fall: the smallest study tried that reaches 80% is 30 subjects with 2" in text
    assert "1.05-fold rise: no study tried reaches 80%" in text
    assert text.count(HOSTILE) >= 3
