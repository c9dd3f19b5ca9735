import numpy as np
import pandas as pd
import pytest

from q2_lgtm.outcomes.new_subjects import predict_new
from q2_lgtm.results import storage
from q2_lgtm.results.encoding import to_json
from q2_lgtm.results.outcomes.model import NewColumns, OutcomeModel
from q2_lgtm.study import InputError
from tests.outcomes.made_up import analysed, as_table, study

ALL_COUNTS, ALL_METADATA = study(61)
IS_NEW = ALL_METADATA["subject"] > "S37"
COUNTS, METADATA = ALL_COUNTS[IS_NEW], ALL_METADATA[IS_NEW]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    metadata = ALL_METADATA.assign(home="home of " + ALL_METADATA["subject"])
    folder = tmp_path_factory.mktemp("model")
    storage.save(analysed(ALL_COUNTS[~IS_NEW], metadata, ("sex", "home"))[0], folder)
    return storage.load(OutcomeModel, folder)


def applied(model, counts=COUNTS, metadata=METADATA, microbiome_only=False, **names):
    tables, metadata = {"taxa": as_table(counts)}, metadata.assign(home="elsewhere")
    return predict_new(model, tables, metadata, NewColumns(**names), microbiome_only)


def test_a_model_has_no_id_and_nothing_by_subject_or_sample(model):
    arrays = {}
    record = to_json(model, arrays).decode()
    assert not [name for name in ALL_METADATA["subject"] if name in record]
    assert not {size for a in arrays.values() for size in a.shape} & {37, (~IS_NEW).sum()}


def test_new_subjects_are_scored_and_none_depends_on_another_or_on_its_outcome(model):
    together = applied(model)
    assert together.accuracy.score("combined", "auc")["value"] > 0.95
    is_own = METADATA["subject"] == "S40"
    alone = applied(model, COUNTS[is_own].iloc[:, ::-1], METADATA.drop(columns="group"))
    assert alone.accuracy is None
    expected = together.table.query("subject == 'S40'")["probability"]
    np.testing.assert_allclose(alone.table["probability"], expected, 1e-4)


def test_another_cohort_may_name_its_columns_otherwise_and_lack_covariates(model):
    other = METADATA.drop(columns="sex").rename(columns={"time": "day", "group": "arm"})
    names = {"state_column": "day", "outcome_column": "arm", "cluster_column": "fold"}
    with pytest.raises(InputError, match=r"uses 'sex'.*`microbiome_only`"):
        applied(model, metadata=other, **names)
    found = applied(model, metadata=other, microbiome_only=True, **names)
    assert (found.method, found.accuracy.n_clusters) == ("microbiome", 3)
    assert found.accuracy.score("microbiome", "auc")["value"] > 0.95


def test_missing_features_are_counted_and_too_many_or_too_weighty_are_refused(model):
    coverage = applied(model, COUNTS.drop(columns="taxon_01")).coverage.iloc[0]
    assert (coverage["n_features"], coverage["n_found"]) == (16, 15)
    assert 0.9 < coverage["weight_found"] < 1
    with pytest.raises(InputError, match="lacks 16 of the model's 16"):
        applied(model, COUNTS.add_prefix("g__"))
    with pytest.raises(InputError, match="of the model's weight"):
        applied(model, COUNTS.drop(columns=["taxon_03", "taxon_08"]))


def test_times_in_another_unit_are_pointed_out(model):
    assert not any("unit" in note for note in applied(model).notes)
    in_days = METADATA.assign(time=METADATA["time"] * 30)
    assert any("unit" in note for note in applied(model, metadata=in_days).notes)


def test_with_a_horizon_the_last_visit_is_predicted_from_too():
    asked = {"outcome_column": "flare", "horizon": 0}
    found = applied(analysed(ALL_COUNTS[~IS_NEW], ALL_METADATA, **asked)[0])
    visits = found.table.query("level == 'yes'")
    expected = METADATA.groupby("subject")["flare"].shift(-1)
    assert list(visits["observed"].fillna("")) == list(expected.fillna(""))
    assert pd.notna(visits["probability"]).all()
    assert found.accuracy.score("combined", "auc")["value"] > 0.9
