"""Fits of one study at several numbers of topics, and what is measured on each."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import entr
from tqdm import tqdm

from q2_lgtm.results.topic_model import TopicSettings, topic_ids
from q2_lgtm.results.topics.selection import SelectionSettings, TopicTrials
from q2_lgtm.study import InputError, Study, Visits
from q2_lgtm.study.errors import counted
from q2_lgtm.topics.factorisation.growing import GrowingNMF
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.factorisation.training import train_topics
from q2_lgtm.topics.selection.rules import has_levelled_off, recommend
from q2_lgtm.validation.folds import subject_folds
from q2_lgtm.validation.metrics import (
    greatest_topic_distance,
    least_js_divergence,
    mixture_nll,
    topic_distance,
)

# Halves of fewer subjects, or of a trial's few samples, would be unlike each other, and no topic
# would carry over.
_FEWEST_CLUSTERS_TO_HOLD_OUT, _FEWEST_SAMPLES_TO_HOLD_OUT = 16, 200
# Of the study's mean profile, in held-out predictions: a feature may be absent from one half.
_SMOOTHING = 1e-3
_ALIGNED_FEATURES = 2000  # bounds what is stored for every topic; the rest are summed into one
_MOST_SAMPLES = 5000  # more would slow every fit, and hardly sharpen the choice
_FEWEST_SUBSAMPLED_SUBJECTS = 100  # a few very long series would not stand for the study


def run_trials(
    study: Study, settings: TopicSettings, search: SelectionSettings, partition: int = 0
) -> TopicTrials:
    """Two-fold cross-validation of the counts that fall to this `partition`.

    For each count and repeat, there is a fit to the whole study and one to each half.
    """
    study = _subsampled(study, settings.random_seed)
    feasible = _feasible_counts(study, search.min_topics, search.max_topics)
    counts = feasible[partition % len(feasible) :: search.n_tasks]
    seeds = [(settings.random_seed + repeat) % 2**32 for repeat in range(search.n_repeats)]
    splits = [_SplitHalves(study, _held_out(study.visits), seed) for seed in seeds]
    trials = []
    for count in tqdm(counts, "Topic counts", leave=False, disable=None):
        runs = [replace(settings, n_topics=count, random_seed=seed) for seed in seeds]
        fits = [train_topics(study, run).loadings for run in runs]
        held_out = pd.DataFrame(
            split.measures([train_topics(half, run).loadings for half in split.halves], run.device)
            for split, run in zip(splits, runs, strict=True)
        )
        shares = infer_shares(study.profiles, fits[0], settings.device)
        trials.append(_Trial(fits, shares, dict(held_out.mean())))
    return _collected(study, trials, splits[0].held_out, _limit_notes(feasible, search))


def run_quick_trials(
    study: Study, settings: TopicSettings, search: SelectionSettings
) -> TopicTrials:
    """For `auto`: counts from 1 until the curve has levelled off, each an NMF grown from the last.

    Visits are held out, since the topics are to describe these subjects. Only the recommended count
    gets the whole training, so that the topics shown for it are those of the model.
    """
    study = _subsampled(study, settings.random_seed)
    feasible = _feasible_counts(study, 1, search.max_topics)
    split = _SplitHalves(study, "visits", settings.random_seed)
    whole, *halves = (GrowingNMF(each.profiles) for each in (study, *split.halves))
    trials: list[_Trial] = []
    for count in feasible:
        for nmf in (whole, *halves) if count > 1 else ():
            nmf.add_topic()
        held_out = split.measures([half.loadings for half in halves], "cpu")
        trials.append(_Trial([whole.loadings], whole.shares, held_out))
        explained = np.array([trial.held_out["explained"] for trial in trials])
        if is_settled := has_levelled_off(explained):
            break
    place, _ = recommend(explained)
    loadings = train_topics(study, replace(settings, n_topics=place + 1)).loadings
    shares = infer_shares(study.profiles, loadings, settings.device)
    trials[place] = replace(trials[place], shown=(loadings, shares))
    notes = () if is_settled else _limit_notes(feasible, search)
    return replace(_collected(study, trials, split.held_out, notes), is_quick=True)


@dataclass(frozen=True)
class _Trial:
    """One count."""

    fits: list[np.ndarray]  # the whole study's loadings, for each seed
    shares: np.ndarray  # under the first
    held_out: dict[str, float]
    # Other loadings and shares, to align. The measures stay those of `fits`, like every count's.
    shown: tuple[np.ndarray, np.ndarray] | None = None


def _collected(
    study: Study, trials: list[_Trial], held_out: str, notes: tuple[str, ...]
) -> TopicTrials:
    commonest = np.argsort(-_mean_profile(study), kind="stable")[:_ALIGNED_FEATURES]
    rows, topics, loadings = [], [], []
    for trial in trials:
        fits = trial.fits
        shown, shares = trial.shown or (fits[0], trial.shares)
        mean_shares = shares.mean(axis=0)
        rows.append(
            {
                "n_topics": len(mean_shares),
                "nll": mixture_nll(study.profiles, trial.shares, fits[0]).mean(),
                **trial.held_out,
                "diversity": np.mean([least_js_divergence(fit) for fit in fits]),
                "seed_distance": greatest_topic_distance(fits) if len(fits) > 1 else np.nan,
            }
        )
        order = np.argsort(-mean_shares, kind="stable")
        topics.append(_topic_table(study, shown[order], mean_shares[order]))
        loadings.append(shown[np.ix_(order, commonest)])
    kept = np.vstack(loadings)
    return TopicTrials(
        pd.DataFrame(rows),
        pd.concat(topics, ignore_index=True),
        np.column_stack([kept, (1 - kept.sum(axis=1)).clip(min=0)]),
        held_out,
        study.notes + notes,
    )


def _limit_notes(feasible: range, search: SelectionSettings) -> tuple[str, ...]:
    if feasible[-1] == search.max_topics:
        return ()
    return (f"The study is too small to compare more than {counted(feasible[-1], 'topic')}.",)


def _held_out(visits: Visits) -> str:
    sizes = np.bincount(visits.clusters)
    is_large = (
        len(sizes) >= _FEWEST_CLUSTERS_TO_HOLD_OUT and len(visits) >= _FEWEST_SAMPLES_TO_HOLD_OUT
    )
    # One cluster with most of the samples would make up a half alone.
    if not is_large or sizes.max() > len(visits) / 2:
        return "visits"
    return "clusters" if visits.columns.has_clusters else "subjects"


class _SplitHalves:
    """Two halves of a study. Each is reconstructed from the topics of the other (appendix F.3)."""

    def __init__(self, study: Study, held_out: str, seed: int) -> None:
        clusters = study.visits.clusters
        if held_out == "visits":
            # One of each two consecutive samples, at random: taking turns would put each of two
            # body sites, or before and after, in a half of its own.
            pairs, place = np.divmod(np.arange(len(clusters)), 2)
            half = place ^ np.random.default_rng(seed).integers(2, size=pairs[-1] + 1)[pairs]
        else:
            half = subject_folds(clusters, 2, seed, np.bincount(clusters)[clusters])
        self.held_out, self.halves = held_out, [study.subset(half == each) for each in (0, 1)]
        self._mean_profile = _mean_profile(study)
        self._entropy = entr(study.profiles.data).sum() / len(half)
        self._one_topic = self._nll([_mean_profile(each)[None] for each in self.halves], "cpu")

    def measures(self, fits: list[np.ndarray], device: str) -> dict[str, float]:
        """Of the loadings that were fitted to each half."""
        nll = self._nll(fits, device)
        return {
            "held_out_nll": nll,
            "explained": (self._one_topic - nll) / max(self._one_topic - self._entropy, 1e-6),
            "split_distance": topic_distance(*fits),
        }

    def _nll(self, fits: list[np.ndarray], device: str) -> float:
        losses = []
        for fit, other in zip(fits, reversed(self.halves), strict=True):
            loadings = (1 - _SMOOTHING) * fit + _SMOOTHING * self._mean_profile
            shares = infer_shares(other.profiles, loadings, device)
            losses.append(mixture_nll(other.profiles, shares, loadings))
        return float(np.concatenate(losses).mean())


def _subsampled(study: Study, seed: int) -> Study:
    """The study, or a random part of a large one."""
    subjects, rng = study.visits.subjects, np.random.default_rng(seed)
    if len(subjects) <= _MOST_SAMPLES:
        return study
    sizes = np.bincount(subjects)
    order = rng.permutation(len(sizes))
    # Whole subjects, or where their series are very long, a part of each of enough subjects.
    n_subjects = max((sizes[order].cumsum() <= _MOST_SAMPLES).sum(), _FEWEST_SUBSAMPLED_SUBJECTS)
    rows = np.flatnonzero(np.isin(subjects, order[:n_subjects]))
    part = study.subset(np.sort(rng.permutation(rows)[:_MOST_SAMPLES]))
    note = (
        f"The numbers of topics were compared on a random {counted(len(part.visits), 'sample')} "
        f"from {counted(len(part.visits.subject_ids), 'subject')}."
    )
    return replace(part, notes=(*study.notes, note))


def _feasible_counts(study: Study, least: int, most: int) -> range:
    """Each half of the study needs a sample and a feature for each topic."""
    # Whichever way the samples are halved, neither half has less than a quarter of them.
    limit = max(1, min(len(study.visits) // 4, len(study.feature_ids)))
    if least > limit:
        raise InputError(
            f"With {counted(len(study.visits), 'sample')} and "
            f"{counted(len(study.feature_ids), 'feature')}, no more than "
            f"{counted(limit, 'topic')} can be compared. Lower min_topics."
        )
    return range(least, min(most, limit) + 1)


def _mean_profile(study: Study) -> np.ndarray:
    return np.asarray(study.profiles.mean(axis=0)).ravel()


def _topic_table(study: Study, loadings: np.ndarray, shares: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "n_topics": len(loadings),
            "topic": topic_ids(len(loadings)),
            "share": shares,
            "feature": study.feature_ids[loadings.argmax(axis=1)],
            "loading": loadings.max(axis=1),
        }
    )
