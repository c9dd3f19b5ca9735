"""A study's features, genera and families as responses, and what its covariates do to them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csc_matrix, csr_matrix

from q2_lgtm.evidence.abundances import FEWEST_FOR_A_SCALE, Abundances
from q2_lgtm.evidence.effects import Family
from q2_lgtm.results.conventions import MIN_PREVALENCE
from q2_lgtm.results.feature_effects import FAMILY, FEATURE, GENUS, Unit
from q2_lgtm.study import InputError, Study
from q2_lgtm.study.errors import counted, examples
from q2_lgtm.study.taxonomy import taxa_at


def feature_families(
    study: Study,
    min_prevalence: float = MIN_PREVALENCE,
    taxonomy: pd.Series | None = None,
    loads: np.ndarray | None = None,
) -> Iterator[Family]:
    """The features found in `min_prevalence` of the samples, and likewise genera and families.

    A rank that has no such taxon, or merges no features, is passed over.
    """
    layer, features = study.layers[0], None
    for rank, names, values in _ranks(study, taxonomy):
        prevalence = values.getnnz(axis=0) / values.shape[0]
        common = np.flatnonzero((prevalence >= min_prevalence) & (prevalence > 0))
        if len(common):
            kept = csc_matrix(values if len(common) == len(names) else values[:, common])
            tested = Abundances(kept, layer.compositional, layer.depths, loads, features=features)
            features = tested if rank == FEATURE else features
            yield Family(rank, names[common], tested)


def require_prevalent(study: Study, min_prevalence: float) -> None:
    most = study.profiles.getnnz(axis=0).max() / len(study.visits)
    if most < min_prevalence:
        raise InputError(
            f"No feature is found in {min_prevalence:.0%} of the samples; the most prevalent is in "
            f"{most:.0%}. Lower `min_prevalence`, or collapse the table to a higher rank."
        )


def with_loads(study: Study, loads: np.ndarray, column: str) -> tuple[Study, np.ndarray]:
    """The samples whose total load was measured, and their loads."""
    if not study.layers[0].compositional:
        raise InputError(
            "`load_column` turns proportions into absolute abundances, so it needs "
            "`compositional`. Leave one of them out."
        )
    if (loads < 0).any():
        raise InputError(
            f"The loads in column {column!r} are negative in "
            f"{examples(study.visits.sample_ids[loads < 0])}. Give cells or copies, not their logs."
        )
    is_measured = loads > 0
    if len(np.unique(study.visits.times[is_measured])) < 2:
        raise InputError(f"Column {column!r} needs loads above 0 at two times or more.")
    if is_measured.all():
        return study, loads
    for name in study.visits.columns.covariates:
        if study.visits.frame[name][is_measured].nunique() < 2:
            raise InputError(
                f"The samples that have a load in {column!r} don't differ in {name!r}. Leave out "
                "that covariate or `load_column`."
            )
    note = f"Left out {counted((~is_measured).sum(), 'sample')} with no load in {column!r}."
    return replace(study.subset(is_measured), notes=(*study.notes, note)), loads[is_measured]


def feature_unit(study: Study, loads: np.ndarray | None) -> Unit:
    if not study.layers[0].compositional:
        return "intensity"
    return "relative abundance" if loads is None else "absolute abundance"


def feature_notes(study: Study, families: Sequence[Family], min_prevalence: float) -> list[str]:
    notes = []
    n_tested = sum(len(family.names) for family in families if family.rank == FEATURE)
    if n_rare := len(study.feature_ids) - n_tested:
        notes.append(
            f"Left out {counted(n_rare, 'feature')} found in under {100 * min_prevalence:g}% of "
            "the samples. In `score-features`, `min_prevalence` sets that."
        )
    if study.layers[0].compositional and n_tested < FEWEST_FOR_A_SCALE:
        notes.append(
            f"With under {FEWEST_FOR_A_SCALE} features, fold changes are of plain proportions: one "
            "feature's rise is the others' fall."
        )
    if study.layers[0].compositional and study.depths is None:
        notes.append(
            "The table doesn't hold whole counts, so read depths are unknown and the tests of "
            "features don't allow for them. Give counts if you have them."
        )
    return notes


def _ranks(study: Study, taxonomy: pd.Series | None) -> Iterator[tuple[str, pd.Index, csr_matrix]]:
    yield FEATURE, study.feature_ids, study.profiles
    if taxonomy is None:
        return
    lineages = taxonomy.reindex(study.feature_ids)
    for rank, prefix in ((GENUS, "g"), (FAMILY, "f")):
        codes, names = pd.factorize(taxa_at(lineages, prefix), sort=True)
        named = np.flatnonzero(codes >= 0)
        if len(names) < len(named):
            members = (np.ones(len(named)), (named, codes[named]))
            yield rank, names, study.profiles @ csr_matrix(members, (len(codes), len(names)))
