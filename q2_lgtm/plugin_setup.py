"""The entry point that QIIME 2 loads."""

from qiime2.plugin import Plugin

from q2_lgtm import __version__
from q2_lgtm.plugin import (
    analysis,
    features,
    network,
    outcomes,
    power,
    prediction,
    selection,
    topics,
)
from q2_lgtm.plugin.formats import LGTMPartFormat
from q2_lgtm.plugin.parameters import CITATIONS

plugin = Plugin(
    name="lgtm",
    version=__version__,
    website="README.md in the q2-lgtm source distribution",
    user_support_text="See the manual under docs/ in the q2-lgtm source distribution.",
    package="q2_lgtm",
    short_description="Topic models and dynamic networks for longitudinal studies.",
    description=(
        "Finds groups of co-occurring microbes (topics), how their shares move with time and "
        "covariates, which single taxa change, whether they foretell an outcome, and which taxa, "
        "pathways and metabolites predict one another over time."
    ),
    citations=[CITATIONS["lgtm"]],
)

plugin.register_formats(LGTMPartFormat)
for area in (topics, prediction, selection, analysis, features, network, outcomes, power):
    area.register(plugin)
