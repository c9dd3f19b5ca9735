"""Which features carry the prediction, over the groups' observed curves."""

import altair as alt
import pandas as pd

from q2_lgtm.reports.charts import colour_scale
from q2_lgtm.reports.page import Block, Details, Figure, Notes, Table, rich
from q2_lgtm.reports.taxa import feature_names, taxonomy_notes
from q2_lgtm.reports.wording import chance, listed, number, percent
from q2_lgtm.results.outcomes.findings import SIGNIFICANCE, Drivers, OutcomeFindings
from q2_lgtm.results.outcomes.model import LEAST_SUBJECTS, TOPICS
from q2_lgtm.study.errors import counted

_N_NAMED = 3


def named_features(drivers: Drivers, taxonomy: pd.Series | None) -> pd.DataFrame:
    """`Drivers.features`, with a `name` that no other has."""
    features = drivers.features
    is_topic = features["layer"] == TOPICS
    names = feature_names(features.loc[~is_topic, "feature"], taxonomy)
    leaders = drivers.topics.groupby("topic")["feature"].first()
    topics = {
        t: f"Topic {t.removeprefix('topic_')}: {names[f]} and others" for t, f in leaders.items()
    }
    name = features["feature"].map(topics).where(is_topic, features["feature"].map(names))
    shared = name.duplicated(keep=False)
    return features.assign(name=name.mask(shared, name + " (" + features["layer"] + ")"))


def driver_sentence(features: pd.DataFrame, findings: OutcomeFindings) -> str:
    clear = features[features["p_value"] <= SIGNIFICANCE]
    described = clear.dropna(subset="group").head(_N_NAMED)
    if described.empty:
        return rich(
            "<b>No leading feature stands out from chance on its own.</b> The prediction rests on "
            "many small differences, so their order below is uncertain."
        )
    phrases = [
        rich("<i>{}</i> ({}, {})", row["name"], _direction(row, findings), _when(row, findings))
        for _, row in described.iterrows()
    ]
    return rich(
        "<b>{} out from chance on {} own.</b> Of these, the model leans most on {}.",
        counted(len(clear), "feature") + (" stands" if len(clear) == 1 else " stand"),
        "its" if len(clear) == 1 else "their",
        listed(phrases),
    )


def driver_blocks(
    features: pd.DataFrame, drivers: Drivers, findings: OutcomeFindings, taxonomy: pd.Series | None
) -> list[Block]:
    curves = features[["layer", "feature", "name"]].merge(drivers.curves)
    leading = features[features["name"].isin(curves["name"])]
    is_topic = leading["layer"] == TOPICS
    taxa = features.loc[features["layer"] == "taxa"].set_index("feature")["name"]
    by_layer = features.groupby("layer", sort=False)["share"].sum().clip(lower=0)
    shares = listed(f"{layer} {percent(share)}" for layer, share in by_layer.items())
    blocks: list[Block] = [
        rich("Shares of the prediction: {}.", shares),
        "These features go with the outcome. They need not cause it, and they are not adjusted for "
        "covariates. Features that rise and fall together split the credit.",
        Notes(taxonomy_notes(taxa.index, taxonomy)),
        _table("features", leading[~is_topic], findings, features),
        _curves("feature-curves", curves[curves["layer"] != TOPICS], drivers, findings),
    ]
    if not is_topic.any():
        return blocks
    members = drivers.topics["feature"].map(taxa) + " " + drivers.topics["loading"].map(percent)
    topics = leading[is_topic]
    made_of = topics["feature"].map(members.groupby(drivers.topics["topic"]).agg(", ".join))
    main_taxa = pd.DataFrame({"Topic": topics["name"], "Main taxa": made_of})
    topic_blocks: list[Block] = [
        "A topic is a group of taxa that occur together. These are the model's own, and their "
        "numbers are not those of a topic report.",
        _table("topics", topics, findings),
        Table("topic-taxa", main_taxa, "Each taxon's share of its topic.", full=drivers.topics),
        _curves("topic-curves", curves[curves["layer"] == TOPICS], drivers, findings),
    ]
    return [*blocks, Details("Topics", topic_blocks)]


def _direction(row: pd.Series, findings: OutcomeFindings) -> str:
    link = "where" if findings.outcome.horizon is None else "before"
    side = "higher" if row["higher"] > 0 else "lower"
    return f"{side} {link} {findings.outcome.column} is {row['group']}"


def _when(row: pd.Series, findings: OutcomeFindings) -> str:
    if (row["start"], row["end"]) == findings.time_range:
        return "throughout"
    times = dict.fromkeys(number(row[end], 4) for end in ("start", "end"))
    return f"most clearly at {findings.columns.state} {' to '.join(times)}"


def _table(
    name: str, rows: pd.DataFrame, findings: OutcomeFindings, full: pd.DataFrame | None = None
) -> Table:
    described = rows.dropna(subset="group")
    shown = pd.DataFrame(
        {
            "Feature": rows["name"],
            "Share": rows["share"].round(3) + 0,
            "Adjusted p": rows["p_value"],
            "Direction": {at: _direction(row, findings) for at, row in described.iterrows()},
            "When": {at: _when(row, findings) for at, row in described.iterrows()},
        },
        index=rows.index,
    )
    caption = (
        "Each one's share of the prediction, in the model of all subjects. Its p-value is adjusted "
        "for every feature and time that was tried: above 0.05, its place may be chance. Direction "
        "and time are read from the curves below."
    )
    formats = {"Share": percent, "Adjusted p": chance}
    return Table(name, shown, caption, formats, rows if full is None else full)


def _curves(name: str, curves: pd.DataFrame, drivers: Drivers, findings: OutcomeFindings) -> Figure:
    outcome, is_share = findings.outcome, curves["layer"] != "metabolites"
    drawn = curves[["name", "group", "time", "n_subjects"]].assign(
        **{end: curves[end].mask(is_share, 100 * curves[end]) for end in ("mean", "lower", "upper")}
    )
    title = outcome.column if outcome.horizon is None else f"Later {outcome.column}"
    legend = alt.Legend(orient="top")
    base = alt.Chart().encode(
        x=alt.X("time:Q", title=findings.columns.state, scale=alt.Scale(zero=False)),
        color=alt.Color("group:N", title=title, scale=colour_scale(drivers.groups), legend=legend),
    )
    unit = "Abundance (%)" if is_share.all() else "Abundance (%) or intensity"
    bars = base.mark_rule(opacity=0.6).encode(y=alt.Y("lower:Q", title=unit), y2="upper:Q")
    lines = base.mark_line(point=True).encode(
        y="mean:Q", tooltip=["group:N", "time:Q", "mean:Q", "n_subjects:Q"]
    )
    order = list(drawn["name"].unique())
    in_order = alt.EncodingSortField("place", "min")
    drawn["place"] = drawn["name"].map(order.index)
    panels = alt.Facet("name:N", title=None, sort=in_order, header=alt.Header(labelLimit=290))
    chart = (
        alt.layer(bars, lines, data=drawn)
        .properties(width=250, height=130)
        .facet(panels, columns=3)
        .resolve_scale(y="independent")
    )
    caption = (
        "Observed, not modelled: the mean of subjects in each period, ± one standard error, drawn "
        "at the period's median time. Means are taken of square roots and squared again, so they "
        f"are below the plain mean. Points of fewer than {LEAST_SUBJECTS} subjects are left out."
    )
    return Figure(name, chart, caption, values=curves)
