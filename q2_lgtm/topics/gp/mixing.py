"""Topic shares from covariates: the components' outputs, mixed.

Arrays put topics before samples, because a softmax across a short last axis is slow.
"""

from functools import reduce
from operator import iadd

import numpy as np
import pandas as pd

from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.study import Visits
from q2_lgtm.topics.gp.components import (
    Inputs,
    design_columns,
    encode_inputs,
    is_observed,
    stratify,
    weight_slices,
)

# A mean over this many subjects errs by about a twentieth of their spread, at a bounded cost.
_MAX_AVERAGED_SUBJECTS = 512
_BATCH_SIZE = 4096  # bounds memory, and changes no result


def softmax(logits: np.ndarray) -> np.ndarray:
    """Across topics, in (..., topics, samples)."""
    shares = logits - logits.max(axis=-2, keepdims=True)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=-2, keepdims=True)
    return shares


def contribution(gp: AdditiveGP, column: str, inputs: Inputs, weights: np.ndarray) -> np.ndarray:
    """What one column's components add to the sum that `mix` turns into shares.

    `weights` are (..., topics, weights), and the result is (..., topics, samples).
    """
    places = [index for index, part in enumerate(gp.components) if part.column == column]
    parts, slices = [gp.components[index] for index in places], weight_slices(gp.components)
    own = weights[..., slices[places[0]].start : slices[places[-1]].stop]
    times = inputs[gp.components[0].column]
    columns = np.hstack(
        [design_columns(part, inputs, times) for part in parts], dtype=weights.dtype
    )
    if parts[0].kind == "subject":
        by_subject = own.reshape(*own.shape[:-1], -1, parts[0].width)
        output = by_subject[..., 0].take(inputs[column], -1)  # an offset's column is all ones
        if parts[0].basis.size:
            sines = by_subject[..., 1:].take(inputs[column], -2)
            output += np.einsum("...nq,nq->...n", sines, columns[:, 1:])
    else:
        output = np.tensordot(own, columns, axes=(-1, 1))
    if gp.mixing == "average":
        output = softmax(output)
    output[..., ~is_observed(parts[0], inputs)] = 0
    return output


def mix(gp: AdditiveGP, total: np.ndarray) -> np.ndarray:
    """Shares from summed contributions, both (..., topics, samples)."""
    if gp.mixing == "additive":
        return softmax(total)
    # Each observed component adds 1 to a sample's total, so this is their mean (Eq. 4).
    return total / total.sum(axis=-2, keepdims=True)


def summed_contributions(gp: AdditiveGP, inputs: Inputs, weights: np.ndarray) -> np.ndarray:
    """(..., topics, samples): the `contribution` of every column, added up."""
    return reduce(iadd, (contribution(gp, column, inputs, weights) for column in gp.kinds))


def expected_shares(
    gp: AdditiveGP, fitted: Visits, visits: Visits, *, subject_effects: bool = True
) -> np.ndarray:
    """(samples, topics) at `visits`, from time, covariates and subject, for a GP of `fitted`.

    An unseen subject, or every subject without `subject_effects`, gets the mean over the fitted
    subjects. That is not the share of a subject with no effect, because the softmax is curved.
    """
    inputs, columns = encode_inputs(visits, fitted), fitted.columns
    if not subject_effects:
        inputs[columns.individual_id] = np.full(len(visits), -1)
    strata, distinct = stratify(inputs)
    total = summed_contributions(gp, distinct, gp.weights)
    shares = mix(gp, total)
    if (unseen := distinct[columns.individual_id] < 0).any():
        times = distinct[columns.state][unseen]
        shares[:, unseen] = _population_shares(gp, total[:, unseen], times)
    return shares.T[strata]


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """All positions below `count`, or `most` of them evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def representative(shares: np.ndarray, most: int) -> np.ndarray:
    """All columns of `shares` (topics, subjects), or a systematic sample of `most` of them.

    It is taken in the order of their leading topic and its share, never of their IDs, in which
    groups may alternate.
    """
    order = np.lexsort((shares.max(axis=0), shares.argmax(axis=0)))
    count = min(len(order), most)
    return np.sort(order[((np.arange(count) + 0.5) * len(order) / count).astype(np.intp)])


def _population_shares(gp: AdditiveGP, total: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Shares with each fitted subject's effect added to `total` in turn, averaged."""
    time, part = gp.components[0], gp.components[-1]
    offsets = gp.weights[:, gp.n_shared :: part.width]
    subjects = representative(softmax(offsets), _MAX_AVERAGED_SUBJECTS)
    # Samples are taken together as long as the subjects' effects are the same for them.
    batches = times if part.basis.size else np.arange(len(times)) // _BATCH_SIZE
    shares = np.empty_like(total)
    for rows in pd.Series(batches).groupby(batches).indices.values():
        inputs = {time.column: np.full(len(subjects), times[rows[0]]), part.column: subjects}
        effects = contribution(gp, part.column, inputs, gp.weights)
        if gp.mixing == "average":
            shares[:, rows] = mix(gp, total[:, rows] + effects.mean(axis=1, keepdims=True))
        else:
            # softmax(a + b) is softmax(a) softmax(b) over its sum, so two matrix products give
            # the mean over all pairs of a sample and a subject.
            of_samples, of_subjects = softmax(total[:, rows]), softmax(effects)
            sums = of_subjects.T @ of_samples
            shares[:, rows] = of_samples * (of_subjects @ (1 / sums)) / len(subjects)
    return shares
