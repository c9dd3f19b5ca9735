"""The additive components of a study, and their design matrices (section 2.3, appendix A)."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from q2_lgtm.results.topics.additive_gp import Basis, Component, Kernel, Kind, Mixing
from q2_lgtm.study import Visits
from q2_lgtm.study.limits import MAX_LEVELS_WITH_CURVES
from q2_lgtm.topics.gp.basis import (
    choose_basis,
    choose_ranked_basis,
    frequencies,
    positions,
    sines,
    spectral_sd,
)
from q2_lgtm.topics.gp.schedules import (
    before_next_event,
    groups_that_fix_an_exposure,
    shared_schedules,
    times_with_unexposed,
    usual_value,
)

# By column: numbers (NaN if blank), or codes of levels and subjects (-1 if blank or unseen).
Inputs = dict[str, np.ndarray]


# So wide beside the subjects' own spread that a difference between groups of subjects goes to
# the group's offset, and subject effects come out centred within their groups.
_OFFSET_SD = 2.5
_MAX_SINES = 32  # the finest wave is then a tenth of the study long; cost grows with the square
_TREND_SINES = 2  # a slope and one bend over the whole study: too slow to follow a recovery
_SUBJECT_SINES = 6  # a subject has few samples, and every subject has weights of its own
# Covariates share this many sines, so that many of them cost little more than a few. The minimum
# still lets each curve rise and fall twice.
_COVARIATE_SINES, _MIN_SINES = 64, 6
_SCHEDULE_SINES = 192  # shared by the levels of a shared schedule: six get time's full resolution


@dataclass(frozen=True)
class Design:
    """The design matrix in two blocks: columns that all subjects share, and each one's own."""

    shared: np.ndarray  # (strata, shared weights)
    strata: np.ndarray  # (samples,): those with the same time and covariates share a stratum
    per_subject: np.ndarray  # (samples, a subject's weights)
    subjects: np.ndarray  # (samples,)
    observed: np.ndarray  # (components, samples): False where a component's input is blank


def encode_inputs(visits: Visits, fitted: Visits) -> Inputs:
    """The columns of `visits` as numbers, with subjects coded as in the `fitted` study."""
    inputs = {
        name: column.array.codes.astype(np.intp) if visits.is_categorical(name) else column.values
        for name, column in visits.frame.items()
    }
    known = fitted.subject_ids.get_indexer(visits.subject_ids)
    return inputs | {visits.columns.individual_id: known[visits.subjects]}


