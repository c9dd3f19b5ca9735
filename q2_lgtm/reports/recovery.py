"""Response and recovery: sentences for a report's findings, and a section with the figures."""

from collections.abc import Sequence

import altair as alt
import numpy as np
import pandas as pd
from markupsafe import Markup

from q2_lgtm.reports.charts import BLUE, GREY, INK, RED
from q2_lgtm.reports.page import Block, Details, Figure, Findings, Section, Table, rich
from q2_lgtm.reports.taxa import feature_names
from q2_lgtm.reports.wording import chance, listed, number, percent, time_unit
from q2_lgtm.results.conventions import FALSE_DISCOVERY_RATE
from q2_lgtm.results.recovery import MARGIN, Interval, Outcome, Recovery, Response, Yardstick
from q2_lgtm.study.errors import counted

_MOST_LINES = 40  # of single subjects in a figure
_MOST_TAXA = 15  # rows of a table on the page


def recovery_findings(recovery: Recovery) -> list[Markup]:
    """An item for each episode or event."""
    return [_Wording(each, recovery.time_column).finding() for each in recovery.responses]


def recovery_section(recovery: Recovery, taxonomy: pd.Series | None = None) -> Section | None:
    """None if the study has no episode or event to show."""
    if not recovery.responses:
        return None
    blocks: list[Block] = [
        "How far each subject's community moved from its own samples before an episode, and "
        "whether it came back. Distances are Bray-Curtis: 0 is the same community, and 1 shares "
        "no taxon. Communities vary anyway, so what counts is the excess over the ordinary."
    ]
    for place, response in enumerate(recovery.responses, 1):
        wording = _Wording(response, recovery.time_column)
        blocks += [
            _figure(response, wording, f"recovery-{place}"),
            Findings([wording.details(), *wording.taxa(taxonomy)]),
            *_taxa_table(response, taxonomy, f"recovery-taxa-{place}"),
        ]
    return Section("Response and recovery", blocks)


def recovery_methods(recovery: Recovery) -> list[str]:
    """Sentences for `methods_section`."""
    text = (
        "The response to each episode was the mean Bray-Curtis dissimilarity from the subject's "
        "own samples before it, less the ordinary dissimilarity expected from them and from "
        "any unexposed subjects, with jackknife intervals over subjects or their clusters. The "
        "community was taken to have come back if the final excess was significantly below both "
        f"{MARGIN:.0%} of the ordinary dissimilarity and half of its peak (one-sided, at 5%)."
    )
    return [text] if recovery.responses else []


