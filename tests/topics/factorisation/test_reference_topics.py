import numpy as np
import pandas as pd
import pytest

from q2_lgtm.results import storage
from q2_lgtm.results.topic_model import TopicModel, TopicSettings
from q2_lgtm.study import InputError, read_study
from q2_lgtm.study.simulate import COLUMNS, SimulationSettings, simulate_study
from q2_lgtm.topics.effects.contrasts import contrast_levels
from q2_lgtm.topics.fitting import fit_topics
from q2_lgtm.topics.prediction.predictions import predict

NAMES = ["d", "b", "a", "c"]


@pytest.fixture(scope="module")
def made():
    return simulate_study(SimulationSettings(20, n_features=40, group_effect=2))


@pytest.fixture(scope="module")
def reference(made):
    return made.loadings.set_axis(NAMES, axis=1).iloc[::-1]


@pytest.mark.parametrize("mixing", ["additive", "average"])
def test_the_topics_stay_as_given_and_their_shares_are_the_true_ones(made, reference, mixing):
    model = fit_topics(made.study(), TopicSettings(9, mixing), reference)
    model.validate()
    assert model.settings.n_topics == 4
    np.testing.assert_array_equal(model.topic_loadings.loc[reference.index], reference)
    assert model.topic_ids.tolist() == NAMES
    truth = made.proportions.loc[model.study.visits.sample_ids].set_axis(NAMES, axis=1)
    assert (model.topic_proportions - truth).abs().mean(axis=None) < 0.01
    assert model.reference.explained == pytest.approx(model.reference.own_explained, abs=0.02)
    groups = truth.groupby(model.study.visits.frame["group"], observed=True).mean()
    found = contrast_levels(model, ["group"], (), 0).table.groupby("topic")["difference"].mean()
    np.testing.assert_allclose(found[NAMES], groups.diff().iloc[1], atol=0.05)


def test_topics_of_another_community_fit_poorly(made, reference):
    shuffled = reference.set_axis(np.random.default_rng(0).permutation(reference.index))
    fit = fit_topics(made.study(), TopicSettings(), shuffled).reference
    assert fit.explained < 0.2
    assert fit.own_explained > 0.9
    assert fit.topics["distance"].min() > 0.4


def test_a_renamed_taxon_is_missing_on_both_sides(made, reference, tmp_path):
    main = reference["a"].idxmax()
    table = made.table.update_ids({main: "renamed"}, "observation", strict=False, inplace=False)
    study = read_study(table, made.metadata, COLUMNS)
    storage.save(fit_topics(study, TopicSettings(), reference), tmp_path)
    model = storage.load(TopicModel, tmp_path)
    fit, loading = model.reference, reference["a"].max()
    assert fit.missing_features.iloc[0].tolist() == [main, "a", loading]
    assert fit.topics.set_index("topic")["missing"]["a"] == pytest.approx(loading, abs=1e-3)
    assert fit.new_features["feature"].tolist() == ["renamed"]
    assert any(main in note for note in model.notes)
    # The study keeps the taxon, for its own tests and for personalised predictions.
    column = model.study.feature_ids.get_loc("renamed")
    observed = model.study.profiles[:, column].mean()
    assert observed == pytest.approx(fit.new_features["abundance"][0])
    predicted = predict(model, model.study.visits).abundances
    assert predicted[:, column].mean() == pytest.approx(observed, rel=0.5)


def test_topics_of_features_named_otherwise_are_refused(made, reference):
    with pytest.raises(InputError, match="reference topics"):
        fit_topics(made.study(), TopicSettings(), reference.rename("x{}".format))
    with pytest.raises(InputError, match="Rename it"):
        fit_topics(made.study(), TopicSettings(), pd.DataFrame({"all": reference["a"]}))
