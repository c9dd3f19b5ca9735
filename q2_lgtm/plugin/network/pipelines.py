"""Folds and batches of bootstraps are actions of their own, so QIIME 2 can run them at once."""

from itertools import pairwise

from q2_lgtm.results.network.parts import LAYERS, NetworkSettings

N_FOLDS = 5
_NOT_OF_THE_FIT = ("ctx", "taxonomy", "group_column", "n_folds", "n_partitions")


def analyze_network(
    ctx,
    taxa,
    metadata,
    state_column,
    individual_id_column,
    pathways=None,
    metabolites=None,
    taxonomy=None,
    covariates=None,
    categorical=None,
    phenotype_column=None,
    n_features=NetworkSettings.n_features,
    min_time_points=NetworkSettings.min_time_points,
    min_prevalence=NetworkSettings.min_prevalence,
    feature_selection=NetworkSettings.feature_selection,
    min_log_bayes_factor=None,
    dynamics=NetworkSettings.dynamics,
    edge_rules=None,
    max_gap=None,
    search=NetworkSettings.search,
    score=NetworkSettings.score,
    max_parents=NetworkSettings.max_parents,
    prior_sample_size=NetworkSettings.prior_sample_size,
    prior_variance=NetworkSettings.prior_variance,
    n_bootstraps=NetworkSettings.n_bootstraps,
    fdr=NetworkSettings.fdr,
    n_folds=N_FOLDS,
    n_partitions=1,
    random_seed=NetworkSettings.random_seed,
    n_threads=1,
    allow_mixed_samples=False,
):
    arguments = locals().copy()
    is_split = min(n_partitions, n_bootstraps) > 1
    network = fitted = _fit(arguments, 0 if is_split else n_bootstraps)
    if is_split:
        bounds = sorted({n_bootstraps * part // n_partitions for part in range(n_partitions + 1)})
        parts = [
            _step(
                "_bootstrap_network",
                fitted,
                arguments,
                first_bootstrap=start,
                n_bootstraps=end - start,
            )
            for start, end in pairwise(bounds)
        ]
        (network,) = ctx.get_action("lgtm", "_pool_bootstraps")(parts)
    scores = _scores(fitted, arguments)
    (visualization,) = ctx.get_action("lgtm", "view_network")(network, taxonomy, scores)
    return network, scores, visualization


def evaluate_network(
    ctx,
    taxa,
    metadata,
    state_column,
    individual_id_column,
    pathways=None,
    metabolites=None,
    covariates=None,
    categorical=None,
    phenotype_column=None,
    n_features=NetworkSettings.n_features,
    min_time_points=NetworkSettings.min_time_points,
    min_prevalence=NetworkSettings.min_prevalence,
    feature_selection=NetworkSettings.feature_selection,
    min_log_bayes_factor=None,
    dynamics=NetworkSettings.dynamics,
    edge_rules=None,
    max_gap=None,
    search=NetworkSettings.search,
    score=NetworkSettings.score,
    max_parents=NetworkSettings.max_parents,
    prior_sample_size=NetworkSettings.prior_sample_size,
    prior_variance=NetworkSettings.prior_variance,
    n_bootstraps=NetworkSettings.n_bootstraps,
    fdr=NetworkSettings.fdr,
    n_folds=N_FOLDS,
    random_seed=NetworkSettings.random_seed,
    n_threads=1,
    allow_mixed_samples=False,
):
    arguments = locals().copy()
    scores = _scores(_fit(arguments, 0), arguments)
    (visualization,) = ctx.get_action("lgtm", "_view_network_scores")(scores)
    return scores, visualization


def compare_networks(
    ctx,
    taxa,
    metadata,
    state_column,
    individual_id_column,
    group_column,
    pathways=None,
    metabolites=None,
    taxonomy=None,
    covariates=None,
    categorical=None,
    phenotype_column=None,
    n_features=NetworkSettings.n_features,
    min_time_points=NetworkSettings.min_time_points,
    min_prevalence=NetworkSettings.min_prevalence,
    feature_selection=NetworkSettings.feature_selection,
    min_log_bayes_factor=None,
    dynamics=NetworkSettings.dynamics,
    edge_rules=None,
    max_gap=None,
    search=NetworkSettings.search,
    score=NetworkSettings.score,
    max_parents=NetworkSettings.max_parents,
    prior_sample_size=NetworkSettings.prior_sample_size,
    prior_variance=NetworkSettings.prior_variance,
    n_bootstraps=NetworkSettings.n_bootstraps,
    fdr=NetworkSettings.fdr,
    random_seed=NetworkSettings.random_seed,
    n_threads=1,
    allow_mixed_samples=False,
):
    arguments = locals().copy()
    comparison = _step("_compare_groups", _fit(arguments, 0), arguments, group_column=group_column)
    (visualization,) = ctx.get_action("lgtm", "_view_comparison")(comparison, taxonomy)
    return comparison, visualization


def rank_features(
    ctx,
    table,
    metadata,
    individual_id_column,
    phenotype_column,
    taxonomy=None,
    compositional=True,
    n_features=NetworkSettings.n_features,
    min_prevalence=NetworkSettings.min_prevalence,
    n_folds=N_FOLDS,
    random_seed=NetworkSettings.random_seed,
    n_threads=1,
):
    given = {name: value for name, value in locals().items() if name not in ("ctx", "taxonomy")}
    rankings, scores = ctx.get_action("lgtm", "_rank_features")(**given)
    (visualization,) = ctx.get_action("lgtm", "_view_rankings")(rankings, scores, taxonomy)
    return rankings, scores, visualization


def _fit(arguments, n_bootstraps):
    """The fit to all subjects checks the input once, and carries the settings to later steps."""
    given = {name: value for name, value in arguments.items() if name not in _NOT_OF_THE_FIT}
    fit = arguments["ctx"].get_action("lgtm", "fit_network")
    return fit(**given | {"n_bootstraps": n_bootstraps})[0]


def _step(action, network, arguments, **parameters):
    study = {name: arguments[name] for name in (*LAYERS, "metadata", "n_bootstraps", "n_threads")}
    return arguments["ctx"].get_action("lgtm", action)(network=network, **study | parameters)[0]


def _scores(network, arguments):
    n_folds = arguments["n_folds"]
    folds = [
        _step("_score_network_fold", network, arguments, fold=fold + 1, n_folds=n_folds)
        for fold in range(n_folds)
    ]
    return arguments["ctx"].get_action("lgtm", "_join_network_folds")(folds)[0]
