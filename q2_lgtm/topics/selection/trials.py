"""Fits of one study at several numbers of topics, and what is measured on each."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import entr
from tqdm import tqdm

from q2_lgtm.results.topic_model import TopicSettings, topic_ids
from q2_lgtm.results.topics.selection import SelectionSettings, TopicTrials
from q2_lgtm.study import InputError, Study
from q2_lgtm.study.errors import counted
from q2_lgtm.topics.factorisation.shares import infer_shares
from q2_lgtm.topics.factorisation.training import train_topics
from q2_lgtm.validation.folds import subject_folds
from q2_lgtm.validation.metrics import (
    greatest_topic_distance,
    least_js_divergence,
    mixture_nll,
    topic_distance,
)

# Halves of fewer subjects would be unlike each other, and no topic would carry over.
_FEWEST_SUBJECTS_TO_HOLD_OUT = 16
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
    notes = study.notes
    if feasible[-1] < search.max_topics:
        notes += (f"The study is too small to compare more than {counted(feasible[-1], 'topic')}.",)
    seeds = [(settings.random_seed + repeat) % 2**32 for repeat in range(search.n_repeats)]
    splits = [_SplitHalves(study, seed) for seed in seeds]
    commonest = np.argsort(-splits[0].mean_profile, kind="stable")[:_ALIGNED_FEATURES]
    rows, topics, loadings = [], [], []
    for count in tqdm(counts, "Topic counts", leave=False, disable=None):
        runs = [replace(settings, n_topics=count, random_seed=seed) for seed in seeds]
        fits = [train_topics(study, run).loadings for run in runs]
        shares = infer_shares(study.profiles, fits[0], settings.device)
        held_out = pd.DataFrame(
            split.measures(run) for split, run in zip(splits, runs, strict=True)
        )
        rows.append(
            {
                "n_topics": count,
                "nll": mixture_nll(study.profiles, shares, fits[0]).mean(),
                **held_out.mean(),
                "diversity": np.mean([least_js_divergence(fit) for fit in fits]),
                "seed_distance": greatest_topic_distance(fits) if len(fits) > 1 else np.nan,
            }
        )
        order = np.argsort(-shares.mean(axis=0), kind="stable")
        topics.append(_topic_table(study, fits[0][order], shares.mean(axis=0)[order]))
        loadings.append(fits[0][np.ix_(order, commonest)])
    kept = np.vstack(loadings)
    return TopicTrials(
        pd.DataFrame(rows),
        pd.concat(topics, ignore_index=True),
        np.column_stack([kept, (1 - kept.sum(axis=1)).clip(min=0)]),
        splits[0].held_out,
        notes,
    )


class _SplitHalves:
    """Two halves of a study. Each is reconstructed from the topics of the other (appendix F.3)."""

    def __init__(self, study: Study, seed: int) -> None:
        subjects = study.visits.subjects
        sizes = np.bincount(subjects)
        # One subject with most of the samples would make up a half alone.
        if len(sizes) >= _FEWEST_SUBJECTS_TO_HOLD_OUT and sizes.max() <= len(subjects) / 2:
            self.held_out, half = "subjects", subject_folds(subjects, 2, seed, sizes[subjects])
        else:
            self.held_out, half = "visits", np.arange(len(subjects)) % 2
        self._halves = [study.subset(half == each) for each in (0, 1)]
        self.mean_profile = _mean_profile(study)
        self._entropy = entr(study.profiles.data).sum() / len(half)
        self._one_topic = self._nll([_mean_profile(each)[None] for each in self._halves], "cpu")

    def measures(self, settings: TopicSettings) -> dict[str, float]:
        fits = [train_topics(half, settings).loadings for half in self._halves]
        nll = self._nll(fits, settings.device)
        return {
            "held_out_nll": nll,
            "explained": (self._one_topic - nll) / max(self._one_topic - self._entropy, 1e-6),
            "split_distance": topic_distance(*fits),
        }

    def _nll(self, fits: list[np.ndarray], device: str) -> float:
        losses = []
        for fit, other in zip(fits, reversed(self._halves), strict=True):
            loadings = (1 - _SMOOTHING) * fit + _SMOOTHING * self.mean_profile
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
