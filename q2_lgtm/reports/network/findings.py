"""A network's findings and methods in plain words."""

import pandas as pd
from markupsafe import Markup

from q2_lgtm import __version__
from q2_lgtm.reports.page import rich
from q2_lgtm.reports.references import cite
from q2_lgtm.reports.wording import listed, number, percent
from q2_lgtm.results.network.findings import RANKING_METHODS
from q2_lgtm.results.network.model import (
    LAGGED,
    SAME_SLICE,
    SELF,
    SUBJECT_LEVEL,
    YES,
    DynamicBayesianNetwork,
)
from q2_lgtm.results.network.parts import ENOUGH_CLUSTERS, LAYERS, PHENOTYPE, NetworkSettings
from q2_lgtm.study.errors import counted

FEW = 5  # credible edges, up to which the smallest detectable effect is stated
ASSOCIATIONS = (
    "Edges are associations, not causes: something unmeasured, such as diet or a drug, can move "
    "both ends of an edge."
)
POOLED = (
    "The dynamics are pooled over subjects, as published. Stable differences between subjects then "
    "look like edges, and many of these edges may be false. dynamics=within removes them."
)


def findings(network: DynamicBayesianNetwork, edges: pd.DataFrame) -> list[str]:
    """`edges` is the network's table with the labels `from` and `to`, the best evidence first."""
    credible = edges[edges["credible"] == YES]
    links = edges[edges["kind"] != SELF]
    n_credible = (links["credible"] == YES).sum()
    items: list[str] = [
        rich(
            "<b>{} between different variables {} credible</b>, of {:,} learnt (false discovery "
            "rate {}).",
            counted(n_credible, "edge") if n_credible else "No edge",
            "are" if n_credible > 1 else "is",
            len(links),
            percent(network.settings.fdr),
        )
    ]
    for (heading, rows), (_, families) in zip(
        _groups(credible), _groups(network.kinds), strict=True
    ):
        if families["n_candidates"].sum():
            items.append(rich("<b>{}:</b> {}", heading, _summary(rows, families)))
    if (n_own := network.kinds.loc[network.kinds["kind"] == SELF, "n_candidates"].sum()) > 0:
        own = credible[credible["kind"] == SELF]
        median = f" (median coefficient {number(own['coefficient'].median(), 2)})"
        items.append(
            rich(
                "<b>Self-edges:</b> {} of {} credibly depend on their own value at the previous "
                "visit{}.",
                len(own),
                counted(int(n_own), "feature"),
                median if len(own) else "",
            )
        )
    return items


def _groups(rows: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    of_features, kind = rows["source_layer"].isin(LAYERS), rows["kind"]
    of_phenotype = rows["source_layer"] == PHENOTYPE
    return [
        ("From one visit to the next", rows[of_features & (kind == LAGGED)]),
        ("At the same visit", rows[of_features & (kind == SAME_SLICE)]),
        ("Between subjects' usual levels", rows[of_features & (kind == SUBJECT_LEVEL)]),
        ("From the phenotype", rows[of_phenotype]),
        ("From covariates", rows[~of_features & ~of_phenotype]),
    ]


def _summary(credible: pd.DataFrame, families: pd.DataFrame) -> Markup:
    count = len(credible)
    text = rich(
        "{} of {:,.0f} possible edges {} credible.",
        f"{'only ' * (count <= FEW)}{count}" if count else "none",
        families["n_candidates"].sum(),
        "are" if count > 1 else "is",
    )
    if count:
        clearest = credible.drop_duplicates("from").head(2)
        examples = Markup("; and ").join(_in_words(edge) for _, edge in clearest.iterrows())
        text += rich(" {} {}.", "For example," if count > 1 else "In it,", examples)
    effects = families["smallest_effect"].dropna()
    if count <= FEW and len(effects):
        sizes = dict.fromkeys(number(size, 2) for size in (effects.min(), effects.max()))
        text += (
            f" The smallest effect that this study would find reliably is {' to '.join(sizes)} "
            "standard deviations; weaker edges are often missed."
        )
    return text


def source_name(edge: pd.Series) -> str:
    if pd.isna(edge["reference"]):
        return edge["from"]
    return f"{edge['from']} “{edge['level']}” (against “{edge['reference']}”)"


def _in_words(edge: pd.Series) -> Markup:
    source = source_name(edge)
    if pd.isna(edge["reference"]):
        source = rich("more <i>{}</i>", source)
    return rich(
        "{} {} {} <i>{}</i> ({})",
        source,
        "precedes" if edge["lag"] else "goes with",
        "less" if edge["coefficient"] < 0 else "more",
        edge["to"],
        number(edge["coefficient"], 2),
    )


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


def methods(network: DynamicBayesianNetwork) -> list[str]:
    settings, visits = network.settings, network.visits
    layers = listed(f"{row.n_features:,.0f} {row.layer}" for row in network.layers.itertuples())
    variables = network.nodes.loc[~network.nodes["layer"].isin(LAYERS), "name"]
    scales = listed(
        f"{'centred log-ratios' if layer.logs.compositional else 'logs'} ({layer.name})"
        for layer in network.parameters.layers
    )
    score = "Bayesian" if settings.score == "bayesian" else settings.score.upper()
    is_cut = settings.dynamics == "within" and len(visits.subject_ids) < ENOUGH_CLUSTERS
    segments = ", or by segment of a long series," * bool(is_cut)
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
        f"Support is the share of {counted(settings.n_bootstraps, 'bootstrap sample')} of subjects "
        "in which an edge was learnt." * bool(settings.n_bootstraps),
        "Every candidate edge had a score test given the target's other parents, clustered by "
        f"subject{segments} and adjusted for the shared denominator of compositions.",
        "An edge was called credible if the search selected it and it passed a false discovery "
        f"rate of {percent(settings.fdr)} over all candidates of its kind {cite('fdr')}.",
    ]