class _Wording:
    def __init__(self, response: Response, time_column: str) -> None:
        self._response, self._time_column = response, time_column
        self.is_shared = not np.isnan(response.onset)
        self.origin = response.onset if self.is_shared else 0.0
        self._unit = time_unit(time_column)
        self.axis = time_column if self.is_shared else f"{self._unit} since the start"
        level = f": {response.level}" * bool(response.level)
        self.title = (
            response.covariate + level + f" (episode {response.number})" * (response.number > 1)
        )

    def finding(self) -> Markup:
        response = self._response
        peak = response.curve.set_index("time").loc[response.peak_time]
        subjects = counted(response.n_subjects, "subject")
        is_small = peak["excess"] <= MARGIN * peak["ordinary"]
        if response.yardstick == Yardstick.NONE:
            text = (
                f"the community was furthest from baseline at {self._at(response.peak_time)} "
                f"(Bray-Curtis {peak['distance']:.2f}). Whether that is unusual can't "
                "be told without two samples before it, or unexposed subjects."
            )
        elif response.outcome == Outcome.NO_CHANGE and is_small:
            text = (
                f"no change beyond ordinary variation could be shown in "
                f"{subjects} by {self._at(response.tested_until)}."
            )
        else:
            # The peak is that of the excess, and the distance itself may be larger later on.
            is_largest = peak["distance"] == response.curve["distance"].max()
            text = (
                f"the community moved furthest from baseline at {self._at(response.peak_time)}"
                f"{'' if is_largest else ', allowing for ordinary variation'} "
                f"(Bray-Curtis {peak['distance']:.2f}, against {peak['ordinary']:.2f} ordinarily). "
                f"{self._outcome()}"
            )
            if n_taxa := (response.taxa["q_value"] <= FALSE_DISCOVERY_RATE).sum():
                taxa = "1 taxon was" if n_taxa == 1 else f"{n_taxa:,} taxa were"
                text += f" {taxa} still changed at the end."
        return rich("After <b>{}</b> {}, {}", response.covariate, self._start(), text)

    def details(self) -> str:
        response = self._response
        if response.yardstick == Yardstick.NONE:
            return "With one sample before it and nobody unexposed, no excess can be given."
        yardstick = response.yardstick.value
        if response.n_controls:
            yardstick = f"{response.n_controls:,} {yardstick}"
        text = (
            f"In {counted(response.n_subjects, 'subject')}, judged against {yardstick}, the "
            f"largest excess was {_with_interval(response.peak)}, at "
            f"{self._at(response.peak_time)}."
        )
        if response.outcome == Outcome.NO_CHANGE:
            return f"{text} The highest point of a curve is above zero by chance too."
        text += (
            f" From {self._at(response.final_from)} on it was {_with_interval(response.remaining)};"
            f" below {response.limit:.2f} counts as back."
        )
        first, earliest, latest = vars(response.return_time).values()
        if not np.isnan(first):
            end = "beyond the last sample" if np.isnan(latest) else self._time(latest)
            text += f" It fell that low at {self._at(first)}"
            if not np.isnan(earliest):
                text += f" (95% interval {self._time(earliest)} to {end})"
            text += ", but rose again." if response.remaining.value > response.limit else "."
        if not response.n_controls:
            text += " Nobody was unexposed, so whatever else happened at that time counts too."
        return text

    def taxa(self, taxonomy: pd.Series | None) -> list[Markup]:
        if self._response.outcome == Outcome.NO_CHANGE or self._response.taxa.empty:
            return []
        taxa = _in_order(self._response.taxa)
        found = taxa[taxa["q_value"] <= FALSE_DISCOVERY_RATE]
        if found.empty:
            return [Markup("No single taxon could be shown to have stayed changed.")]
        names, parts = feature_names(taxa["feature"].head(len(found)), taxonomy), []
        for side, rows in (
            ("lower", found.query("end < before")),
            ("higher", found.query("end > before")),
        ):
            if len(rows):
                first = listed(
                    rich(
                        "<i>{}</i> ({} to {})",
                        names[row.feature],
                        percent(row.before),
                        percent(row.end),
                    )
                    for row in rows.head(3).itertuples()
                )
                parts.append(
                    rich(
                        "{} still {}{} {}",
                        len(rows),
                        side,
                        ", led by" if len(rows) > 3 else ":",
                        first,
                    )
                )
        return [rich("Taxa that had not come back (q ≤ 0.05): {}.", Markup("; ").join(parts))]

    def _outcome(self) -> str:
        response = self._response
        last = response.curve.iloc[-1]
        visit = "visit, at" if self.is_shared else "visits, around"
        end = f"the last {visit} {self._at(last['time'])}"
        if response.outcome == Outcome.NO_CHANGE:
            return f"In {counted(response.n_subjects, 'subject')}, that could be chance."
        if response.outcome == Outcome.BACK:
            return (
                f"It came back within ordinary variation by {self._at(response.return_time.value)}."
            )
        distances = f"{last['distance']:.2f} against {last['ordinary']:.2f}"
        if response.outcome == Outcome.NOT_BACK:
            return f"It had not come back by {end} ({distances})."
        if response.remaining.value <= response.limit and not np.isnan(response.return_time.value):
            return (
                f"On average it was back near baseline by {self._at(response.return_time.value)}, "
                f"but {counted(response.n_subjects, 'subject')} can't show a full recovery."
            )
        return f"Whether it had come back by {end} ({distances}) is undecided."

    def _start(self) -> str:
        response = self._response
        start = f"became “{response.level}”" if response.level else "began"
        start += f" again (episode {response.number})" * (response.number > 1)
        return f"{start} at {self._at(0)}" if self.is_shared else start

    def _at(self, time: float) -> str:
        if self.is_shared:
            return f"{self._time_column} {self._time(time)}"
        unit = self._unit.replace("s", "", 1) if time == 1 else self._unit
        return f"{self._time(time)} {unit} after the start" if time else "the start"

    def _time(self, time: float) -> str:
        return number(time + self.origin, 4 if self.is_shared else 3)


def _with_interval(interval: Interval) -> str:
    value, lower, upper = (f"{x:.2f}".replace("-", "−") for x in vars(interval).values())
    return value if np.isnan(interval.lower) else f"{value} (95% interval {lower} to {upper})"


