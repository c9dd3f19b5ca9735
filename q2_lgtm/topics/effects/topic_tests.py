"""What a topic model's own samples say of its covariates. `evidence` does the statistics.

Nothing here but the Sobol' indices comes from the Gaussian processes.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.effects import Family, estimate_effects
from q2_lgtm.evidence.features import feature_families
from q2_lgtm.evidence.levels import reference_codes
from q2_lgtm.evidence.responses import Measurements
from q2_lgtm.evidence.variance import explained_sums_of_squares
from q2_lgtm.evidence.verdicts import Verdicts
from q2_lgtm.results.conventions import ALL, FALSE_DISCOVERY_RATE
from q2_lgtm.results.feature_effects import TOPIC
from q2_lgtm.results.result import least_q_values
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import CovariateEffects, TopicContrasts
from q2_lgtm.study import Study
from q2_lgtm.topics.effects.sobol import sobol_indices

# Added before the logarithm: an absent topic's share can be 1e-3 or 1e-30 by chance.
_SHARE_FLOOR = 0.01
_MOST_VARIED_CELLS = 2_000_000  # samples x the features whose variation is accounted for


def log_shares(shares: np.ndarray) -> Measurements:
    """The responses that are tested, from (samples, topics) shares."""
    return Measurements(np.log(shares.astype(float) + _SHARE_FLOOR))


def topic_family(model: TopicModel) -> Family:
    """Tested as logs, and reported as shares."""
    return Family(TOPIC, model.topic_ids, log_shares(model.shares), reported=model.shares)


def study_verdicts(study: Study, shares: np.ndarray, seed: int) -> Verdicts:
    """On the topics and on the single features together, so that an effect on taxa that lead no
    topic is not missed."""
    features = next((family.tested for family in feature_families(study)), None)
    return Verdicts(Design(study.visits), log_shares(shares), seed, features)  # type: ignore[arg-type]


def covariate_effects(model: TopicModel, seed: int) -> CovariateEffects:
    """Each covariate's tests and share of the observed variation, beside its Sobol' indices."""
    verdicts = study_verdicts(model.study, model.shares, seed)
    tests = _tests(model, verdicts)
    tests["variance_explained"] = _variance_explained(
        model, verdicts.design, tests["covariate"].unique()
    )
    table = sobol_indices(model, seed).merge(tests, on=["covariate", "topic"], how="outer")
    # The released order of rows, with interactions last.
    covariates = pd.Index([*model.gp.kinds, *model.study.visits.columns.interacting])
    topics = pd.Index([*model.topic_ids, ALL])
    order = np.lexsort(
        (topics.get_indexer(table["topic"]), covariates.get_indexer(table["covariate"]))
    )
    table = table.iloc[order].reset_index(drop=True)[list(CovariateEffects.columns)]
    return CovariateEffects(table, model.notes, model.fingerprint)


def with_evidence(
    contrasts: TopicContrasts,
    model: TopicModel,
    reference_levels: Sequence[str],
    seed: int,
) -> TopicContrasts:
    """With periods and delays of just the topics that passed their tests, and with the features
    that passed their own."""
    verdicts = study_verdicts(model.study, model.shares, seed)
    tests = _tests(model, verdicts)
    passed = tests.loc[least_q_values(tests) <= FALSE_DISCOVERY_RATE, ["covariate", "topic"]]
    visits = model.study.visits
    names = contrasts.table["covariate"].unique()
    work = [(name, family) for family in feature_families(model.study) for name in names]
    references = reference_codes(visits, reference_levels)
    own = estimate_effects(verdicts.design, work, references, seed).table
    own = own[own["q_value"] <= FALSE_DISCOVERY_RATE].drop(columns=["lower", "upper"])
    own = own.rename(columns={"difference_lower": "lower", "difference_upper": "upper"})
    features = own.sort_values("difference", key=abs, ascending=False)[contrasts.features.columns]
    return replace(
        contrasts,
        periods=contrasts.periods.merge(passed),
        delays=contrasts.delays.merge(passed),
        features=features.reset_index(drop=True),
        features_are_tested=True,
    )


def _tests(model: TopicModel, verdicts: Verdicts) -> pd.DataFrame:
    return verdicts.table(model.topic_ids).rename(columns={"response": "topic"})


def _variance_explained(model: TopicModel, design: Design, names: Sequence[str]) -> np.ndarray:
    """For each name: of the whole community, and then of each topic's log share, as tested.

    The community's variation is that of the roots of its proportions, as in a PERMANOVA on
    Hellinger distances, so it doesn't depend on the topics.
    """
    profiles = model.study.profiles
    n_samples = profiles.shape[0]
    roots = profiles.sqrt()
    totals = np.asarray(profiles.sum(axis=0) - np.square(roots.sum(axis=0)) / n_samples).ravel()
    varied = np.argsort(-totals, kind="stable")[: max(_MOST_VARIED_CELLS // n_samples, 100)]
    topics = log_shares(model.shares).values
    values = np.hstack([topics, roots[:, varied].toarray()])
    n_topics = len(model.topic_ids)
    whole = np.r_[totals.sum(), topics.var(axis=0) * n_samples]
    shares = []
    for name in names:
        explained = explained_sums_of_squares(design, name, values)
        shares.append(
            np.r_[explained[n_topics:].sum(), explained[:n_topics]] / whole.clip(min=1e-9)
        )
    return np.concatenate(shares).clip(0, 1)
