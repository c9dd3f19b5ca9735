"""The network's inputs and parameters, each with its type and its help text."""

from q2_types.feature_data import FeatureData
from q2_types.feature_table import FeatureTable, Frequency, RelativeFrequency
from qiime2.plugin import Bool, Choices, Float, Int, List, Range, Str

from q2_lgtm.plugin.network.types import DynamicBayesianNetwork, FeatureRanking, NetworkComparison
from q2_lgtm.plugin.parameters import RUN, Described
from q2_lgtm.plugin.scores import ModelScores
from q2_lgtm.plugin.study_parameters import STUDY
from q2_lgtm.plugin.topics.parameters import INPUTS as TOPIC_INPUTS
from q2_lgtm.results.network.findings import RANKING_METHODS

_TABLE = FeatureTable[Frequency | RelativeFrequency]
_POSITIVE = Float % Range(0, None, inclusive_start=False)
_CHANCE = Float % Range(0, 1, inclusive_start=False)

INPUTS: Described = {
    "taxa": (_TABLE, "Counts, proportions or percentages of taxa, or topic proportions."),
    "pathways": (_TABLE, "Abundances of pathways or genes, which are read as proportions."),
    "metabolites": (
        _TABLE,
        "Metabolite intensities or concentrations, not logged. Layers are matched on subject and "
        "time, so each may have its own sample IDs.",
    ),
    "table": (_TABLE, "Abundances or intensities of one layer, not logged."),
    "taxonomy": TOPIC_INPUTS["taxonomy"],
    "network": (DynamicBayesianNetwork, "A network from `fit-network` or `analyze-network`."),
    "scores": (ModelScores, "Held-out scores to show, from `evaluate-network`."),
    "networks": (List[DynamicBayesianNetwork], "One network, with different bootstraps."),
    "folds": (List[ModelScores], "Each fold's scores."),
    "comparison": (NetworkComparison, "The groups' edges."),
    "rankings": (FeatureData[FeatureRanking], "The features' ranks."),
}

PARAMETERS: Described = {
    **STUDY,
    **RUN,
    "phenotype_column": (
        Str,
        "Metadata column with a group that is fixed for each subject, such as a diagnosis. It "
        "becomes a node that can be predicted, and by default it chooses the features.",
    ),
    "reference_levels": (
        List[Str],
        "Levels that the report compares the others with, each as `column::level`, such as "
        "`diagnosis::healthy`. By default, a column's first level, in alphabetical or numerical "
        "order, that any subject starts in. The network itself is the same for any.",
    ),
    "n_features": (
        Int % Range(1, 2000, inclusive_end=True),
        "The most features to keep in each layer.",
    ),
    "min_time_points": (
        Int % Range(2, None),
        "A subject with fewer time points in a layer is left out of that layer.",
    ),
    "min_prevalence": (
        Float % Range(0, 1, inclusive_end=True),
        "The least share of its layer's samples that a feature must be found in.",
    ),
    "feature_selection": (
        Str % Choices("auto", "prevalence", "variance", *RANKING_METHODS),
        "How features are chosen. The last four rank them against the phenotype, on subjects' "
        "means. `auto` is `random-forest` with a phenotype, and `prevalence` without.",
    ),
    "min_log_bayes_factor": (
        Float,
        "Keep only features whose log Bayes factor against the phenotype is above this. Chance "
        "takes any feature above 5 in about one study of twenty, or fewer.",
    ),
    "dynamics": (
        Str % Choices("within", "pooled"),
        "`within` removes each feature's trend over time and each subject's intercept first. "
        "`pooled` is the published method, which mistakes differences between subjects for "
        "dynamics. Leave it alone, unless subjects have only two visits.",
    ),
    "edge_rules": (
        List[Str],
        "Allowed edges as `source:target:lag`, with lag 0 for the same visit and 1 for the next. "
        "They replace the defaults: taxa:pathways:0, taxa:metabolites:0, pathways:metabolites:0, "
        "metabolites:taxa:1, pathways:metabolites:1, taxa:taxa:1 and, with taxa alone, "
        "taxa:taxa:0. Every feature follows itself. `covariates` and `phenotype` point at any "
        "layer unless a rule names their targets; covariates:phenotype:0 is allowed too.",
    ),
    "max_gap": (
        _POSITIVE,
        "The longest time between two visits that counts as a transition. By default, twice each "
        "layer's median gap.",
    ),
    "search": (
        Str % Choices("hill-climbing", "k2", "phenotype-centred", "annealing"),
        "How parents are sought. `k2` only ever adds them. `phenotype-centred` gives parents only "
        "to the phenotype's children. `annealing` is slower, and scores at least as well as "
        "`hill-climbing`. Leave it alone.",
    ),
    "score": (
        Str % Choices("bayesian", "bic", "aic"),
        "What the search maximises. Leave it alone.",
    ),
    "max_parents": (
        Int % Range(1, 10, inclusive_end=True),
        "The most parents of a node. A feature's own past is one of them.",
    ),
    "prior_sample_size": (
        _POSITIVE,
        "How many rows the prior of the Bayesian score counts for. Leave it alone.",
    ),
    "prior_variance": (
        _POSITIVE,
        "The prior's residual variance, of standardised features. Leave it alone.",
    ),
    "n_bootstraps": (
        Int % Range(0, 100_000, inclusive_end=True),
        "Resamples of subjects or clusters. An edge's support is the share of them that have it.",
    ),
    "fdr": (_CHANCE, "The false discovery rate at which an edge, or a difference, is credible."),
    "n_folds": (
        Int % Range(2, 100, inclusive_end=True),
        "Groups of subjects, each held out in turn.",
    ),
    "n_partitions": (
        Int % Range(1, 1000, inclusive_end=True),
        "Batches of bootstraps, for `--parallel` to run at once. The result is the same.",
    ),
    "group_column": (Str, "Metadata column with the groups to compare, fixed for each subject."),
    "steps": (
        Int % Range(1, 100, inclusive_end=True),
        "How many visits to forecast after each subject's last, each a layer's typical gap apart.",
    ),
    "level": (_CHANCE, "The chance that an interval holds the value."),
    "targets": (
        List[Str],
        "What to infer: feature IDs, whole layers (`metabolites`) or the phenotype column. They "
        "are withheld from the evidence at every visit. By default, the phenotype and the layers "
        "that have no table.",
    ),
    "compositional": (
        Bool,
        "Whether only proportions matter, as for taxa and pathways. Turn it off for metabolites.",
    ),
    "fold": (Int % Range(1, None), "The fold to hold out."),
    "first_bootstrap": (Int % Range(0, None), "The number of the first resample."),
}
