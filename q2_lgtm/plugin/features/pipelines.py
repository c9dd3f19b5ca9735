"""`score_features` and `score_metrics`, which each give a table and its page."""

from q2_lgtm.plugin.features.inputs import FeatureSettings
from q2_lgtm.plugin.settings_objects import as_arguments
from q2_lgtm.plugin.study_parameters import StudyParameters


def score_features(
    ctx,
    table,
    metadata,
    design: StudyParameters,
    settings: FeatureSettings,
    taxonomy=None,
    reference_levels=None,
    num_partitions=1,
    random_seed=0,
    n_threads=1,
):
    study = {"table": table, "metadata": metadata, "taxonomy": taxonomy}
    study |= as_arguments(design, settings)
    score = ctx.get_action("lgtm", "_score_features")
    # Start every task before reading any result, so that they can run side by side.
    tasks = [
        score(
            **study,
            reference_levels=reference_levels,
            partition=number,
            num_partitions=num_partitions,
            random_seed=random_seed,
            n_threads=n_threads,
        )
        for number in range(num_partitions)
    ]
    effects = tasks[0].feature_effects
    if num_partitions > 1:
        # Older frameworks refuse a list that mixes recycled results with running ones.
        parts = [task.feature_effects.result() for task in tasks]
        (effects,) = ctx.get_action("lgtm", "_join_feature_effects")(parts=parts)
    (report,) = ctx.get_action("lgtm", "_view_features")(
        feature_effects=effects, reference_levels=reference_levels, random_seed=random_seed, **study
    )
    return effects, report


def score_metrics(
    ctx,
    metadata,
    design: StudyParameters,
    table=None,
    metrics=None,
    reference_levels=None,
    random_seed=0,
    n_threads=1,
):
    study = {"table": table, "metadata": metadata, "metrics": metrics, **as_arguments(design)}
    study |= {"reference_levels": reference_levels, "random_seed": random_seed}
    (effects,) = ctx.get_action("lgtm", "_score_metrics")(**study, n_threads=n_threads)
    (report,) = ctx.get_action("lgtm", "_view_metrics")(feature_effects=effects, **study)
    return effects, report
