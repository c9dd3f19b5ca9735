"""Folds and batches of bootstraps are actions of their own, so QIIME 2 can run them at once."""

from dataclasses import replace
from itertools import pairwise

import biom

from q2_lgtm.plugin.settings_objects import as_arguments
from q2_lgtm.plugin.study_parameters import StudyParameters
from q2_lgtm.results.network.parts import LAYERS, NetworkSettings
from q2_lgtm.study import read_layers
from q2_lgtm.study.subject_groups import with_group

N_FOLDS = 5


def analyze_network(
    ctx,
    taxa,
    metadata,
    design: StudyParameters,
    settings: NetworkSettings,
    pathways=None,
    metabolites=None,
    taxonomy=None,
    n_folds=N_FOLDS,
    n_partitions=1,
    n_threads=1,
    reference_levels=None,
):
    inputs = {"taxa": taxa, "pathways": pathways, "metabolites": metabolites, "metadata": metadata}
    if reference_levels:  # a mistyped level should stop the analysis before learning, not after
        _check_reference_levels(inputs, design, settings, reference_levels)
    n_bootstraps = settings.n_bootstraps
    if min(n_partitions, n_bootstraps) > 1:
        fitted = _fit(ctx, inputs, design, replace(settings, n_bootstraps=0), n_threads)
        network = _bootstrapped(ctx, fitted, inputs, n_bootstraps, n_partitions, n_threads)
    else:
        network = fitted = _fit(ctx, inputs, design, settings, n_threads)
    scores = _scores(ctx, fitted, inputs, n_bootstraps, n_folds, n_threads)
    (visualization,) = ctx.get_action("lgtm", "view_network")(
        network=network, taxonomy=taxonomy, scores=scores, reference_levels=reference_levels
    )
    return network, scores, visualization


def evaluate_network(
    ctx,
    taxa,
    metadata,
    design: StudyParameters,
    settings: NetworkSettings,
    pathways=None,
    metabolites=None,
    n_folds=N_FOLDS,
    n_threads=1,
):
    inputs = {"taxa": taxa, "pathways": pathways, "metabolites": metabolites, "metadata": metadata}
    fitted = _fit(ctx, inputs, design, replace(settings, n_bootstraps=0), n_threads)
    scores = _scores(ctx, fitted, inputs, settings.n_bootstraps, n_folds, n_threads)
    (visualization,) = ctx.get_action("lgtm", "_view_network_scores")(scores=scores)
    return scores, visualization


def compare_networks(
    ctx,
    taxa,
    metadata,
    design: StudyParameters,
    settings: NetworkSettings,
    group_column,
    pathways=None,
    metabolites=None,
    taxonomy=None,
    n_threads=1,
):
    inputs = {"taxa": taxa, "pathways": pathways, "metabolites": metabolites, "metadata": metadata}
    fitted = _fit(ctx, inputs, design, replace(settings, n_bootstraps=0), n_threads)
    (comparison,) = ctx.get_action("lgtm", "_compare_groups")(
        network=fitted,
        group_column=group_column,
        n_bootstraps=settings.n_bootstraps,
        n_threads=n_threads,
        **inputs,
    )
    (visualization,) = ctx.get_action("lgtm", "_view_comparison")(
        comparison=comparison, taxonomy=taxonomy
    )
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
    cluster_column=None,
):
    rankings, scores = ctx.get_action("lgtm", "_rank_features")(
        table=table,
        metadata=metadata,
        individual_id_column=individual_id_column,
        phenotype_column=phenotype_column,
        compositional=compositional,
        n_features=n_features,
        min_prevalence=min_prevalence,
        n_folds=n_folds,
        random_seed=random_seed,
        cluster_column=cluster_column,
        n_threads=n_threads,
    )
    (visualization,) = ctx.get_action("lgtm", "_view_rankings")(
        rankings=rankings, scores=scores, taxonomy=taxonomy
    )
    return rankings, scores, visualization


def _check_reference_levels(inputs, design, settings, reference_levels):
    from q2_lgtm.evidence.levels import reference_codes

    tables = {name: inputs[name].view(biom.Table) for name in LAYERS if inputs[name] is not None}
    columns = with_group(design.columns, settings.phenotype_column)
    study = read_layers(tables, inputs["metadata"].to_dataframe(), columns)
    reference_codes(study.visits, reference_levels)


def _fit(ctx, inputs, design, settings, n_threads):
    """The fit to all subjects checks the input once, and carries the settings to later steps."""
    fit_network = ctx.get_action("lgtm", "fit_network")
    return fit_network(n_threads=n_threads, **inputs, **as_arguments(design, settings)).network


def _bootstrapped(ctx, network, inputs, n_bootstraps, n_partitions, n_threads):
    bootstrap = ctx.get_action("lgtm", "_bootstrap_network")
    bounds = sorted({n_bootstraps * part // n_partitions for part in range(n_partitions + 1)})
    parts = [
        bootstrap(
            network=network,
            first_bootstrap=start,
            n_bootstraps=end - start,
            n_threads=n_threads,
            **inputs,
        ).bootstrapped
        for start, end in pairwise(bounds)
    ]
    return ctx.get_action("lgtm", "_pool_bootstraps")(networks=parts).network


def _scores(ctx, network, inputs, n_bootstraps, n_folds, n_threads):
    score_fold = ctx.get_action("lgtm", "_score_network_fold")
    folds = [
        score_fold(
            network=network,
            fold=fold + 1,
            n_folds=n_folds,
            n_bootstraps=n_bootstraps,
            n_threads=n_threads,
            **inputs,
        ).scores
        for fold in range(n_folds)
    ]
    return ctx.get_action("lgtm", "_join_network_folds")(folds=folds).scores
