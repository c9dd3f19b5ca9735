"""What went into a model, and whether its training converged."""

import altair as alt
import pandas as pd

from q2_lgtm.reports.dots import evenly
from q2_lgtm.reports.page import Figure, Section, Table, rich
from q2_lgtm.reports.wording import listed, number
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.study import Visits

NOT_CONVERGED = rich(
    "<b>Training did not converge:</b> the loss was still falling when it stopped. Fit again with "
    "a larger n_steps before you rely on these results."
)
_CONVERGED = rich("<b>Training converged:</b> the loss had levelled off when it stopped.")
_TERMS = {
    "reconstruction": "Reconstruction: topics against samples",
    "alignment": "Alignment: covariates against topics",
    "prior": "Penalties on curves and topics",
}


def left_out(model: TopicModel) -> list[str]:
    return [note for note in model.notes if note.startswith("Left out")]


def fit_section(model: TopicModel) -> Section:
    omissions = left_out(model) or ["No sample or feature was left out."]
    columns = Table(
        "study-columns",
        _columns(model.study.visits),
        "The metadata as the model read them. A sample with a blank covariate is kept.",
    )
    verdict = _CONVERGED if model.training.converged else NOT_CONVERGED
    return Section("Data and fit", [*omissions, columns, verdict, _losses(model.training.losses)])


def _columns(visits: Visits) -> pd.DataFrame:
    columns, rows = visits.columns, []
    roles = {columns.state: "time", **dict.fromkeys(columns.events, "event time")}
    for name in (columns.state, *columns.covariates, *columns.events):
        values = visits.frame[name]
        if visits.is_categorical(name):
            subjects = pd.Series(visits.subjects, values.index).groupby(values, observed=True)
            sizes = (f"{level} ({count:,})" for level, count in subjects.nunique().items())
            kind, held = "groups", listed(sizes).unescape()
        else:
            kind, held = "number", f"{number(values.min())} to {number(values.max())}"
        rows.append(
            {
                "Column": name,
                "Read as": roles.get(name, kind),
                "Within a subject": "constant" if visits.is_subject_constant(name) else "varies",
                "Range, or levels (subjects)": held,
                "Blank samples": values.isna().sum(),
            }
        )
    return pd.DataFrame(rows)


def _losses(losses: pd.DataFrame) -> Figure:
    rows = losses.reset_index().iloc[evenly(len(losses), 500)].rename(columns=_TERMS)
    rows = rows.melt("step", list(_TERMS.values()), var_name="term", value_name="loss")
    header = alt.Header(title=None, labelAnchor="start")
    chart = (
        alt.Chart(rows, width=280, height=130)
        .mark_line(strokeWidth=1.5)
        .encode(
            x=alt.X("step:Q", title="Step", scale={"nice": False}),
            y=alt.Y("loss:Q", title=None, scale={"zero": False}),
            column=alt.Column("term:N", sort=list(_TERMS.values()), header=header),
        )
        .resolve_scale(y="independent")
    )
    caption = "The three terms of the loss, whose sum training lowers. They should end flat."
    return Figure("training", chart, caption, values=losses)
