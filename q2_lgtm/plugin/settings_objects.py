"""Actions take settings objects, and QIIME 2 sees their fields as ordinary parameters.

A settings object is a frozen dataclass such as `StudyParameters` or `TopicSettings`. A field is a
parameter of every action that takes the object and whose table describes the field. Any other
field keeps its default. A pipeline passes objects on to its steps with `as_arguments`.
"""

from collections.abc import Callable, Collection
from dataclasses import MISSING, Field, fields, is_dataclass
from inspect import Parameter, signature
from typing import Any

from q2_lgtm.plugin.released_order import RELEASED_ORDER
from q2_lgtm.results.result import Result


def as_arguments(*objects: Any) -> dict[str, Any]:
    """The fields that are not at their defaults, as named arguments for another action.

    So a step that lacks a parameter which the user set fails, and never ignores it.
    """
    return {
        field.name: list(value) if isinstance(value, tuple) else value
        for settings in objects
        for field in fields(settings)
        if (value := getattr(settings, field.name)) != field.default
    }


def with_fields_as_parameters(
    function: Callable[..., Any], described: Collection[str]
) -> Callable[..., Any]:
    """The function as QIIME 2 calls it: with the `described` fields of its settings objects.

    A parameter of the function's own hides a field of the same name.
    """
    declared = signature(function)
    kinds = {p.name: p.annotation for p in declared.parameters.values() if _is_settings(p)}
    if not kinds:
        return function
    own = [p for p in declared.parameters.values() if p.name not in kinds]
    exposed = {
        name: [f for f in fields(kind) if f.name in described and f.name not in declared.parameters]
        for name, kind in kinds.items()
    }
    parameters = own + [_as_parameter(field) for group in exposed.values() for field in group]
    parameters = _in_order(parameters, RELEASED_ORDER.get(function.__name__, "").split())

    def call(**given: Any) -> Any:
        objects = {
            name: kinds[name](**{field.name: _frozen(given[field.name]) for field in group})
            for name, group in exposed.items()
        }
        return function(**{p.name: given[p.name] for p in own}, **objects)

    action = _function_of(parameters, call)
    action.__name__, action.__qualname__ = function.__name__, function.__qualname__
    # So that tracebacks and the framework's `Action.source` show the function as it was written.
    code = function.__code__
    action.__code__ = action.__code__.replace(
        co_name=code.co_name, co_filename=code.co_filename, co_firstlineno=code.co_firstlineno
    )
    if "ctx" not in declared.parameters:  # older frameworks refuse annotated pipelines
        action.__annotations__ = {p.name: p.annotation for p in parameters}
        action.__annotations__["return"] = declared.return_annotation
    return action


def _function_of(parameters: list[Parameter], call: Callable[..., Any]) -> Any:
    """A function that passes these parameters to `call` by name.

    It is compiled, as a dataclass's `__init__` is. A `__signature__` would not do: frameworks
    before 2026 copy that to their own wrapper, which then asks the user for `ctx`.
    """
    names = ", ".join(p.name for p in parameters)
    by_name = ", ".join(f"{p.name}={p.name}" for p in parameters)
    function = eval(f"lambda _call: lambda {names}: _call({by_name})")(call)
    function.__defaults__ = tuple(p.default for p in parameters if p.default is not p.empty) or None
    return function


def _is_settings(parameter: Parameter) -> bool:
    kind = parameter.annotation
    return isinstance(kind, type) and is_dataclass(kind) and not issubclass(kind, Result)


def _as_parameter(field: Field) -> Parameter:
    default = Parameter.empty if field.default is MISSING else field.default
    # The framework wants a class here, which a Literal is not. It checks types by the table.
    return Parameter(
        field.name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=object
    )


def _in_order(parameters: list[Parameter], released: list[str]) -> list[Parameter]:
    """Required ones first. Then as they were released, so that new ones go last."""
    places = {name: place for place, name in enumerate(released)}
    return sorted(
        parameters,
        key=lambda p: (p.name != "ctx", p.default is not p.empty, places.get(p.name, len(places))),
    )


def _frozen(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
