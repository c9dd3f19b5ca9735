"""The report of groups' networks."""

from pathlib import Path

import altair as alt
import numpy as np
import pandas as pd

from q2_lgtm.reports.charts import FAINT, GREY, colour_scale
from q2_lgtm.reports.network.findings import ASSOCIATIONS
from q2_lgtm.reports.page import Choice, Figure, Findings, Notes, Section, Table, rich, write_page
from q2_lgtm.reports.taxa import feature_names, taxonomy_notes
from q2_lgtm.reports.wording import chance, listed, percent
from q2_lgtm.results.network.findings import NetworkComparison
from q2_lgtm.results.network.model import LAGGED, SAME_SLICE, SELF, YES
from q2_lgtm.study.errors import counted

_N_DRAWN = 25
_HEADINGS = {"edge": "Edge", "kind": "Kind", "group": "Group", "coefficient": "Coefficient"}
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
        Section("Data", [Notes(comparison.notes), sizes]),
    ]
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
            f"Group {fewest['group']} has the fewest transitions: {fewest['n_transitions']:,} in "
            f"the {fewest['layer']}, from {counted(fewest['n_subjects'], 'subject')}.",
        ]
    )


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
