"""Each sample's diversity, and how far it has moved from its subject's earlier samples."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import norm
from scipy.special import entr, gammaln

from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.linear_algebra import ROUNDING, residuals
from q2_lgtm.results.feature_effects import CHANGE, DISTANCE, RICHNESS, SHANNON
from q2_lgtm.study import Study, Visits
from q2_lgtm.study.errors import counted
from q2_lgtm.study.grouping import centred, summing
from q2_lgtm.study.table import closed

_TOO_SHALLOW = 0.05  # the share of samples given up, so that one failed library can't set the depth


def diversity_metrics(study: Study, design: Design) -> tuple[pd.DataFrame, list[str]]:
    """A row per sample and a column per metric, blank where undefined, and notes on them."""
    metrics, notes = {SHANNON: shannon(study.profiles)}, []
    if study.depths is None:
        notes.append("Richness needs read depths, and the table doesn't hold whole counts.")
    else:
        depth = int(np.quantile(study.depths, _TOO_SHALLOW, method="lower"))
        metrics[RICHNESS] = rarefied_richness(study.profiles, study.depths, depth)
        n_shallow = (study.depths < depth).sum()
        left_out = f" That leaves out {counted(n_shallow, 'sample')} with fewer." * bool(n_shallow)
        notes.append(f"Richness is the number of features expected in {depth:,} reads.{left_out}")
    lines = series_codes(study.visits)
    metrics[CHANGE] = change_from_previous(study.profiles, lines, design)
    metrics[DISTANCE] = distance_from_baseline(study.profiles, lines, design)
    return pd.DataFrame(metrics, index=study.visits.sample_ids), notes


def shannon(profiles: csr_matrix) -> np.ndarray:
    """In bits, as in q2-diversity."""
    return np.add.reduceat(entr(profiles.data), profiles.indptr[:-1]) / np.log(2)


def rarefied_richness(profiles: csr_matrix, depths: np.ndarray, depth: int) -> np.ndarray:
    """The mean number of features in `depth` reads drawn without replacement (Hurlbert 1971)."""
    totals = depths.repeat(np.diff(profiles.indptr))
    others = totals - np.rint(profiles.data * totals)

    def log_ways(n_reads: np.ndarray) -> np.ndarray:
        return gammaln(n_reads + 1) - gammaln((n_reads - depth).clip(min=0) + 1)

    missed = np.exp(log_ways(others) - log_ways(totals)) * (others >= depth)
    return np.where(depths >= depth, np.add.reduceat(1 - missed, profiles.indptr[:-1]), np.nan)


def bray_curtis(first: csr_matrix, second: csr_matrix) -> np.ndarray:
    """Between matching rows of proportions."""
    return norm(first - second, 1, axis=1) / 2


def change_from_previous(profiles: csr_matrix, lines: np.ndarray, design: Design) -> np.ndarray:
    """Bray-Curtis from the visit before, as it would be after the usual gap."""
    times = design.series.times
    visits, visit_of = np.unique(
        lines + 1j * times, return_inverse=True
    )  # sorts by line, then time
    previous = np.maximum(visit_of - 1, 0)
    gaps = np.where(visits.real[previous] == lines, times - visits.imag[previous], 0)
    earlier = closed(summing(visit_of, len(visits)) @ profiles)[previous]
    return _at_usual_gap(bray_curtis(profiles, earlier), gaps, design)


def distance_from_baseline(profiles: csr_matrix, lines: np.ndarray, design: Design) -> np.ndarray:
    """Bray-Curtis from the mean of the subject's baseline samples or, if the study has no
    baseline, from its first visit."""
    times = pd.Series(design.series.times)
    is_first = (times == times.groupby(lines).transform("min")).to_numpy()
    is_baseline = is_first if design.baseline is None else design.baseline
    sums = summing(lines[is_baseline], lines.max() + 1) @ profiles[is_baseline]
    distances = bray_curtis(profiles, closed(sums)[lines])
    return np.where(~is_baseline & np.isin(lines, lines[is_baseline]), distances, np.nan)


def series_codes(visits: Visits) -> np.ndarray:
    """A code for each series: a subject's, or one for each kind of its samples, such as sites."""
    frame, columns = visits.frame, visits.columns
    at_once = frame.groupby([visits.subjects, visits.times])
    groups = [name for name in columns.covariates if visits.is_categorical(name)]
    kinds = [name for name in groups if (at_once[name].nunique() > 1).mean() > 0.5]
    keys = [columns.individual_id, *kinds]
    return frame.groupby(keys, observed=True, dropna=False).ngroup().to_numpy()


def _at_usual_gap(distances: np.ndarray, gaps: np.ndarray, design: Design) -> np.ndarray:
    """Less what a gap adds that is longer than is usual at its time. Blank where the gap is 0.

    Groups that were sampled less often would otherwise seem less stable. Gaps that all subjects
    share can't be told from time, and are left as they are.
    """
    rows, adjusted = gaps > 0, np.full(len(gaps), np.nan)
    if rows.any():
        log_gaps = np.log(gaps[rows, None])
        unusual = centred(log_gaps, design.series.time_points[rows])
        own = residuals(unusual, design.nuisance[rows])[:, 0]  # not what a covariate explains
        slope = own @ distances[rows] / (own @ own + ROUNDING)
        adjusted[rows] = (distances[rows] - max(slope, 0) * unusual[:, 0]).clip(0, 1)
    return adjusted
