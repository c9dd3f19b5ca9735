"""Choosing the number of topics."""

from typing import Any

from qiime2.plugin import Int, List, Plugin, Range, Visualization

from q2_lgtm.plugin.parameters import Described, register_action
from q2_lgtm.plugin.selection import methods, pipelines
from q2_lgtm.plugin.selection.types import TopicTrials, register_types
from q2_lgtm.plugin.topics.examples import run, study_inputs
from q2_lgtm.plugin.topics.parameters import FIT, INPUTS, MAX_TOPICS
from q2_lgtm.plugin.topics.types import TopicSelection

_COUNT = Int % Range(1, MAX_TOPICS, inclusive_end=True)
_SEARCH: Described = {
    **{name: described for name, described in FIT.items() if name != "n_topics"},
    "min_topics": (_COUNT, "The fewest topics to try."),
    "max_topics": (_COUNT, "The most topics to try."),
    "n_repeats": (
        Int % Range(1, 20, inclusive_end=True),
        "How many times to fit each count, each time with another seed and other halves of the "
        "study. More than one also measures stability between seeds.",
    ),
    "num_partitions": (
        _COUNT,
        "How many tasks share the counts, for `--parallel`. It does not change the result.",
    ),
    "partition": (Int % Range(0, MAX_TOPICS), "Which of the tasks this is, from 0."),
}
_SELECTION: Described = {
    "selection": (TopicSelection, "The measures of each count, and which one is recommended.")
}


def register(plugin: Plugin) -> None:
    register_types(plugin)
    register_action(
        plugin.pipelines,
        pipelines.choose_topics,
        inputs=INPUTS,
        parameters=_SEARCH,
        outputs={
            **_SELECTION,
            "visualization": (Visualization, "The curves, and how topics split as more are added."),
        },
        name="Choose the number of topics",
        description="Fit each number of topics to the study and to each half of it. Recommend the "
        "number past which held-out samples are explained little better, and show how distinct "
        "and how reproducible the topics are, and which of them persist. `analyze` makes a "
        "quicker choice by itself. Give the table, metadata, `state_column`, "
        "`individual_id_column` and the `covariates` that you will fit with. Raise `max_topics` "
        "if the report says so, and leave the rest alone.",
        cites=("lgtm", "topic_alignment"),
        examples={"compare_up_to_six_topics": _example},
    )
    register_action(
        plugin.methods,
        methods._try_topic_counts,
        inputs=INPUTS,
        parameters=_SEARCH,
        outputs={"trials": (TopicTrials, "The fits and their measures.")},
        name="Fit some numbers of topics",
        description="One task of `choose-topics`.",
    )
    register_action(
        plugin.methods,
        methods._auto_topics,
        inputs=INPUTS,
        parameters={name: x for name, x in _SEARCH.items() if name in FIT or name == "max_topics"},
        outputs=_SELECTION,
        name="Choose the number of topics quickly",
        description="Add topics until they stop helping, for `analyze` with `auto`.",
    )
    register_action(
        plugin.methods,
        methods._select_topics,
        inputs={"trials": (List[TopicTrials], "The fits of every task.")},
        parameters={},
        outputs=_SELECTION,
        name="Compare numbers of topics",
        description="Align the fits of `choose-topics`, and recommend a number.",
    )
    register_action(
        plugin.visualizers,
        methods._view_selection,
        inputs=_SELECTION,
        parameters={},
        name="Show the choice of topics",
        description="The page of `choose-topics`.",
    )


def _example(use: Any) -> None:
    outputs = {"selection": "TopicSelection", "visualization": "Visualization"}
    run(use, "choose_topics", outputs, **study_inputs(use), max_topics=6, num_partitions=1)
