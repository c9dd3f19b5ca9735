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
        description="The whole analysis: fit a topic model, test each covariate, contrast the "
        "significant ones, and write a report with findings, figures and methods.",
        examples={"analyze_a_study": examples.analyze},
    )
