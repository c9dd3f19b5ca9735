"""`analyze`, which joins the choice of topics, the fit and its findings."""

import biom

from q2_lgtm.plugin.selection.pipelines import select_topics
from q2_lgtm.plugin.topics.methods import checked_study
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.results.topics.findings import CovariateEffects
from q2_lgtm.results.topics.selection import TopicSelection


def analyze(
    ctx,
    table,
    metadata,
    state_column,
    individual_id_column,
    taxonomy=None,
    covariates=None,
    categorical=None,
    n_topics="auto",
    mixing=TopicSettings.mixing,
    kernel=TopicSettings.kernel,
    event_columns=None,
    subject_curves=TopicSettings.subject_curves,
    reference_levels=None,
    n_steps=TopicSettings.n_steps,
    learning_rate=TopicSettings.learning_rate,
    batch_size=TopicSettings.batch_size,
    hidden_size=TopicSettings.hidden_size,
    device=TopicSettings.device,
    random_seed=TopicSettings.random_seed,
    n_threads=1,
    allow_mixed_samples=False,
):
    fitting = dict(locals())
    for name in ("ctx", "taxonomy", "reference_levels"):
        del fitting[name]
    if reference_levels:
        _check_reference_levels(reference_levels, fitting)
    run = {"random_seed": random_seed, "n_threads": n_threads}

    selection = None
    if n_topics == "auto":
        selection = select_topics(ctx, fitting)
        fitting["n_topics"] = selection.view(TopicSelection).recommended
    model, proportions, loadings = ctx.get_action("lgtm", "fit")(**fitting)
    (effects,) = ctx.get_action("lgtm", "score_covariates")(model, **run)
    contrastable = [*(covariates or ()), *(event_columns or ())]
    contrasts = None
    if found := [x for x in effects.view(CovariateEffects).significant if x in contrastable]:
        (contrasts,) = ctx.get_action("lgtm", "_contrast")(model, found, reference_levels, **run)
    (report,) = ctx.get_action("lgtm", "summarize")(
        model, effects, contrasts, selection, taxonomy, **run
    )
    return model, proportions, loadings, effects, report


def _check_reference_levels(reference_levels, arguments):
    """A mistyped level should stop the analysis before training, not after."""
    from q2_lgtm.topics.effects.comparisons import reference_codes

    study = checked_study(arguments | {"table": arguments["table"].view(biom.Table)})
    reference_codes(study.visits, reference_levels)
