"""`contrast`, which gives a table and its page."""


def contrast(
    ctx, model, taxonomy=None, covariates=None, reference_levels=None, random_seed=0, n_threads=1
):
    (contrasts,) = ctx.get_action("lgtm", "_contrast")(
        model, covariates, reference_levels, random_seed, n_threads
    )
    (report,) = ctx.get_action("lgtm", "_view_contrasts")(model, contrasts, taxonomy)
    return contrasts, report