def build_components(visits: Visits, mixing: Mixing, subject_curves: bool) -> tuple[Component, ...]:
    """The components of time, each covariate, each event and the subject, in that order."""
    names, inputs = visits.columns, encode_inputs(visits, visits)
    # `average` keeps the published components.
    schedules = shared_schedules(visits) if mixing == "additive" else {}
    steady = groups_that_fix_an_exposure(visits, schedules) if mixing == "additive" else set()
    codings = {
        name: _coding(
            inputs[name], len(visits.frame[name].cat.categories), mixing, schedules.get(name)
        )
        for name in names.covariates
        if visits.is_categorical(name)
    }
    steady |= {name for name, coding in codings.items() if len(coding) > MAX_LEVELS_WITH_CURVES}
    n_curves = sum(coding.shape[1] for name, coding in codings.items() if name not in steady)
    # A number has two curves: one along its values, and its slope over time.
    n_curves += 2 * (len(names.covariates) - len(codings)) + len(names.events)
    n_sines = int(np.clip(_COVARIATE_SINES // max(n_curves, 1), _MIN_SINES, _MAX_SINES))
    time_basis = choose_basis(visits.times, _MAX_SINES)

    def component(column: str, kind: Kind, basis: Basis, size: int) -> Component:
        basis = replace(basis, size=min(size, basis.size))
        coding = codings.get(column, np.ones((1, 1)))
        # The subjects' spread starts at its prior's median, and is estimated later.
        offset_sd = 1.0 if kind == "subject" else _OFFSET_SD
        centre = np.zeros(1 + basis.size)
        return Component(
            column, kind, basis, coding, centre, offset_sd, schedule=schedules.get(column)
        )

    components = [component(names.state, "time", time_basis, _MAX_SINES)]
    if schedules:
        components = _trend_and_rest(components[0], times_with_unexposed(visits, schedules))
    for name in names.covariates:
        n_time_sines = 0 if name in steady else n_sines
        if name in codings:
            if name in schedules and name not in steady:  # its curves stand in for time's own
                n_time_sines = np.clip(
                    _SCHEDULE_SINES // codings[name].shape[1], _MIN_SINES, _MAX_SINES
                ).item()
            components.append(component(name, "categorical", time_basis, n_time_sines))
            continue
        part = component(name, "numeric", choose_ranked_basis(inputs[name], n_sines), n_sines)
        zero_at = part.schedule.positions[:1] if part.schedule else inputs[name]
        centre = design_columns(part, {name: zero_at}, np.zeros(len(zero_at))).sum(axis=0)
        centre /= max(np.isfinite(zero_at).sum(), 1)
        components.append(replace(part, centre=centre))
        if mixing == "additive":
            centred = Basis(part.basis.knots, part.basis.positions - centre[0], 0)
            slope = component(name, "slope", time_basis, n_time_sines)
            components.append(replace(slope, value_axis=centred))
    for name in names.events:
        elapsed = time_since(inputs[name], visits.times)
        if name in schedules:  # its curve levels off at the next event, which takes what follows
            elapsed = elapsed[before_next_event(visits, name, schedules)]
        components.append(component(name, "event", choose_basis(elapsed, n_sines), n_sines))
    n_subject_sines = _SUBJECT_SINES * subject_curves
    return (*components, component(names.individual_id, "subject", time_basis, n_subject_sines))


def _trend_and_rest(time: Component, has_unexposed: Basis) -> list[Component]:
    """Time as a slow trend, which levels off beyond the unexposed samples, and the rest of its
    curve, which acts only at their times."""
    seen = has_unexposed.knots[has_unexposed.positions > 0]
    ends = seen[[0, -1]] if len(seen) else has_unexposed.knots[[0, 0]]
    knots = np.unique(np.r_[ends, time.basis.knots.clip(*ends)])
    slow = Basis(knots, positions(time.basis, knots), min(_TREND_SINES, time.basis.size))
    without_offset = np.eye(1 + time.basis.size)[0]
    return [
        replace(time, basis=slow, centre=np.zeros(1 + slow.size)),
        replace(time, kind="numeric", centre=without_offset, value_axis=has_unexposed),
    ]


def build_design(components: tuple[Component, ...], inputs: Inputs) -> Design:
    """The components' basis functions, evaluated at each sample's inputs."""
    *shared_parts, subject = components
    time = components[0].column
    strata, distinct = stratify({part.column: inputs[part.column] for part in shared_parts})
    return Design(
        np.hstack([design_columns(part, distinct, distinct[time]) for part in shared_parts]),
        strata,
        design_columns(subject, inputs, inputs[time]),
        inputs[subject.column],
        np.stack([is_observed(part, inputs) for part in components]),
    )


def stratify(inputs: Inputs) -> tuple[np.ndarray, Inputs]:
    """A number for each distinct combination of the inputs, and each combination once."""
    strata: np.ndarray | int = 0
    for values in inputs.values():
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        strata, combinations = pd.factorize(strata * len(distinct) + codes)
    rows = np.empty(len(combinations), np.intp)
    rows[strata] = np.arange(len(codes))
    return np.asarray(strata), {name: values[rows] for name, values in inputs.items()}


def design_columns(part: Component, inputs: Inputs, times: np.ndarray) -> np.ndarray:
    """(samples, part.width): zero where the input is blank, and before an event."""
    values = inputs[part.column]
    if part.schedule and part.kind != "event":  # the time tells what a blank stands for
        usual = usual_value(part.schedule, times).astype(values.dtype)
        values = np.where(
            values >= 0 if part.kind == "categorical" else np.isfinite(values), values, usual
        )
    axis = {"numeric": values, "event": time_since(values, times)}.get(part.kind, times)
    at = np.nan_to_num(positions(part.basis, axis))
    first_column = at if part.kind == "numeric" and not part.value_axis else np.ones(len(at))
    curve = np.column_stack([first_column, sines(at, part.basis.size)]) - part.centre
    if part.value_axis:
        return curve * np.nan_to_num(positions(part.value_axis, values))[:, None]
    if part.kind != "categorical":
        return curve * np.isfinite(axis)[:, None]
    # The last row serves the code -1.
    contrasts = np.vstack([part.coding, np.zeros(part.coding.shape[1])])[values]
    return (contrasts[:, :, None] * curve[:, None, :]).reshape(len(at), part.width)


def is_observed(part: Component, inputs: Inputs) -> np.ndarray:
    """(samples,): whether the component has its input. A blank event time counts as observed,
    since it says that the event never happened, and so does a blank in a shared schedule."""
    values = inputs[part.column]
    if part.schedule:
        return np.ones(len(values), bool)
    if part.kind in ("categorical", "subject"):
        return values >= 0
    return np.isfinite(values) | (part.kind == "event")


def time_since(event_times: np.ndarray, times: np.ndarray) -> np.ndarray:
    """NaN before the event, and where there is none."""
    return np.where(times >= event_times, times - event_times, np.nan)


def weight_frequencies(part: Component) -> np.ndarray:
    """(part.width,): the frequency of each weight's sine, and 0 for an offset."""
    return np.tile(np.concatenate([[0], frequencies(part.basis.size)]), part.coding.shape[1])


def prior_sd(part: Component, kernel: Kernel) -> np.ndarray:
    """(part.width,): the prior standard deviation of each weight."""
    frequency = weight_frequencies(part)
    curve_sd = spectral_sd(kernel, frequency, part.amplitude, part.length_scale)
    return np.where(frequency > 0, curve_sd, part.offset_sd)


def weight_slices(components: tuple[Component, ...]) -> list[slice]:
    """Where each component's weights lie. The subjects' run to the end."""
    starts = np.cumsum([0] + [part.width for part in components[:-1]]).tolist()
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], None], strict=True)]


def _coding(codes: np.ndarray, n_levels: int, mixing: Mixing, schedule: Basis | None) -> np.ndarray:
    """(levels, contrasts): the paper's indicators, or centred Helmert contrasts. On a shared
    schedule, indicators of the exposed levels, so that time is learnt from the unexposed one."""
    if schedule:
        return np.delete(np.eye(n_levels), int(schedule.positions[0]), axis=1)
    if mixing == "average" or n_levels == 0:
        return np.eye(n_levels)
    # Differences between levels keep the diagonal kernel's prior. Their common part is left to the
    # time component, so that a blank cell, coded zero, stands for the study's mix of levels.
    contrasts = helmert(n_levels).T
    return contrasts - contrasts[codes[codes >= 0]].mean(axis=0)
