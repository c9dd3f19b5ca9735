"""Repeated, stratified cross-validation over clusters, with permuted outcomes refitted too."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from q2_lgtm.outcomes.baselines import baseline_inputs
from q2_lgtm.outcomes.fitting import (
    fit_model,
    microbiome_scores,
    predict,
    stratified_folds,
    training_positions,
)
from q2_lgtm.outcomes.histories import Histories, check_enough, histories_of
from q2_lgtm.outcomes.learners import Learners
from q2_lgtm.outcomes.permutation import agreement, batches, permutations
from q2_lgtm.results.outcomes.findings import OutcomeTrials
from q2_lgtm.results.outcomes.model import LinearScore, OutcomeModel, OutcomeSettings
from q2_lgtm.study import InputError, read_labels
from q2_lgtm.study.errors import counted, examples

_EARLIER_QUANTILES = (0.25, 0.5, 0.75)  # of the visits' times
_LONGER_LEADS = (2, 4, 8)  # times the usual one


def run_trials(
    histories: Histories, metadata: pd.DataFrame, settings: OutcomeSettings, partition: int = 0
) -> OutcomeTrials:
    """One task's share of the repeats. Every task draws the same permutations."""
    sources = permutations(histories, settings.n_permutations, settings.random_seed)
    earlier = looks(histories)[1:]
    frames, statistics = [], []
    for repeat in settings.repeats[partition :: settings.n_tasks]:
        folds = _folds(histories, metadata, settings, repeat)
        held_out, statistic = cross_validate(histories, folds, settings, sources)
        frames.append(held_out.assign(repeat=repeat, look=0))
        statistics.append(statistic)
        fold_of = pd.Series(folds).groupby(histories.clusters).first()
        for look, early in enumerate(earlier, 1):
            with suppress(InputError):  # too few of the training subjects were sampled by then
                held_out, _ = cross_validate(early, fold_of[early.clusters].to_numpy(), settings)
                frames.append(held_out.assign(repeat=repeat, look=look))
    return OutcomeTrials(pd.concat(frames, ignore_index=True), np.array(statistics))


def looks(histories: Histories) -> list[Histories]:
    """The histories, and then those of the same outcome from earlier samples or further ahead."""
    study, outcome = histories.study, histories.outcome
    if outcome.horizon is None:
        times = study.visits.times[histories.rows()]
        cuts = np.unique(np.quantile(times, _EARLIER_QUANTILES, method="lower"))
        outcomes = [replace(outcome, until=cut) for cut in cuts if cut < times.max()]
    else:
        lead = np.median(histories.outcome_times - histories.times)
        outcomes = [replace(outcome, horizon=lead * factor) for factor in _LONGER_LEADS]
    found = [histories]
    for earlier in outcomes:
        every = histories_of(study, earlier)
        early = every.subset(every.is_recorded)
        with suppress(InputError):
            check_enough(early)
            found.append(early)
    return found


def cross_validate(
    histories: Histories,
    folds: np.ndarray,
    settings: OutcomeSettings,
    sources: np.ndarray | None = None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Held-out predictions as rows of `OutcomeTrials`, and the statistic of each permutation."""
    sources = np.empty((len(histories), 0), int) if sources is None else sources
    targets, frames = histories.targets, []
    scores = np.empty((*sources.shape, targets.shape[1]), np.float32)
    for fold in np.unique(folds):
        held, rest = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        _check_training(histories.subset(rest), fold)
        rest = rest[training_positions(histories.subset(rest))]
        model, learners = fit_model(histories.subset(rest), settings)
        if sources.size:
            refitted = _refitted(learners, targets, sources[rest])
            found = microbiome_scores(refitted, model, histories.subset(held))
            scores[held] = found.reshape(len(held), *scores.shape[1:])
        del learners  # the largest thing in memory, of which the next fold makes another
        ranks = _baseline_ranks(model, histories)
        for method, values in predict(model, histories.subset(held)).items():
            rows, columns = np.indices(values.shape).reshape(2, -1)
            cells = {"history": held[rows], "target": columns, "value": values.ravel()}
            cells["order"] = (ranks[method][held] if method in ranks else values).ravel()
            frames.append(pd.DataFrame(cells | {"method": method, "fold": fold}))
    statistics = [agreement(scores[:, at], targets[sources[:, at]]) for at in batches(sources)]
    return pd.concat(frames), np.concatenate([[], *statistics])


def _baseline_ranks(model: OutcomeModel, histories: Histories) -> dict[str, np.ndarray]:
    """Each history's rank among all by this fold's baselines, for their AUC.

    Subjects with the same covariates should tie. Probabilities from different folds break such ties
    against the truth, since a fold that holds out a case has one fewer to learn from. That would
    lower a baseline's AUC, and flatter the microbiome.
    """
    inputs = baseline_inputs(histories, model.covariate_levels)
    scores = {name: model.scores[name](inputs[name]) for name in model.scores if name in inputs}
    return {name: rankdata(score, axis=0) for name, score in scores.items()}


def _refitted(learners: Learners, targets: np.ndarray, sources: np.ndarray) -> LinearScore:
    """The microbiome's score with a column for each permutation and target.

    Features, topics and trends never saw the outcome, so refitting them would change nothing.
    """
    permuted = (targets[sources[:, at]].reshape(len(sources), -1) for at in batches(sources))
    weights = np.hstack([learners.weights(each) for each in permuted])
    return LinearScore(learners.means, learners.scales[:, None] * weights)


def _folds(
    histories: Histories, metadata: pd.DataFrame, settings: OutcomeSettings, repeat: int
) -> np.ndarray:
    if settings.fold_column is None:
        n_folds = min(settings.n_folds, len(np.unique(histories.clusters)))
        return stratified_folds(histories, n_folds, settings.random_seed + repeat)
    visits, rows = histories.study.visits, histories.rows()
    labels = read_labels(metadata, settings.fold_column, visits.sample_ids[rows])
    by_cluster = labels.groupby(visits.clusters[rows])
    is_unclear = (by_cluster.nunique() != 1)[histories.clusters].to_numpy()
    if is_unclear.any():
        subjects = visits.subject_ids[np.unique(histories.subjects[is_unclear])]
        raise InputError(
            f"The `fold_column` {settings.fold_column!r} is blank or has several values for "
            f"{counted(len(subjects), 'subject')}: {examples(subjects)}. Put all samples of a "
            "subject, and all subjects of a cluster, in one fold."
        )
    return by_cluster.first().cat.codes[histories.clusters].to_numpy(np.intp)


def _check_training(training: Histories, fold: int) -> None:
    n_values, outcome = len(np.unique(training.values)), training.outcome
    if n_values < max(2, len(outcome.levels)) or len(np.unique(training.clusters)) < 2:
        raise InputError(
            f"Without fold {fold + 1}, too few subjects or values of {outcome.column!r} are left "
            "to learn from. Use more folds, and spread each level over several of them."
        )