def _figure(response: Response, wording: _Wording, name: str) -> Figure:
    curve = response.curve.assign(time=response.curve["time"] + wording.origin)
    drawn = curve[["time", "distance", "ordinary"]].assign(
        low=(curve["ordinary"] + curve["lower"]).clip(0, 1),
        high=(curve["ordinary"] + curve["upper"]).clip(0, 1),
        limit=(curve["ordinary"] + response.limit).clip(0, 1),
    )
    x = alt.X("time:Q", title=wording.axis, scale=alt.Scale(zero=False, nice=False, padding=10))

    def y(field: str) -> alt.Y:
        title = "Distance from own baseline (Bray-Curtis)"
        return alt.Y(f"{field}:Q", title=title, scale=alt.Scale(domain=[0, 1]))

    base, layers = alt.Chart(drawn).encode(x), _phase_marks(response, wording.origin, x)
    caption = "Blue: the mean distance from baseline"
    if response.yardstick != Yardstick.NONE:
        layers += [
            base.mark_area(color=BLUE, opacity=0.15).encode(y("low"), y2="high:Q"),
            base.mark_line(color=INK, strokeDash=[5, 3], strokeWidth=1).encode(y("ordinary")),
        ]
        caption += ", with the 95% band of its excess. Dashed: the ordinary distance"
    if response.outcome != Outcome.NO_CHANGE and response.yardstick != Yardstick.NONE:
        limit = base.mark_line(color=INK, strokeDash=[1, 3], strokeWidth=1).encode(y("limit"))
        layers.append(limit)
        caption += ". Dotted: below this it is back"
    if response.n_subjects <= _MOST_LINES:
        samples = response.samples.assign(time=response.samples["time"] + wording.origin)
        lines = alt.Chart(samples).mark_line(color=GREY, opacity=0.45, strokeWidth=0.8)
        layers.append(lines.encode(x, y("distance"), detail="course:N"))
        caption += ". Grey: each subject"
    layers.append(base.mark_line(color=BLUE, point=True).encode(y("distance")))
    chart = alt.layer(*layers).properties(width=640, height=260, title=wording.title)
    return Figure(name, chart, f"{caption}. Orange marks the episode.", values=curve)


def _phase_marks(response: Response, origin: float, x: alt.X) -> list[alt.Chart]:
    """The episode as a shaded span, and each level's name where it starts."""
    phases = response.phases.assign(
        time=response.phases["start"] + origin, end=response.phases["end"] + origin
    )[["level", "time", "end"]]
    first, every = alt.Chart(phases.head(1)).encode(x), alt.Chart(phases).encode(x)
    names = every.mark_text(align="left", baseline="bottom", dx=2, dy=-2, limit=110)
    return [
        first.mark_rect(color=RED, opacity=0.1).encode(x2="end:Q"),
        every.mark_rule(color=GREY, opacity=0.5),
        first.mark_rule(color=RED),
        names.encode(y=alt.value(0), text="level:N"),
    ]


def _in_order(taxa: pd.DataFrame) -> pd.DataFrame:
    """The significant ones first, and then by how much of the community they stand for."""
    order = np.lexsort(
        (-(taxa["end"] - taxa["before"]).abs(), ~(taxa["q_value"] <= FALSE_DISCOVERY_RATE))
    )
    return taxa.iloc[order]


def _taxa_table(response: Response, taxonomy: pd.Series | None, name: str) -> Sequence[Block]:
    if response.taxa.empty:
        return []
    shares = {"before": "Share before", "peak": "At the peak", "end": "At the end"}
    headings = shares | {
        "log2_fold_change": "log2 fold change",
        "lower": "95% from",
        "upper": "95% to",
        "q_value": "q",
    }
    taxa = _in_order(response.taxa)
    full = taxa[list(headings)].rename(columns=headings)
    full.insert(0, "Taxon", feature_names(taxa["feature"], taxonomy).to_numpy())
    table = Table(
        name,
        full.head(_MOST_TAXA),
        "Taxa that were on the same side of baseline at the peak and at the end: the significant "
        "ones first, and then by the difference in share. The fold change is of the end against "
        "baseline, relative to the other taxa, less any change in unexposed subjects. Where one "
        "side has only zeros, it has no interval and says only “large”.",
        dict.fromkeys(shares.values(), percent) | {"q": chance},
        full.assign(feature=taxa["feature"]),
    )
    return [Details("The taxa that were furthest from coming back", [table])]
