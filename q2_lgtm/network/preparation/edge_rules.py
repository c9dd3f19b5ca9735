"""Which layers may point at which, within a slice (lag 0) and between slices (lag 1)."""

from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from q2_lgtm.results.network.parts import COVARIATES, LAYERS, PHENOTYPE
from q2_lgtm.study import InputError
from q2_lgtm.study.errors import examples


class Rule(NamedTuple):
    source: str
    target: str
    lag: int

    def __str__(self) -> str:
        return f"{self.source}:{self.target}:{self.lag}"


DEFAULT_RULES = (
    Rule("taxa", "pathways", 0),
    Rule("pathways", "metabolites", 0),
    Rule("taxa", "metabolites", 0),
    Rule("metabolites", "taxa", 1),
    Rule("pathways", "metabolites", 1),
    Rule("taxa", "taxa", 1),
)
_VARIABLES = (COVARIATES, PHENOTYPE)


def read_rules(texts: tuple[str, ...] | None, present: list[str]) -> frozenset[Rule]:
    """The rules among the layers that are present.

    A feature may always follow itself. Covariates and the phenotype may point at any feature,
    unless a rule says where they point.
    """
    layers = [name for name in present if name in LAYERS]
    if texts is None:
        rules = {rule for rule in DEFAULT_RULES if {rule.source, rule.target} <= set(layers)}
        if layers == ["taxa"]:
            rules.add(Rule("taxa", "taxa", 0))
    else:
        rules = {_parsed(text, present) for text in texts}
        _check_acyclic(rules)
    directed = {rule.source for rule in rules if rule.target in LAYERS}
    free = [name for name in present if name in _VARIABLES and name not in directed]
    return frozenset(rules | {Rule(source, target, 0) for source in free for target in layers})


def without_layer(texts: tuple[str, ...] | None, name: str) -> tuple[str, ...] | None:
    """The rules that are left when the covariates or the phenotype are no nodes."""
    if texts is None:
        return None
    return tuple(text for text in texts if name not in map(str.strip, text.split(":")))


def _parsed(text: str, present: list[str]) -> Rule:
    parts = [part.strip() for part in text.split(":")]
    if len(parts) != 3 or parts[2] not in ("0", "1"):
        raise InputError(
            f"The edge rule {text!r} is not of the form source:target:lag, with a lag of 0 (same "
            "visit) or 1 (next visit), as in 'metabolites:taxa:1'."
        )
    rule = Rule(parts[0], parts[1], int(parts[2]))
    for name in (rule.source, rule.target):
        if name not in present:
            is_known = name in LAYERS + _VARIABLES
            problem = "which this study doesn't have" if is_known else "which is not a layer"
            raise InputError(
                f"The edge rule {text!r} names {name!r}, {problem}. Use {examples(present)}, or "
                "drop the rule."
            )
    if rule.target in _VARIABLES and rule[:2] != (COVARIATES, PHENOTYPE):
        raise InputError(
            f"The edge rule {text!r} can't be met: covariates are given, and the phenotype is "
            "discrete, so only categorical covariates can point at it. Reverse the rule. An edge "
            "from the phenotype to a feature predicts the phenotype just as well."
        )
    if rule.source in _VARIABLES and rule.lag:
        raise InputError(
            f"The edge rule {text!r} can't be met: metadata columns act within a visit. Use a lag "
            "of 0, with a column that holds the earlier value."
        )
    return rule


def _check_acyclic(rules: set[Rule]) -> None:
    order: TopologicalSorter = TopologicalSorter()
    for rule in sorted(rules):
        if rule.lag == 0 and rule.source != rule.target:
            order.add(rule.target, rule.source)
    try:
        order.prepare()
    except CycleError as error:
        raise InputError(
            f"The edge rules can't be met: within a visit they run in a circle, "
            f"{' -> '.join(error.args[1])}, and the data can't give the direction. Drop one of "
            "them, or give it a lag of 1."
        ) from None
