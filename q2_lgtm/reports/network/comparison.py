"""The report of groups' networks."""

from pathlib import Path

import altair as alt
import numpy as np
import pandas as pd

from q2_lgtm import __version__
from q2_lgtm.reports.charts import FAINT, GREY, colour_scale
from q2_lgtm.reports.network.findings import ASSOCIATIONS
from q2_lgtm.reports.page import (
    Block,
    Choice,
    Details,
    Figure,
    Findings,
    Notes,
    Section,
    Table,
    rich,
    write_page,
)
from q2_lgtm.reports.references import cite, methods_section
from q2_lgtm.reports.taxa import feature_names, taxonomy_notes
from q2_lgtm.reports.wording import chance, listed, number, percent
from q2_lgtm.results.network.findings import RANKING_METHODS, NetworkComparison
from q2_lgtm.results.network.model import LAGGED, SAME_SLICE, SELF, YES
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.study.errors import counted

_N_DRAWN = 25
_HEADINGS = {"edge": "Edge", "kind": "Kind", "group": "Group", "coefficient": "Coefficient"}
_KIND_HEADINGS = {
    "source_layer": "From",
    "target_layer": "To",
    "kind": "Kind",
    "n_tested": "Tested",
    "n_differing": "Differ",
    "smallest_difference": "Smallest difference",
}
_NO_DIFFERENCE = (
    "An edge that is credible in one group and not in another is no difference by that alone: "
    "the groups differ in size and in luck. Only the test of the difference says so."
)


def write_comparison(
    folder: Path, comparison: NetworkComparison, taxonomy: pd.Series | None
) -> None:
    table = comparison.table.assign(edge=_edge_names(comparison.table, taxonomy))
    table = table.sort_values(["q_value", "p_value", "edge"], kind="stable")
    groups = comparison.groups["group"].unique().tolist()
    tested = _HEADINGS | {"difference": "Difference", "p_value": "p", "q_value": "q"}
    differences = Table(
        "differences",
        table[list(tested)].rename(columns=tested),
        f"Differences are from {groups[0]}. p and q are for one coefficient in all groups. Edges "
        "that a single group's search found are counted among all possible edges.",
        formats={"p": chance, "q": chance},
        full=table,
    )
    sizes = Table(
        "groups",
        comparison.groups.set_axis(
            ["Group", "Layer", "Subjects", "Transitions", "Typical gap"], axis=1
        ),
        "The usable transitions of each group. A small group shows only large differences.",
    )
    networks = {group: [_network(table, group, at)] for at, group in enumerate(groups, 1)}
    features = [*table["target"], *table["source"]]
    cautions = [_NO_DIFFERENCE, ASSOCIATIONS, *taxonomy_notes(features, taxonomy)]
    sections = [
        Section("Findings", [_findings(comparison, table), Notes(cautions)]),
        Section("Differences", [_coefficients(table, groups), differences]),
        Section("Each group's network", [Choice("Group", networks)]),
        Section("Data", [Notes(comparison.notes), sizes, *_scope(comparison, taxonomy)]),
    ]
    if comparison.settings is not None:
        sections.append(methods_section(_methods(comparison, comparison.settings)))
    subtitle = f"{counted(len(groups), 'group')} of {comparison.group_column}"
    write_page(folder, "Networks compared", subtitle, sections)


def _edge_names(table: pd.DataFrame, taxonomy: pd.Series | None) -> pd.Series:
    names = feature_names([*table["source"], *table["target"]], taxonomy)
    ends = {end: table[end].map(names) for end in ("source", "target")}
    nodes = pd.concat(
        table[[end, f"{end}_layer"]].set_axis(["id", "layer"], axis=1) for end in ends
    )
    if nodes.drop_duplicates()["id"].duplicated().any():  # layers share feature IDs
        ends = {end: name + " [" + table[f"{end}_layer"] + "]" for end, name in ends.items()}
    is_undirected = (table["kind"] == SAME_SLICE) & (table["source_layer"] == table["target_layer"])
    arrows = np.select([table["kind"] == LAGGED, is_undirected], [" (before) → ", " – "], " → ")
    joined = ends["source"] + arrows + ends["target"]
    return joined.where(table["kind"] != SELF, ends["source"] + " → itself")


