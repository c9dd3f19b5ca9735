"""`analyze`, which joins the choice of topics, the fit and its findings."""

from dataclasses import replace

import biom

from q2_lgtm.plugin.selection.pipelines import select_topics
from q2_lgtm.plugin.settings_objects import as_arguments
from q2_lgtm.plugin.study_parameters import StudyParameters, checked_study
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.selection import SelectionSettings, TopicSelection


def analyze(
    ctx,
    table,
    metadata,
    design: StudyParameters,
    settings: TopicSettings,
    taxonomy=None,
    n_topics="auto",
    reference_levels=None,
    n_threads=1,
    reference_topics=None,
):
    if reference_levels:  # a mistyped level should stop the analysis before training, not after
        from q2_lgtm.evidence.levels import reference_codes

        study = checked_study(table.view(biom.Table), metadata, design)
        reference_codes(study.visits, reference_levels)

    selection = None
    if n_topics == "auto" and reference_topics is not None:
        n_topics = settings.n_topics  # `fit` takes the reference's number in its place
    elif n_topics == "auto":
        search = SelectionSettings()
        # These two shape the tests, and not the topics.
        plain = replace(design, baseline_until=None, interactions=None)
        selection = select_topics(ctx, table, metadata, plain, settings, search, n_threads)
        n_topics = selection.view(TopicSelection).recommended
    model, proportions, loadings = ctx.get_action("lgtm", "fit")(
        table=table,
        metadata=metadata,
        n_threads=n_threads,
        reference_topics=reference_topics,
        **as_arguments(design, replace(settings, n_topics=n_topics)),
    )

    run = {"random_seed": settings.random_seed, "n_threads": n_threads}
    (effects,) = ctx.get_action("lgtm", "score_covariates")(model=model, **run)
    (report,) = ctx.get_action("lgtm", "summarize")(
        model=model,
        effects=effects,
        selection=selection,
        taxonomy=taxonomy,
        reference_levels=reference_levels,
        **run,
    )
    return model, proportions, loadings, effects, report
