import numpy as np
import pandas as pd
import pytest

from q2_lgtm.study import Columns, FittedFeatures, InputError, read_layers, read_layers_for_model

COLUMNS = Columns("week", "subject", ("diet",))


@pytest.mark.parametrize(
    "control", [(np.nan, np.nan), ("NA", "blank"), ("not applicable", "0"), ("water", "NA")]
)
def test_a_control_changes_nothing(read, metadata, counts, as_biom, control):
    clean = read(covariates=("diet",))
    metadata = metadata.astype({"week": str})
    metadata.loc["control"] = [*control, "none", np.nan]
    counts = counts.assign(control=1).reindex([*counts.index, "reagent"], fill_value=0)
    counts.loc["reagent", "control"] = 50
    tables = {"taxa": as_biom(counts)}
    fitted = {"taxa": FittedFeatures(clean.feature_ids, is_selection=True)}
    assert len(read_layers_for_model(tables, metadata, fitted, clean.visits).visits) == 12
    for study in (
        read(metadata, counts, covariates=("diet",)),
        read_layers(tables, metadata, COLUMNS),
    ):
        pd.testing.assert_frame_equal(study.visits.frame, clean.visits.frame)
        np.testing.assert_allclose(study.profiles.toarray(), clean.profiles.toarray())
        assert any("1 sample with no" in note and "'control'" in note for note in study.notes)


def test_losses_are_counted_by_group_and_may_not_pass_a_fifth(read, metadata, counts):
    counts["s00"], metadata.loc["s04", "week"] = 0, np.nan
    study = read(covariates=("diet",))
    assert len(study.visits) == study.profiles.shape[0] == 10
    assert "Left out 1 empty sample of the table: 's00'." in study.notes
    assert "Samples left out, by 'diet': 2 of 6 in 'meat', 0 of 6 in 'plants'." in study.notes
    counts["s11"] = 0
    with pytest.raises(InputError, match=r"3 of the 12 samples.*over a fifth"):
        read()


def test_one_layer_may_not_lose_a_fifth(metadata, counts, as_biom):
    tables = {"taxa": as_biom(counts), "metabolites": as_biom(counts * (np.arange(12) > 2))}
    with pytest.raises(InputError, match=r"3 of the 12 samples.*metabolites"):
        read_layers(tables, metadata, COLUMNS)