def _findings(comparison: NetworkComparison, table: pd.DataFrame) -> Findings:
    rows = table[table["differs"] == YES]
    strongest = rows.loc[rows["coefficient"].abs().groupby(rows["edge"], sort=False).idxmax()]
    differing = (strongest["edge"] + " (strongest in " + strongest["group"] + ")").tolist()
    tested, rate = f"{table['edge'].nunique():,}", percent(comparison.fdr)
    first = rich(
        "<b>No edge differs</b> between the groups, of {} tested, at a false discovery rate of {}.",
        *(tested, rate),
    )
    if len(differing):
        first = rich(
            "<b>{} of {} edges {}</b> between the groups, at a false discovery rate of {}: {}.",
            *(len(differing), tested, "differs" if len(differing) == 1 else "differ", rate),
            listed(differing, 5),
        )
    fewest = comparison.groups.loc[comparison.groups["n_transitions"].idxmin()]
    return Findings(
        [
            first,
            *_limits(comparison),
            f"Group {fewest['group']} has the fewest transitions: {fewest['n_transitions']:,} in "
            f"the {fewest['layer']}, from {counted(fewest['n_subjects'], 'subject')}.",
        ]
    )


def _limits(comparison: NetworkComparison) -> list[str]:
    """What was compared, and how large a difference could have been missed."""
    if (settings := comparison.settings) is None:
        return [f"The networks have {_features(comparison)}."]
    used = f"The networks have {_features(comparison)}, chosen by {_selection(settings)}."
    if settings.phenotype_column is None:
        used += (
            " A network that was fitted with a phenotype has other features: to compare its "
            "edges, give the same phenotype column here."
        )
    links = "The whole study has no credible link between these features."
    if comparison.n_links:
        links = (
            f"The whole study has {counted(comparison.n_links, 'credible link')} between these "
            f"features, and the test covered {comparison.n_links_tested:,}."
        )
    if comparison.n_links_tested < comparison.n_links:
        links += " For the others, a group has too few samples of both layers."
    sizes = comparison.kinds["smallest_difference"]
    power = (
        "The groups are too small for differences to be tested: that none is found says nothing."
    )
    if sizes.notna().any():
        span = " to ".join(dict.fromkeys(number(size, 2) for size in (sizes.min(), sizes.max())))
        power = (
            f"A coefficient would have to differ by about {span} standard deviations to be found "
            "reliably; smaller differences are often missed."
        )
        power += " Some kinds of edge can't be tested at all." * bool(sizes.isna().any())
    return [used, links, power]


def _features(comparison: NetworkComparison) -> str:
    sizes = comparison.features["layer"].value_counts(sort=False)
    return listed(f"{size:,} {layer}" for layer, size in sizes.items()).unescape()


def _selection(settings: NetworkSettings) -> str:
    method = settings.selection_method
    is_ranked = method in RANKING_METHODS
    return f"{method} ranking against {settings.phenotype_column}" if is_ranked else method


def _scope(comparison: NetworkComparison, taxonomy: pd.Series | None) -> list[Block]:
    features = comparison.features
    names = features["name"].map(feature_names(features["name"], taxonomy))
    shown = pd.DataFrame({"Layer": features["layer"], "Feature": names})
    used = Table("features", shown, "Every group's network has these.", full=features)
    blocks: list[Block] = [Details("The features used", [used])]
    if len(kinds := comparison.kinds):
        caption = (
            "The smallest difference is what a typical edge of the whole study needs, between the "
            "two least precise groups, for an 80% chance of being found. Where it is blank, "
            "differences can't be tested."
        )
        shown = kinds[list(_KIND_HEADINGS)].rename(columns=_KIND_HEADINGS)
        blocks.insert(0, Table("kinds", shown, caption, full=kinds))
    return blocks


