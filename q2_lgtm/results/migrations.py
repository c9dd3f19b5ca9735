"""The steps that bring a stored result from an older version of its format to today's.

A format's version is the highest that a step leads to, or 1. To change a format, add a step:

    @step("CovariateEffects", to=2)
    def _effects_gain_a_test(effects: StoredContent) -> None:
        effects.add_columns("table", new_p_value=np.nan)

Steps to one version run in the order written. A step uses literal names and values, and none of
today's classes, so that it means the same after those change. Released steps are never edited.
"""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd

from q2_lgtm.results.stored_content import StoredContent

Edit = Callable[[StoredContent], None]


class Step(NamedTuple):
    format: str  # the name of the result's class
    version: int  # that it leads to
    edit: Edit


STEPS: list[Step] = []


def step(format: str, *, to: int) -> Callable[[Edit], Edit]:
    def register(edit: Edit) -> Edit:
        STEPS.append(Step(format, to, edit))
        return edit

    return register


def current_version(format: str) -> int:
    return max((step.version for step in STEPS if step.format == format), default=1)


def migrated(format: str, version: int, content: bytes, arrays: dict[str, np.ndarray]) -> bytes:
    """The JSON of an older `version`, at the current one. Adds any new arrays to `arrays`."""
    stored = StoredContent(msgspec.json.decode(content), arrays)
    for step in sorted(STEPS, key=lambda step: step.version):
        if step.format == format and step.version > version:
            step.edit(stored)
    return msgspec.json.encode(stored.fields)


@step("TopicModel", to=2)
def _profiles_become_a_layer(model: StoredContent) -> None:
    """Version 1 kept only proportions, so its read depths are unknown."""
    study = model.part("study").fields
    layer = {"values": study.pop("profiles"), "feature_ids": study.pop("feature_ids")}
    study["layers"] = [{"name": "features", **layer, "compositional": True, "depths": None}]


@step("TopicModel", to=2)
def _the_personal_layer_takes_the_words_of_stacking(model: StoredContent) -> None:
    layer = model.part("personal")
    layer.rename(
        peers="reference_samples",
        difficulty="difficulty_coefficients",
        classes="difficulty_classes",
    )
    for target in ("topics", "features"):
        layer.part(target).rename(blend="stacking")
        layer.part(target, "stacking").rename(cue_range="predictor_range")


@step("DynamicBayesianNetwork", to=2)
def _parameters_take_the_fields_words(network: StoredContent) -> None:
    network.part("parameters").rename(
        levels="intercepts", first="first_slices", steps="transitions", shocks="innovations"
    )


@step("CovariateEffects", to=2)
def _effects_gain_tests_of_change(effects: StoredContent) -> None:
    new = ("change_p_value", "change_q_value", "baseline_p_value", "variance_explained")
    effects.add_columns("table", **dict.fromkeys(new, np.nan))


@step("TopicContrasts", to=2)
def _features_came_through_the_topics(contrasts: StoredContent) -> None:
    contrasts.write(features_are_tested=False)


@step("DynamicBayesianNetwork", to=2)
def _effects_too_large_to_occur_are_blank(network: StoredContent) -> None:
    kinds = network.read("kinds", pd.DataFrame)
    is_feature = kinds["source_layer"].isin(["taxa", "pathways", "metabolites"])
    effects = kinds["smallest_effect"]
    network.add_columns(
        "kinds", smallest_effect=effects.where(effects <= np.where(is_feature, 1, 5))
    )


@step("FeatureRankings", to=2)
def _rankings_gain_a_direction(rankings: StoredContent) -> None:
    rankings.add_columns("table", direction="unknown")
    rankings.fields["settings"] = None
    rankings.fields["notes"].append(
        "These rankings are from an earlier release, whose log Bayes factors overstate the "
        "evidence for sparse features. Run `rank-features` again for today's, and for directions."
    )


@step("NetworkComparison", to=2)
def _comparisons_list_their_features(comparison: StoredContent) -> None:
    """Every feature has a self-edge, so each is a target."""
    targets = comparison.read("table", pd.DataFrame)[["target_layer", "target"]].drop_duplicates()
    features = targets.set_axis(["layer", "name"], axis=1).reset_index(drop=True)
    comparison.write(features=features, kinds=pd.DataFrame())
    comparison.fields.update(n_links=0, n_links_tested=0, settings=None, cluster_column=None)
