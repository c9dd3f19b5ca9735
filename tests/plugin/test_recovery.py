import biom
from qiime2 import Artifact, Metadata

from tests.evidence.perturbed import perturbed


def test_the_metrics_of_a_table_come_with_response_and_recovery(lgtm, tmp_path):
    shares, metadata = perturbed()
    table = biom.Table(shares.to_numpy().T, list(shares), list(shares.index))
    scored = lgtm.score_metrics(
        table=Artifact.import_data("FeatureTable[RelativeFrequency]", table),
        metadata=Metadata(metadata[["day", "subject", "drug"]].rename_axis("id")),
        state_column="day",
        individual_id_column="subject",
        covariates=["drug"],
    )
    scored.visualization.export_data(tmp_path)
    page = (tmp_path / "index.html").read_text("utf-8")
    assert "came back within ordinary variation by day 10" in page
    assert "figure-recovery-1" in page
