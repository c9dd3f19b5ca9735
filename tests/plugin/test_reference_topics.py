import biom
import numpy as np
import pandas as pd
import pytest
import qiime2

COLUMNS = {"state_column": "time", "individual_id_column": "subject"}


@pytest.mark.filterwarnings("ignore:(The table lacks|Left out)")
def test_a_study_is_analysed_on_anothers_topics(lgtm, tmp_path, open_report):
    made = lgtm.simulate(n_subjects=20, n_time_points=6, n_features=30, n_topics=3, group_effect=2)
    metadata = made.metadata.view(qiime2.Metadata)
    first = lgtm.fit(made.table, metadata, **COLUMNS, n_topics=3)
    loadings = first.topic_loadings.view(pd.DataFrame)
    main = loadings["topic_2"].idxmax()
    renamed = made.table.view(biom.Table).update_ids({main: "renamed"}, "observation", strict=False)
    table = qiime2.Artifact.import_data("FeatureTable[Frequency]", renamed)

    second = lgtm.analyze(
        table, metadata, **COLUMNS, covariates=["group"], reference_topics=first.topic_loadings
    )
    kept = second.topic_loadings.view(pd.DataFrame).loc[loadings.index]
    pd.testing.assert_frame_equal(kept, loadings)
    transformed = lgtm.transform(first.model, table).topic_proportions.view(pd.DataFrame)
    shares = second.topic_proportions.view(pd.DataFrame)
    np.testing.assert_allclose(shares.loc[transformed.index], transformed, atol=1e-5)

    second.visualization.export_data(str(tmp_path))
    report = open_report(tmp_path).show_everything()
    assert "The topics are another study's." in report.text()
    assert "NNDSVD" not in report.text()
    assert main in report.download("#table-missing-features")
    assert "renamed" in report.download("#table-new-features")
