import pandas as pd
import pytest
from qiime2 import Artifact, Metadata

from tests.outcomes.made_up import as_table, study

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("outcome", ["group", "dose"])
def test_partitions_change_nothing_and_outputs_view_as_metadata(lgtm, outcome):
    counts, metadata = study(18)
    inputs = Artifact.import_data("FeatureTable[Frequency]", as_table(counts)), Metadata(metadata)
    quick = {"n_folds": 3, "n_repeats": 3, "n_permutations": 39, "n_topics": 0}
    one, two = (
        lgtm.fit_outcome(*inputs, "time", "subject", outcome, num_partitions=count, **quick)
        for count in (1, 2)
    )
    for name in ("predictions", "scores"):
        first, second = (getattr(run, name).view(Metadata).to_dataframe() for run in (one, two))
        pd.testing.assert_frame_equal(first, second)
    (new,) = lgtm.predict_outcome(one.outcome_model, *inputs)
    expected = ["subject", "time", "level", "probability", "predicted", "observed"]
    assert list(new.view(pd.DataFrame)) == list(one.predictions.view(pd.DataFrame)) == expected
