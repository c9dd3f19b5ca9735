"""A network's methods paragraph."""

import pandas as pd

from q2_lgtm import __version__
from q2_lgtm.reports.references import cite
from q2_lgtm.reports.wording import listed, percent
from q2_lgtm.results.network.findings import RANKING_METHODS
from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.results.network.parts import ENOUGH_CLUSTERS, LAYERS, NetworkSettings
from q2_lgtm.study.errors import counted


def _feature_selection(settings: NetworkSettings) -> str:
    method, phenotype = settings.selection_method, settings.phenotype_column
    if method in RANKING_METHODS:
        method += f" ranking against {phenotype}"
    least = settings.min_log_bayes_factor
    evidence = "" if least is None else f" and with a log Bayes factor over {least:g}"
    return (
        f"Subjects needed {counted(settings.min_time_points, 'time point')} in a layer. Of the "
        f"features found in {percent(settings.min_prevalence)} of samples or more{evidence}, up to "
        f"the best {settings.n_features} of each layer by {method} were kept."
    )


def methods(network: DynamicBayesianNetwork, edges: pd.DataFrame) -> list[str]:
    """`edges` are the network's `named_edges`."""
    settings, visits = network.settings, network.visits
    layers = listed(f"{row.n_features:,.0f} {row.layer}" for row in network.layers.itertuples())
    variables = network.nodes.loc[~network.nodes["layer"].isin(LAYERS), "name"]
    scales = listed(
        f"{'centred log-ratios' if layer.logs.compositional else 'logs'} ({layer.name})"
        for layer in network.parameters.layers
    )
    score = "Bayesian" if settings.score == "bayesian" else settings.score.upper()
    has_clusters = visits.columns.has_clusters
    units = f"whole clusters ({visits.columns.cluster})" if has_clusters else "subjects"
    is_cut = settings.dynamics == "within" and len(visits.subject_ids) < ENOUGH_CLUSTERS
    segments = ", or by segment of a long series," * (is_cut and not has_clusters)
    return [
        f"A two-slice conditional Gaussian dynamic Bayesian network {cite('dbn')} "
        f"{cite('cgbayesnets')} over {layers}"
        f"{f', with {listed(variables, len(variables)).unescape()},' if len(variables) else ''} "
        f"was learnt from {counted(len(visits), 'visit')} of "
        f"{counted(len(visits.subject_ids), 'subject')} with the QIIME 2 plugin q2-lgtm "
        f"{__version__}.",
        _feature_selection(settings),
        f"Values became standardised {scales}, with zeros set to a floor for each feature.",
        "Each feature's population trend and each subject's mean were removed, and coefficients "
        "were estimated by a method of moments that corrects the bias of short series "
        f"{cite('nickell')}."
        if settings.dynamics == "within"
        else "Transitions were pooled over subjects.",
        f"The structure was found by {settings.search} search on the {score} score, with at most "
        f"{counted(settings.max_parents, 'parent')} a node (random seed {settings.random_seed}).",
        f"Support is the share of {counted(settings.n_bootstraps, 'bootstrap sample')} of {units} "
        "in which an edge was learnt." * bool(settings.n_bootstraps),
        "Every candidate edge had a score test given the target's other parents, clustered by "
        f"{visits.columns.cluster if has_clusters else 'subject'}{segments} and adjusted for "
        "the shared denominator of compositions.",
        "An edge was called credible if the search selected it and it passed a false discovery "
        f"rate of {percent(settings.fdr)} over all candidates of its kind {cite('fdr')}.",
        _references(edges),
    ]


def _references(edges: pd.DataFrame) -> str:
    pairs = edges[["source", "reference"]].dropna().drop_duplicates().to_numpy()
    named = listed((f"“{level}” for {column}" for column, level in pairs), len(pairs)).unescape()
    return f"Levels were compared with {named}." if len(pairs) else ""
