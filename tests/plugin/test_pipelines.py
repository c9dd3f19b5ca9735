"""Pipelines run against steps that only record their arguments."""

from dataclasses import dataclass, fields, replace
from inspect import signature
from unittest.mock import MagicMock

import pytest
from qiime2.sdk import PluginManager

from q2_lgtm.plugin.released_order import RELEASED_ORDER
from q2_lgtm.plugin.settings_objects import as_arguments, with_fields_as_parameters
from q2_lgtm.plugin.study_parameters import StudyParameters
from q2_lgtm.study.simulate import SimulationSettings, simulate_study

ACTIONS = PluginManager().plugins["lgtm"].actions
PIPELINES = [name for name, action in ACTIONS.items() if action.type == "pipeline"]
# What a pipeline acts on itself, by starting other steps. The tests of those pipelines cover it.
PLANNING = {"n_partitions", "tasks"}
# Values that a pipeline reads. Every other parameter gets one that nothing else has.
REAL = {"min_topics": 2, "max_topics": 3, "num_partitions": 2, "n_folds": 2, "n_partitions": 1}
REAL |= {"state_column": "time", "tasks": ["imputation"], "covariates": ["group"]}


class Recorder:
    """A pipeline's context."""

    def __init__(self):
        self.calls = []

    def get_action(self, plugin, name):
        action = ACTIONS[name]

        def record(**arguments):
            signature(action._callable).bind_partial(**arguments)
            self.calls.append((name, arguments))
            result = MagicMock()
            result.view.return_value.significant = ["group"]
            result.view.return_value.recommended = 3
            results = MagicMock()
            results.__iter__.return_value = [result] * len(action.signature.outputs)
            return results

        return record


def distinct_value(number, name, spec):
    if name in REAL:
        return REAL[name]
    if str(spec.qiime_type).startswith("List"):
        return [name]
    if isinstance(spec.default, bool):
        return not spec.default
    return 1000 + number if isinstance(spec.default, int | float) else MagicMock(name=name)


@pytest.fixture
def without_reading(monkeypatch):
    study = simulate_study(SimulationSettings(4, 4, 6, 2)).study()
    for area in ("analysis", "prediction"):
        monkeypatch.setattr(f"q2_lgtm.plugin.{area}.pipelines.checked_study", lambda *_: study)
    monkeypatch.setattr("q2_lgtm.plugin.network.pipelines.read_layers", lambda *_: study)
    monkeypatch.setattr("q2_lgtm.evidence.levels.reference_codes", lambda *_: None)


@pytest.mark.usefixtures("without_reading")
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *((name, {}) for name in PIPELINES),
        ("analyze", {"n_topics": "auto", "reference_topics": None}),
    ],
)
def test_a_pipeline_forwards_every_parameter_to_every_step_that_has_it(name, changes):
    specs, ctx = ACTIONS[name].signature.signature_order.items(), Recorder()
    given = {key: distinct_value(number, key, spec) for number, (key, spec) in enumerate(specs)}
    ACTIONS[name]._callable(ctx, **given | changes)

    expected = {key: given[key] for key in given.keys() - PLANNING - changes.keys()}
    forwarded = set()
    for step, arguments in ctx.calls:
        for key in expected.keys() & ACTIONS[step].signature.signature_order.keys():
            if (step, key, arguments.get(key)) != ("fit_network", "n_bootstraps", 0):  # run later
                assert arguments.get(key) == expected[key], f"{step} doesn't get {key}"
                forwarded.add(key)
    assert forwarded == set(expected)


def test_every_study_parameter_reaches_the_columns():
    plain = StudyParameters("time", "subject")
    for field in fields(plain):
        assert replace(plain, **{field.name: ("other",)}).columns != plain.columns, field.name


@pytest.mark.parametrize("name", RELEASED_ORDER)
def test_released_parameters_keep_their_places(name):
    released = RELEASED_ORDER[name].split()
    assert list(ACTIONS[name].signature.signature_order)[: len(released)] == released


def test_a_new_field_goes_last_and_only_where_it_is_described():
    @dataclass(frozen=True)
    class Later(StudyParameters):
        cages: tuple[str, ...] | None = None
        elsewhere: int = 0

    def fit(table, design: Later, n_threads=1):
        return design

    action = with_fields_as_parameters(fit, ["state_column", "individual_id_column", "cages"])
    assert list(signature(action).parameters)[-2:] == ["n_threads", "cages"]
    design = action("table", "time", "subject", cages=["a"])
    assert design == Later("time", "subject", cages=("a",))
    required = {"state_column": "time", "individual_id_column": "subject"}
    assert as_arguments(design) == required | {"cages": ["a"]}
