"""Registering an action from tables that give each parameter its type and its help text."""

from collections.abc import Callable
from importlib.resources import files
from inspect import signature
from typing import Any, get_args, get_origin

from qiime2.plugin import Citations, Int, Range, Threads

from q2_lgtm.plugin.settings_objects import with_fields_as_parameters

Described = dict[str, tuple[Any, str]]  # name: (QIIME 2 type, help text)

CITATIONS = Citations.load(str(files("q2_lgtm") / "citations.bib"))

RUN: Described = {
    "random_seed": (
        Int % Range(0, 2**32 - 1),
        "Seed of the random numbers. On a CPU, the same seed gives the same result.",
    ),
    "n_threads": (Threads, "Processor threads to use. `auto` or 0 uses all of them."),
}


def register_action(
    actions: Any,
    function: Callable[..., Any],
    *,
    inputs: Described,
    parameters: Described,
    outputs: Described | None = None,
    cites: tuple[str, ...] = (),
    **details: Any,
) -> None:
    """Register with `plugin.methods`, `.pipelines` or `.visualizers`.

    The function takes from `inputs` and `parameters` only the names in its signature, and the
    fields of its settings objects.
    """
    # Frameworks before 2026 read several outputs only from a plain tuple of types.
    if get_origin(returned := function.__annotations__.get("return")) is tuple:
        function.__annotations__["return"] = get_args(returned)
    function = with_fields_as_parameters(function, parameters)
    names = signature(function).parameters
    for group, described in (("input", inputs), ("parameter", parameters)):
        taken = {name: described[name] for name in names if name in described}
        details[f"{group}s"] = {name: kind for name, (kind, _) in taken.items()}
        details[f"{group}_descriptions"] = {name: text for name, (_, text) in taken.items()}
    if outputs is not None:
        details["outputs"] = [(name, kind) for name, (kind, _) in outputs.items()]
        details["output_descriptions"] = {name: text for name, (_, text) in outputs.items()}
    actions.register_function(function, citations=[CITATIONS[key] for key in cites], **details)
