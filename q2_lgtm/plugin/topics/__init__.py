"""Fitting, scoring and summarising the topic model."""

from q2_types.feature_data import FeatureData
from q2_types.feature_table import FeatureTable, Frequency, RelativeFrequency
from q2_types.metadata import ImmutableMetadata
from qiime2.plugin import Plugin, Visualization

from q2_lgtm.plugin.parameters import RUN, Described, register_action
from q2_lgtm.plugin.study_parameters import DESIGN
from q2_lgtm.plugin.topics import examples, methods, pipelines, visualizers
from q2_lgtm.plugin.topics.parameters import CONTRAST, FIT, INPUTS, SIMULATE
from q2_lgtm.plugin.topics.types import (
    CovariateEffects,
    TopicContrasts,
    TopicLoading,
    TopicModel,
    register_types,
)

_PROPORTIONS: Described = {
    "topic_proportions": (
        FeatureTable[RelativeFrequency],
        "Each sample's share of each topic, inferred from its own profile, given the topics.",
    )
}
FITTED: Described = {
    "model": (TopicModel, "The fitted model. It holds the table and the metadata that it used."),
    **_PROPORTIONS,
    "topic_loadings": (FeatureData[TopicLoading], "Each feature's proportion of each topic."),
}
EFFECTS: Described = {
    "effects": (
        CovariateEffects,
        "P-values, q-values, the variation explained and Sobol' indices, by topic and overall.",
    )
}
_CONTRASTS: Described = {
    "contrasts": (TopicContrasts, "Differences from the reference over time, with 95% bands.")
}
REPORT: Described = {"visualization": (Visualization, "The report.")}


def register(plugin: Plugin) -> None:
    register_types(plugin)
    _register_model(plugin)
    _register_findings(plugin)


def _register_findings(plugin: Plugin) -> None:
    register_action(
        plugin.methods,
        methods.score_covariates,
        inputs=INPUTS,
        parameters=RUN,
        outputs=EFFECTS,
        name="Rank and test covariates",
        description="Test whether each covariate moves any topic or single feature beyond chance, "
        "given time and the other covariates, and whether groups changed differently after "
        "baseline. Subjects, or the model's clusters, are the independent units. Also gives the "
        "share of the variation that each explains, and its Sobol' index. It needs only the "
        "model: `fit` takes the covariates, baseline and interactions.",
        cites=("sobol", "fdr"),
        examples={"score_a_model": examples.score_covariates},
    )
    register_action(
        plugin.pipelines,
        pipelines.contrast,
        inputs=INPUTS,
        parameters=CONTRAST,
        outputs=_CONTRASTS | REPORT,
        name="Compare levels of covariates over time",
        description="Each level's topic shares minus a reference level's, over time, with bands "
        "that hold at all times at once. Gives the periods and delays of topics that pass their "
        "tests, and the features that pass their own. A numeric covariate's upper quartile is "
        "compared with its lower, and an event with no event. Give the model, and choose with "
        "`covariates` and `reference_levels`. Leave the rest alone.",
        examples={"contrast_two_groups": examples.contrast},
    )
    register_action(
        plugin.methods,
        methods._contrast,
        inputs=INPUTS,
        parameters=CONTRAST,
        outputs=_CONTRASTS,
        name="Compute contrasts",
        description="A step of `contrast`.",
    )
    register_action(
        plugin.visualizers,
        visualizers._view_contrasts,
        inputs=INPUTS,
        parameters={},
        name="Draw contrasts",
        description="A step of `contrast`.",
    )
    register_action(
        plugin.visualizers,
        visualizers.summarize,
        inputs=INPUTS,
        parameters=CONTRAST,
        name="Report on a topic model",
        description="Write the report of `analyze` for a fitted model: its topics, and what its "
        "covariates do to them, to single features and to diversity, with a methods paragraph. It "
        "needs only the model. Add a taxonomy to name the taxa, and `reference_levels` to choose "
        "what groups are compared with. It computes the `effects` and `contrasts` unless you give "
        "them.",
        examples={"summarize_a_model": examples.summarize},
    )


def _register_model(plugin: Plugin) -> None:
    register_action(
        plugin.methods,
        methods.fit,
        inputs=INPUTS,
        parameters=FIT | DESIGN,
        outputs=FITTED,
        name="Fit a longitudinal topic model",
        description="Find topics (groups of co-occurring features) whose shares follow smooth "
        "curves over time, with effects of subjects and covariates. Topics are numbered by "
        "falling mean share. `analyze` does this and adds the tests and the report. Give the "
        "table, metadata, `state_column`, `individual_id_column`, `covariates` and `n_topics`. "
        "Add `cluster_column` if subjects share cages or families. Leave `mixing`, `kernel` and "
        "the settings of training alone.",
        cites=("lgtm", "hilbert_gp", "nndsvd"),
        examples={"fit_four_topics": examples.fit},
    )
    register_action(
        plugin.methods,
        methods.transform,
        inputs=INPUTS,
        parameters=RUN,
        outputs=_PROPORTIONS,
        name="Topic shares of new samples",
        description="Find the shares of a model's topics that best explain each sample. Features "
        "that the model never saw are left out. It needs only the model and a table whose "
        "features are named as in the fit.",
        examples={"transform_a_table": examples.transform},
    )
    register_action(
        plugin.methods,
        methods.simulate,
        inputs={},
        parameters=SIMULATE,
        outputs={
            "table": (FeatureTable[Frequency], "Read counts."),
            "metadata": (
                ImmutableMetadata,
                "Columns `subject`, `time`, `group`, `exposure`, `sex` and `bmi`.",
            ),
            "true_loadings": (FeatureData[TopicLoading], "The topics behind the counts."),
            "true_proportions": (FeatureTable[RelativeFrequency], "The samples' true shares."),
        },
        name="Simulate a longitudinal study",
        description="Make a study with known topics and effects, to learn or check the plugin. "
        "`group` is fixed for a subject and raises the first true topic, `exposure` comes and "
        "goes and lowers the second, and `sex` and `bmi` do nothing. No parameter is needed. To "
        "plan the size of a real study, use `estimate-power`.",
        examples={"simulate_a_cohort": examples.simulate},
    )