def _methods(comparison: NetworkComparison, settings: NetworkSettings) -> list[str]:
    sizes = comparison.groups.groupby("group", sort=False)["n_subjects"].max()
    groups = ", ".join(f"{name}: {counted(int(n), 'subject')}" for name, n in sizes.items())
    score = "Bayesian" if settings.score == "bayesian" else settings.score.upper()
    return [
        f"Dynamic Bayesian networks {cite('dbn')} were compared between the groups of "
        f"{comparison.group_column} ({groups}) with the QIIME 2 plugin q2-lgtm {__version__}.",
        f"All had the same {_features(comparison)}, chosen by {_selection(settings)} among the "
        f"features found in {percent(settings.min_prevalence)} of samples or more, as standardised "
        "centred log-ratios, or logs for metabolites.",
        "Each group's own trend over time and each subject's mean were removed, and coefficients "
        f"were corrected for the bias of short series {cite('nickell')}."
        if settings.dynamics == "within"
        else "Transitions were pooled over the subjects of a group.",
        f"A network was learnt for each group, and one for all, by {settings.search} search on the "
        f"{score} score, with at most {counted(settings.max_parents, 'parent')} a node (random "
        f"seed {settings.random_seed}).",
        "Each of their edges between features had a score test of one coefficient in all groups, "
        f"clustered by {comparison.cluster_column or 'subject'}.",
        f"The false discovery rate of {percent(comparison.fdr)} {cite('fdr')} was shared equally "
        "between the edges of all subjects together and those that only a group's search took, "
        "which were counted among all possible edges.",
    ]


def _coefficients(table: pd.DataFrame, groups: list[str]) -> Figure:
    order = table["edge"].unique()[:_N_DRAWN].tolist()
    drawn = table.loc[
        table["edge"].isin(order), ["edge", "group", "coefficient", "q_value", "differs"]
    ]
    y = alt.Y("edge:N", title=None, scale={"domain": order}, axis={"labelLimit": 520})
    base = alt.Chart(drawn).encode(y=y)
    spans = base.mark_rule(color=FAINT, size=3).encode(
        x="min(coefficient):Q", x2="max(coefficient):Q"
    )
    points = base.mark_circle(size=80).encode(
        x=alt.X("coefficient:Q", title="Coefficient"),
        color=alt.Color("group:N", title=None, scale=colour_scale(groups)),
        opacity=alt.condition("datum.differs == 'yes'", alt.value(1), alt.value(0.45)),
        tooltip=["edge:N", "group:N", "coefficient:Q", "q_value:Q"],
    )
    zero = alt.Chart(pd.DataFrame({"x": [0.0]})).mark_rule(color=GREY).encode(x="x:Q")
    return Figure(
        "coefficients",
        alt.layer(spans, zero, points).properties(width=360, height=alt.Step(20)),
        "The edges with the most evidence of a difference. Pale ones don't pass the false "
        "discovery rate, and look further apart than they are, having been picked for it.",
        values=drawn,
    )


def _network(table: pd.DataFrame, group: str, position: int) -> Table:
    own = table[(table["group"] == group) & (table["selected"] == YES)]
    own = own.iloc[
        np.lexsort((-own["coefficient"].abs(), own["kind"] == SELF, own["credible"] != YES))
    ]
    headings = _HEADINGS | {"support": "Support", "credible": "Credible"}
    shown = own[list(headings)].drop(columns="group").dropna(axis=1, how="all")
    caption = "The edges that this group's own search took, the credible ones first."
    return Table(
        f"network-{position}", shown.rename(columns=headings), caption, {"Support": percent}, own
    )
