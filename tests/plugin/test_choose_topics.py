import pandas as pd
import pytest
import qiime2

from q2_lgtm.results.topics.selection import TopicSelection
from q2_lgtm.study import InputError


@pytest.fixture(scope="module")
def study(lgtm):
    made = lgtm.simulate(n_subjects=16, n_time_points=5, n_features=30, n_topics=3)
    return {
        "table": made.table,
        "metadata": made.metadata.view(qiime2.Metadata),
        "state_column": "time",
        "individual_id_column": "subject",
        "covariates": ["group"],
    }


def test_the_selection_survives_saving_and_views_as_metadata(lgtm, study, tmp_path):
    results = lgtm.choose_topics(**study, max_topics=5, num_partitions=2)
    selection = qiime2.Artifact.load(results.selection.save(str(tmp_path / "selection")))
    selection.validate()
    assert selection.view(TopicSelection).recommended == 3
    assert selection.view(pd.DataFrame)["n_topics"].tolist() == [1, 2, 3, 4, 5]
    recommended = selection.view(qiime2.Metadata).get_column("recommended").to_series()
    assert recommended.tolist() == ["no", "no", "yes", "no", "no"]
    results.visualization.export_data(str(tmp_path / "page"))
    assert "Recommended: 3 topics" in (tmp_path / "page" / "index.html").read_text("utf-8")


def test_the_design_is_checked_before_any_fit(lgtm, study):
    frame = study["metadata"].to_dataframe().assign(group="treated")
    with pytest.raises(InputError, match="nothing to compare"):
        lgtm.choose_topics(**study | {"metadata": qiime2.Metadata(frame)})
