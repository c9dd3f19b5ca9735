"""Why this number of topics: a page of its own, and a section of the topic report."""

from pathlib import Path

import altair as alt
import pandas as pd

from q2_lgtm.reports.charts import BLUE, GREY, RED
from q2_lgtm.reports.page import (
    Block,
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
from q2_lgtm.reports.topics.alignment import alignment_blocks
from q2_lgtm.reports.topics.layers import field, layer
from q2_lgtm.reports.wording import percent
from q2_lgtm.results.topics.selection import SMALL_GAIN, TopicSelection
from q2_lgtm.study.errors import counted

_MEASURES = {
    "explained": ("Held-out variation explained", "higher is better"),
    "diversity": ("Diversity", "higher is more distinct"),
    "split_distance": ("Distance between halves", "lower is more reproducible"),
    "seed_distance": ("Distance between seeds", "lower is more stable"),
}
_HEADINGS = {
    "n_topics": "Topics",
    "nll": "NLL",
    "held_out_nll": "Held-out NLL",
    "explained": _MEASURES["explained"][0],
    "gain": "Gain",
    **{column: title for column, (title, _) in _MEASURES.items()},
    "profile_likelihood": "Profile log-likelihood",
}


def write_selection(folder: Path, selection: TopicSelection) -> None:
    counts = selection.table["n_topics"]
    sections = [
        Section("Findings", [Findings(_findings(selection)), Notes(selection.notes)]),
        Section("Fit, diversity and stability", _curves(selection)),
        Section("How topics split", alignment_blocks(selection)),
        methods_section(selection_methods(selection)),
    ]
    subtitle = f"{counts.min()} to {counted(counts.max(), 'topic')} compared"
    write_page(folder, "The number of topics", subtitle, sections)


def selection_section(selection: TopicSelection, taxonomy: pd.Series | None = None) -> Section:
    blocks = alignment_blocks(selection, taxonomy)
    if selection.is_quick:
        blocks.append(
            "Apart from the recommended model, each was started from the last, which makes topics "
            "look more persistent than separate fits would. choose-topics fits each afresh."
        )
    splits = Details("How topics split as more are added", blocks)
    return Section("The number of topics", [*_findings(selection), *_curves(selection), splits])


def selection_methods(selection: TopicSelection) -> list[str]:
    counts = selection.table["n_topics"]
    reason = {
        "break": "after which the reconstruction levelled off",
        "small gains": "after which further topics explained on average less than "
        f"{SMALL_GAIN:.0%} more of the held-out variation each",
        "upper limit": "the most that were tried",
    }[selection.rule]
    fits = "Non-negative matrix factorisations" if selection.is_quick else f"Models {cite('lgtm')}"
    return [
        f"{fits} with {counts.min()} to {counts.max()} topics were fitted to each "
        f"half of the {selection.held_out} and scored by their reconstruction of the other half, "
        f"which recommended {selection.recommended}, {reason}.",
        f"Topics were aligned across models by optimal transport {cite('topic_alignment')}.",
    ]


def _reason(selection: TopicSelection) -> str:
    """The rule smooths the gains, so this says what the table itself shows."""
    if selection.rule == "upper limit":
        return (
            "This is the most that was tried, and more might gain much. Run choose-topics with a "
            "higher max_topics."
        )
    explained = selection.table.set_index("n_topics")["explained"].loc[selection.recommended :]
    gains = explained.diff().dropna()
    found = f"Further topics gain less than {SMALL_GAIN:.0%} each"
    if round(gains.max(), 3) >= SMALL_GAIN:  # as the table prints it
        found += f" on average, though the step to {gains.idxmax()} topics gains {gains.max():.1%}"
    if selection.rule == "break":
        return f"{found}. The curve breaks here, so the study has about this many distinct ones."
    return (
        f"{found}. There is no sharp break, so this is a useful resolution and not a true number "
        "of communities."
    )


def _findings(selection: TopicSelection) -> list[str]:
    chosen = selection.table.set_index("n_topics").loc[selection.recommended]
    items = [
        rich(
            "<b>Recommended: {}.</b> Beyond the mean profile, that explains {} of the variation "
            "in held-out {}. {}",
            counted(selection.recommended, "topic"),
            percent(max(chosen["explained"], 0)),
            selection.held_out,
            _reason(selection),
        )
    ]
    if selection.elbow not in (None, selection.recommended):
        items.append(
            rich(
                "The published profile-likelihood elbow is at {}. It moves with the range of "
                "counts that is tried.",
                selection.elbow,
            )
        )
    elif selection.elbow:
        items.append(rich("The published profile-likelihood elbow agrees."))
    return list(items)


def _curves(selection: TopicSelection) -> list[Block]:
    table = selection.table
    marks = pd.DataFrame(
        {"n_topics": [selection.recommended, selection.elbow], "mark": ["Recommended", "Elbow"]}
    ).dropna()
    counts = field(
        "n_topics:Q", title="Topics", scale={"nice": False, "zero": False}, axis={"tickMinStep": 1}
    )
    names = marks["mark"].tolist()
    by_mark = {
        "x": counts,
        "color": field("mark:N", title=None, scale={"domain": names, "range": [RED, GREY]}),
        "strokeDash": field("mark:N", title=None, scale={"domain": names}),
    }
    rules = layer({"type": "rule", "strokeWidth": 1.5}, by_mark, data=marks)
    line = {"type": "line", "color": BLUE, "point": {"size": 24, "color": BLUE}}
    shown = [column for column in _MEASURES if table[column].notna().any()]

    def panel(column: str) -> alt.LayerChart:
        encoding = {
            "x": counts,
            "y": field(f"{column}:Q", title=None, scale={"domain": [0, 1], "clamp": True}),
            "tooltip": [field("n_topics:Q", title="Topics"), field(f"{column}:Q")],
        }
        return alt.layer(
            rules,
            layer(line, encoding, data=table[["n_topics", column]].dropna()),
            width=840 // max(len(shown), 3) - 20,
            height=180,
            title={"text": _MEASURES[column][0], "subtitle": _MEASURES[column][1]},
        )

    caption = (
        f"Topics are fitted to each half of the {selection.held_out} and reconstruct the other. "
        "0 is the mean profile and 1 is exact. Diversity is the Jensen-Shannon divergence between "
        "the two most similar topics. A distance is the mean Jensen-Shannon distance between the "
        "matched topics of two fits."
    )
    if selection.is_quick:
        caption += (
            " These are quick factorisations, each started from the last. choose-topics trains "
            "every count in full."
        )
    shown_table = table.assign(gain=table["explained"].diff())
    frame = shown_table[list(_HEADINGS)].dropna(axis=1, how="all").rename(columns=_HEADINGS)
    formats = {_HEADINGS["explained"]: percent, "Gain": lambda gain: f"{gain:.1%}"}
    measures = Table("topic-counts", frame, "NLL is the loss of reconstruction.", formats, table)
    return [
        Figure("topic-count-curves", alt.hconcat(*map(panel, shown)), caption),
        Details("The measures of each count", [measures]),
    ]
