"""`contrast`, which gives a table and its page."""


def contrast(
    ctx, model, taxonomy=None, covariates=None, reference_levels=None, random_seed=0, n_threads=1
):
    (contrasts,) = ctx.get_action("lgtm", "_contrast")(
        model=model,
        covariates=covariates,
        reference_levels=reference_levels,
        random_seed=random_seed,
        n_threads=n_threads,
    )
    (report,) = ctx.get_action("lgtm", "_view_contrasts")(
        model=model, contrasts=contrasts, taxonomy=taxonomy
    )
    return contrasts, report
