"""A study in, a topic model out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from q2_lgtm.results.topic_model import TopicModel, TopicSettings, topic_ids
from q2_lgtm.study import Study
from q2_lgtm.study.errors import examples
from q2_lgtm.topics.factorisation.reference import fixed_topics
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.factorisation.training import TrainedTopics, train_covariates, train_topics
from q2_lgtm.topics.gp.components import build_components, build_design, encode_inputs
from q2_lgtm.topics.gp.fitting import fit_additive_gp
from q2_lgtm.topics.prediction.cross_fitting import cross_fitted_shares
from q2_lgtm.topics.prediction.personal_layer import fit_personal_layer

# A topic below both is neither a part of most samples nor a large part of any. It gets a note.
_IDLE_MEAN, _IDLE_MOST = 0.005, 0.1


def fit_topics(
    study: Study, settings: TopicSettings, reference: pd.DataFrame | None = None
) -> TopicModel:
    """Topics, then shares, the GP and the personal layer: the steps of docs/topic-model.md.

    Topics are in falling order of their mean share. With `reference` loadings (features, topics),
    they are those, in their number, order and names.
    """
    if reference is not None:
        return _fit_to_reference(study, replace(settings, n_topics=reference.shape[1]), reference)
    trained = train_topics(study, settings)
    shares = infer_shares(study.profiles, trained.loadings, settings.device)
    order = np.argsort(-shares.mean(axis=0), kind="stable")
    loadings, shares = trained.loadings[order], np.ascontiguousarray(shares[:, order])
    gp = replace(trained.gp, weights=trained.gp.weights[order])
    if gp.weight_sd is not None:
        gp = replace(gp, weight_sd=gp.weight_sd[order])
    study = replace(study, notes=study.notes + _idle_topics(shares))
    return _completed(study, settings, replace(trained, loadings=loadings, gp=gp), shares)


def _fit_to_reference(study: Study, settings: TopicSettings, reference: pd.DataFrame) -> TopicModel:
    fixed, visits = fixed_topics(study, reference, settings), study.visits
    components = build_components(visits, settings.mixing, settings.subject_curves)
    design = build_design(components, encode_inputs(visits, visits))
    gp, training = train_covariates(
        components, design, fixed.shares, np.arange(len(visits)), settings
    )
    trained = TrainedTopics(fixed.loadings, gp, design, training)
    return replace(_completed(fixed.study, settings, trained, fixed.shares), reference=fixed.fit)


def _completed(
    study: Study, settings: TopicSettings, trained: TrainedTopics, shares: np.ndarray
) -> TopicModel:
    gp, loadings = trained.gp, trained.loadings
    if settings.mixing == "additive":
        gp = fit_additive_gp(gp, trained.design, shares)
    expected = cross_fitted_shares(gp, trained.design, study.visits, shares, settings)
    personal = fit_personal_layer(study, loadings, shares, gp, expected, settings.random_seed)
    return TopicModel(study, settings, loadings, shares, gp, trained.training, personal)


def _idle_topics(shares: np.ndarray) -> tuple[str, ...]:
    is_idle = (shares.mean(axis=0) < _IDLE_MEAN) & (shares.max(axis=0) < _IDLE_MOST)
    if not is_idle.any():
        return ()
    return (
        f"The study has too many topics: {examples(topic_ids(len(is_idle))[is_idle])} never reach "
        f"{_IDLE_MOST:.0%} of any sample, and describe noise. Fit fewer, or use `choose-topics`.",
    )
