"""Testing single features and metrics."""

from q2_types.feature_table import FeatureTable, Frequency, RelativeFrequency
from qiime2.plugin import Bool, Float, Int, List, Plugin, Range, SemanticType, Str

from q2_lgtm.plugin.features import examples, methods, pipelines, visualizers
from q2_lgtm.plugin.formats import ResultDirFmt, register_result
from q2_lgtm.plugin.parameters import RUN, Described, register_action
from q2_lgtm.plugin.study_parameters import DESIGN, STUDY
from q2_lgtm.plugin.topics import REPORT
from q2_lgtm.plugin.topics.parameters import CONTRAST, INPUTS
from q2_lgtm.results import feature_effects

FeatureEffects = SemanticType("FeatureEffects")


class FeatureEffectsDirFmt(ResultDirFmt):
    holds = feature_effects.FeatureEffects


_TABLE = FeatureTable[Frequency | RelativeFrequency]
_EFFECTS: Described = {
    "feature_effects": (
        FeatureEffects,
        "A row per feature, covariate and level: its fold change and difference with 95% "
        "intervals, and its p- and q-values.",
    )
}
_INPUTS: Described = {
    **_EFFECTS,
    "table": (_TABLE, "Counts if you have them, or else proportions. Don't rarefy or log them."),
    "taxonomy": (
        INPUTS["taxonomy"][0],
        "Names for the features. With it, genera and families are tested too.",
    ),
    "parts": (List[FeatureEffects], "The results of the partitions."),
}
_METRIC_INPUTS: Described = _EFFECTS | {
    "table": (
        _TABLE,
        "Adds Shannon diversity, richness at a common depth (for counts), change from the "
        "previous visit and distance from baseline to the metrics.",
    )
}
PARAMETERS: Described = {
    **STUDY,
    **DESIGN,
    **RUN,
    "event_columns": (
        List[Str],
        "Metadata columns that each hold the time of a subject's event, such as weaning, in the "
        "unit of the state column, and blank if it never happened.",
    ),
    "reference_levels": CONTRAST["reference_levels"],
    "min_prevalence": (
        Float % Range(0, 1, inclusive_end=True),
        "The least share of the samples that a feature must be found in to be tested.",
    ),
    "compositional": (
        Bool,
        "Whether only proportions matter, as for taxa and pathways. Turn it off for metabolites.",
    ),
    "load_column": (
        Str,
        "Metadata column with each sample's total load, from qPCR or cell counts and not logged. "
        "Effects are then on absolute abundance. Samples without a load are left out.",
    ),
    "metrics": (
        List[Str],
        "Numeric metadata columns to test, such as a clinical marker or q2-diversity's outputs, "
        "which can be given as further metadata files. Cells may be blank.",
    ),
    "num_partitions": (
        Int % Range(1, 1000, inclusive_end=True),
        "Parts for `--parallel` to run at once, of use up to one for each covariate and rank. The "
        "result is the same.",
    ),
    "partition": (Int % Range(0, None), "Which part to run, from 0."),
}


def register(plugin: Plugin) -> None:
    plugin.register_semantic_types(FeatureEffects)
    register_result(
        plugin,
        FeatureEffects,
        FeatureEffectsDirFmt,
        "What time and each covariate do to each feature or metric: sizes, intervals and tests.",
    )
    register_action(
        plugin.pipelines,
        pipelines.score_features,
        inputs=_INPUTS,
        parameters=PARAMETERS,
        outputs=_EFFECTS | REPORT,
        name="Find which taxa change, by how much, and when",
        description="Test every taxon, pathway or metabolite against time and each covariate, "
        "allowing for repeated samples, zeros, read depth and compositional shifts. Give the "
        "table, metadata, `state_column`, `individual_id_column` and `covariates`. Add "
        "`cluster_column` if subjects share cages or families. Add `baseline_until` for a trial, "
        "and turn `compositional` off for metabolites. Leave the rest alone.",
        cites=("fdr",),
        examples={"score_each_feature": examples.score_features},
    )
    register_action(
        plugin.pipelines,
        pipelines.score_metrics,
        inputs=_METRIC_INPUTS,
        parameters=PARAMETERS,
        outputs=_EFFECTS | REPORT,
        name="Test diversity, stability and other numbers",
        description="Test numeric metadata columns, and a table's diversity and stability, "
        "against time and each covariate. Give the metadata, `state_column`, "
        "`individual_id_column`, `covariates`, and `metrics` or a table. Add `cluster_column` if "
        "subjects share cages or families. Add `baseline_until` for a trial. Leave the rest "
        "alone.",
        cites=("fdr",),
        examples={"score_diversity": examples.score_metrics},
    )
    for function, inputs, name, pipeline in (
        (methods._score_features, _INPUTS, "Score features", "score-features"),
        (methods._join_feature_effects, _INPUTS, "Join scored features", "score-features"),
        (methods._score_metrics, _METRIC_INPUTS, "Score metrics", "score-metrics"),
    ):
        register_action(
            plugin.methods,
            function,
            inputs=inputs,
            parameters=PARAMETERS,
            outputs=_EFFECTS,
            name=name,
            description=f"A step of `{pipeline}`.",
        )
    for view, inputs, name, pipeline in (
        (visualizers._view_features, _INPUTS, "Draw features' effects", "score-features"),
        (visualizers._view_metrics, _METRIC_INPUTS, "Draw metrics' effects", "score-metrics"),
    ):
        register_action(
            plugin.visualizers,
            view,
            inputs=inputs,
            parameters=PARAMETERS,
            name=name,
            description=f"A step of `{pipeline}`.",
        )
