"""The dynamic Bayesian network."""

from functools import partial

from q2_types.feature_data import FeatureData
from qiime2.plugin import Plugin, Visualization

from q2_lgtm.plugin.intervals import PredictionIntervals
from q2_lgtm.plugin.network import examples, methods, pipelines, types, visualizers
from q2_lgtm.plugin.network.parameters import INPUTS, PARAMETERS
from q2_lgtm.plugin.parameters import Described, register_action
from q2_lgtm.plugin.scores import ModelScores

_NETWORK: Described = {
    "network": (types.DynamicBayesianNetwork, "The network. It views as a table of its edges.")
}
_SCORES: Described = {"scores": (ModelScores, "Scores on held-out subjects, by fold.")}
_COMPARISON: Described = {"comparison": (types.NetworkComparison, "A row per edge and group.")}
_RANKINGS: Described = {
    "rankings": (
        FeatureData[types.FeatureRanking],
        "Each feature's direction, its mean in each group, and its rank by each method.",
    )
}
_REPORT: Described = {"visualization": (Visualization, "The report.")}
_METHOD = ("dbn", "cgbayesnets", "nickell", "fdr")

_register = partial(register_action, inputs=INPUTS, parameters=PARAMETERS)


def register(plugin: Plugin) -> None:
    types.register(plugin)
    _register_learning(plugin)
    _register_uses(plugin)
    _register_steps(plugin)


def _register_learning(plugin: Plugin) -> None:
    _register(
        plugin.pipelines,
        pipelines.analyze_network,
        outputs=_NETWORK | _SCORES | _REPORT,
        name="Learn, score and draw a dynamic network",
        description="Start here for networks. Find which taxa, pathways and metabolites predict "
        "one another within a visit and from one visit to the next. Runs `fit-network`, "
        "`evaluate-network` and `view-network`. Give your tables, the metadata, `state_column` "
        "and `individual_id_column`, and any `covariates` and `phenotype_column`. Add "
        "`cluster_column` if subjects share cages or families. `n_features` sets the network's "
        "size. Leave the settings of the search, its score and its priors alone.",
        cites=_METHOD,
        examples={"three_layers": examples.analyze_network},
    )
    _register(
        plugin.methods,
        methods.fit_network,
        outputs=_NETWORK,
        name="Learn a dynamic Bayesian network",
        description="Learn edges within a visit and between consecutive visits, each with its "
        "bootstrap support, log Bayes factor and q-value. Believe the edges marked credible; the "
        "others only improved the search's score. Edges are associations, not causes. Give your "
        "tables, the metadata, `state_column` and `individual_id_column`, and any `covariates`, "
        "`phenotype_column` and `cluster_column`. Leave the settings of the search, its score and "
        "its priors alone.",
        cites=_METHOD,
        examples={"three_layers": examples.fit_network},
    )
    _register(
        plugin.pipelines,
        pipelines.evaluate_network,
        outputs=_SCORES | _REPORT,
        name="Score a network on held-out subjects",
        description="Choose features and learn the network without some subjects. Then forecast "
        "their visits, against persistence, the subject's mean and self-edges alone, and predict "
        "their phenotype, against the commonest one. Give the tables, metadata and parameters "
        "that you gave `fit-network`, and leave the rest alone.",
        cites=_METHOD,
        examples={"taxa_alone": examples.evaluate_network},
    )
    _register(
        plugin.pipelines,
        pipelines.compare_networks,
        outputs=_COMPARISON | _REPORT,
        name="Compare the networks of groups",
        description="Learn a network for each group of subjects on one set of features, and test "
        "whether each edge's coefficient differs. An edge that is credible in one group and not "
        "in another is no difference by that alone. Give your tables, the metadata, "
        "`state_column`, `individual_id_column` and `group_column`. To compare the edges of a "
        "network that you have fitted, give its `phenotype_column` and settings too. Leave the "
        "settings of the search, its score and its priors alone.",
        cites=_METHOD,
        examples={"by_diagnosis": examples.compare_networks},
    )
    _register(
        plugin.pipelines,
        pipelines.rank_features,
        outputs=_RANKINGS | _SCORES | _REPORT,
        name="Rank features against a phenotype",
        description="Rank features by chi-squared, ANOVA, mutual information and a random forest, "
        "and compare the four by how well a linear SVM on each one's best features classifies "
        "held-out subjects. It uses subjects' means, and ignores time: `score-features` tests "
        "each feature over time. Give the table, metadata, `individual_id_column` and "
        "`phenotype_column`, and turn `compositional` off for metabolites. Leave the rest alone.",
        cites=("dbn",),
        examples={"taxa_by_diagnosis": examples.rank_features},
    )


def _register_uses(plugin: Plugin) -> None:
    _register(
        plugin.methods,
        methods.forecast_network,
        outputs={
            "intervals": (
                PredictionIntervals,
                "A row per subject, step and feature: the median and an interval, as proportions "
                "or, for metabolites, intensities.",
            )
        },
        name="Forecast visits with a network",
        description="Forecast the visits after each subject's last sample in these tables, from "
        "all of its samples. Subjects may be new. Covariates stay as at the last visit. Give the "
        "network, the tables and the metadata. Choose with `steps` and `level`, and leave the "
        "rest alone.",
        cites=("dbn",),
        examples={"two_visits_ahead": examples.forecast_network},
    )
    _register(
        plugin.methods,
        methods.infer_network,
        outputs={
            "posterior": (
                types.NetworkPosterior,
                "A row per visit and feature, or level of the phenotype: its posterior, and how "
                "surprising the observed value is.",
            )
        },
        name="Infer phenotypes and missing layers with a network",
        description="Infer the phenotype and unmeasured layers at each visit from the subject's "
        "other data up to then, and say how surprising each measured value is. The phenotype's "
        "probabilities are calibrated for new subjects. Those that the network was fitted to "
        "flatter it: `evaluate-network` measures accuracy. Give the network, the tables that you "
        "have and the metadata. `targets` can usually be left alone.",
        cites=("dbn", "cgbayesnets"),
        examples={"diagnosis_and_metabolites": examples.infer_network},
    )
    _register(
        plugin.visualizers,
        visualizers.view_network,
        name="Draw a network",
        description="Draw the network as layers, as a graph or as two consecutive visits, with "
        "its findings, the data behind each edge, an edge table, and SVG, GraphML and TGF "
        "downloads. It needs only the network. Add a taxonomy to name the taxa, and "
        "`reference_levels` to choose what groups are compared with.",
        cites=("dbn",),
        examples={"three_layers": examples.view_network},
    )


def _register_steps(plugin: Plugin) -> None:
    step = partial(_register, description="A step of the network's pipelines.")
    for method, outputs, name in (
        (
            methods._bootstrap_network,
            {"bootstrapped": _NETWORK["network"]},
            "Run a batch of bootstraps",
        ),
        (methods._pool_bootstraps, _NETWORK, "Pool batches of bootstraps"),
        (methods._score_network_fold, _SCORES, "Score one fold of a network"),
        (methods._join_network_folds, _SCORES, "Join the folds of a network"),
        (methods._compare_groups, _COMPARISON, "Test edges' differences between groups"),
        (methods._rank_features, _RANKINGS | _SCORES, "Rank features, and score the rankings"),
    ):
        step(plugin.methods, method, outputs=outputs, name=name)
    for visualizer, name in (
        (visualizers._view_network_scores, "Report a network's scores"),
        (visualizers._view_comparison, "Report a comparison of networks"),
        (visualizers._view_rankings, "Report rankings of features"),
    ):
        step(plugin.visualizers, visualizer, name=name)
