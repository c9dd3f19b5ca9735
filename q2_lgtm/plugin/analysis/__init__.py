"""The whole analysis of topics in one action."""

from qiime2.plugin import Plugin

from q2_lgtm.plugin.analysis import pipelines
from q2_lgtm.plugin.parameters import register_action
from q2_lgtm.plugin.topics import EFFECTS, FITTED, REPORT, examples
from q2_lgtm.plugin.topics.parameters import ANALYZE, INPUTS


def register(plugin: Plugin) -> None:
    register_action(
        plugin.pipelines,
        pipelines.analyze,
        inputs=INPUTS,
        parameters=ANALYZE,
        outputs=FITTED | EFFECTS | REPORT,
        name="Find topics, and what moves them",
        description="Start here. Find groups of taxa (topics), test what time and each covariate "
        "do to them, to single taxa and to diversity, and write a report with findings, figures "
        "and methods. Give the table, metadata, `state_column`, `individual_id_column` and "
        "`covariates`, and a taxonomy if you have one. Add `cluster_column` if subjects share "
        "cages or families. Add `baseline_until` for a trial, and `event_columns` for events such "
        "as weaning. Leave `mixing`, `kernel` and the settings of training alone.",
        examples={"analyze_a_study": examples.analyze},
    )
