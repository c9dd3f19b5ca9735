"""The report of how many subjects and visits a planned study needs."""

from pathlib import Path

import altair as alt
import pandas as pd
from markupsafe import Markup

from q2_lgtm.reports.charts import GREY, colour_scale
from q2_lgtm.reports.page import Block, Figure, Findings, Notes, Section, Table, rich, write_page
from q2_lgtm.reports.references import cite, methods_section
from q2_lgtm.reports.taxa import feature_names
from q2_lgtm.reports.wording import listed, number
from q2_lgtm.results.power import ENOUGH_POWER, StudyPower
from q2_lgtm.study.errors import counted

_DESIGNS = {
    "two-arms": "two equal arms, one treated after the first visit, compared in their change",
    "two-groups": "two equal groups that differ at every visit",
    "before-after": "one arm, treated after the first visit and compared with it",
}
_HEADINGS = {
    "effect": "Effect",
    "n_visits": "Visits",
    "n_subjects": "Subjects",
    "n_samples": "Samples",
    "feature": "Taxon",
    "power": "Power",
    "lower": "95% from",
    "upper": "95% to",
    "power_any": "Finds at least one",
}


def write_power(folder: Path, power: StudyPower) -> None:
    pilot, overall = power.pilot, power.overall
    clusters = f" in {pilot.n_clusters:,} clusters" * (pilot.n_clusters < pilot.n_subjects)
    size = f"{counted(pilot.n_subjects, 'subject')}{clusters}"
    opening: list[Block] = [
        rich(
            "The plan: {}. The effect is on {}. <b>Power</b> is the chance that a given one of "
            "them is found (q ≤ 0.05) among about {} tested.",
            _DESIGNS[power.settings.planned_design],
            _changed(power),
            f"{pilot.n_tested:,}",
        ),
        Findings([_finding(power, fold) for fold in overall["fold_change"].unique()]),
        "Intervals are those of the simulation. Another pilot would give other numbers, so leave "
        "a margin, and add subjects for drop-out.",
        Notes(power.notes),
    ]
    tables: list[Block] = [_table("power", overall.drop(columns="feature"), "Each planned study.")]
    if named := power.settings.features:
        rows = power.table.drop(index=overall.index).dropna(axis=1)
        rows["feature"] = rows["feature"].map(feature_names(named, None))
        tables.append(_table("power-by-taxon", rows, "Each named taxon's own power."))
    sections = [
        Section("Findings", opening),
        Section("Power by size", [_figure(overall), *tables]),
        methods_section(_methods(power, size)),
    ]
    write_page(folder, "Planning a study", f"From a pilot of {size}", sections)


def _effect(fold: float) -> str:
    if fold == 1:
        return "no change"
    return f"{number(fold)}-fold rise" if fold > 1 else f"{number(1 / fold)}-fold fall"


def _changed(power: StudyPower) -> str:
    if named := power.settings.features:
        return listed(feature_names(named, None))
    n_changed = power.settings.n_changed
    return f"{n_changed:,} typical {'taxon' if n_changed == 1 else 'taxa'}"


def _finding(power: StudyPower, fold: float) -> Markup:
    enough = power.smallest[power.smallest["fold_change"] == fold]
    tried = power.overall[power.overall["fold_change"] == fold]
    row = enough.iloc[0] if len(enough) else tried.loc[tried["power"][::-1].idxmax()]
    study = f"{row['n_subjects']:,.0f} subjects with {row['n_visits']:,.0f} visits each"
    chance = f"{row['power']:.0%} (95% interval {row['lower']:.0%} to {row['upper']:.0%})"
    effect = _effect(fold).capitalize()
    if enough.empty:
        template = "<b>{}:</b> no study tried reaches {}. The best, {}, has a power of {}."
        return rich(template, effect, f"{ENOUGH_POWER:.0%}", study, chance)
    template = "<b>{}:</b> the smallest study tried that reaches {} is <b>{}</b>: a power of {}."
    if row["lower"] < ENOUGH_POWER:
        template += " More simulations would tell whether it really does."
    return rich(template, effect, f"{ENOUGH_POWER:.0%}", study, chance)


def _figure(overall: pd.DataFrame) -> Figure:
    drawn = overall[["n_subjects", "power", "lower", "upper"]].assign(
        effect=overall["fold_change"].map(_effect), visits=overall["n_visits"].map("{:.0f}".format)
    )
    base = alt.Chart().encode(
        alt.X("n_subjects:Q", title="Subjects in all"),
        color=alt.Color("visits:N", title="Visits", scale=colour_scale(drawn["visits"].unique())),
    )

    def y(field: str) -> alt.Y:
        axis, scale = alt.Axis(format="%"), alt.Scale(domain=[0, 1])
        return alt.Y(f"{field}:Q", title="Power", axis=axis, scale=scale)

    chart = alt.layer(
        alt.Chart().mark_rule(color=GREY, strokeDash=[4, 3]).encode(y=alt.datum(ENOUGH_POWER)),
        base.mark_rule(opacity=0.6).encode(y("lower"), y2="upper:Q"),
        base.mark_line(point=True).encode(y("power")),
        data=drawn,
    ).properties(width=360, height=240)
    panels = alt.Facet("effect:N", title=None, sort=None)
    caption = f"Bars are 95% intervals of the simulation. The dashed line is {ENOUGH_POWER:.0%}."
    return Figure("power", chart.facet(panels, columns=2), caption)


def _table(name: str, rows: pd.DataFrame, caption: str) -> Table:
    shown = rows.assign(effect=rows["fold_change"].map(_effect))
    shown = shown[[column for column in _HEADINGS if column in shown]]
    shares = [_HEADINGS[each] for each in ("power", "lower", "upper", "power_any")]
    formats = dict.fromkeys(shares, "{:.0%}".format)
    return Table(name, shown.rename(columns=_HEADINGS), caption, formats)


def _methods(power: StudyPower, size: str) -> list[str]:
    settings, pilot = power.settings, power.pilot
    changed = Markup(_changed(power)).unescape()
    if not settings.features:
        changed += ", drawn from those found in at least half of the pilot's samples"
    return [
        f"Power was estimated with q2-lgtm from a pilot of {size}, whose first two visits lay a "
        f"median of {number(pilot.median_gap)} apart in '{pilot.time_column}'.",
        f"The planned design was {_DESIGNS[settings.planned_design]}.",
        f"For each size, {settings.n_simulations:,} studies were drawn from the pilot's first "
        f"visits by a smoothed bootstrap of whole subjects or clusters, and the fold change was "
        f"planted by binomial thinning of the reads of {changed}.",
        f"Features found in at least {100 * settings.min_prevalence:g}% of the samples were tested "
        "by the randomisation score test of score-features, at a false discovery rate of 5% "
        f"{cite('fdr')}.",
    ]
