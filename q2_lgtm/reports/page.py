"""An offline page: sections of prose, figures and tables.

A plain string is always shown as text. Use `rich` for emphasis.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import msgspec
import pandas as pd
from markupsafe import Markup

from q2_lgtm import __version__
from q2_lgtm.reports.charts import THEME, ChartData
from q2_lgtm.reports.wording import aligned
from q2_lgtm.results.spreadsheet import to_tsv

if TYPE_CHECKING:
    import altair as alt

MOST_ROWS = 1000  # of a table on the page; its download has them all


@dataclass(frozen=True)
class Findings:
    """What a reader should take away, a few sentences an item."""

    items: Sequence[str]


@dataclass(frozen=True)
class Notes:
    """Cautions. Nothing is shown if there are none."""

    items: Sequence[str]


@dataclass(frozen=True)
class Quotation:
    """Paragraphs for pasting elsewhere, with a button that copies them."""

    paragraphs: Sequence[str]


@dataclass(frozen=True, eq=False)
class Figure:
    """A chart that downloads as `name`.svg.

    `choose` maps a column of the chart's data to the label of a menu. Only the rows with the chosen
    value are drawn, in every layer whose data has that column.
    """

    name: str
    chart: "alt.TopLevelMixin"
    caption: str
    choose: Mapping[str, str] = field(default_factory=dict)
    values: pd.DataFrame | None = None  # downloads as `name`.tsv


@dataclass(frozen=True, eq=False)
class Table:
    """Rows to search and sort, which download as `name`.tsv, or `full` in their place."""

    name: str
    frame: pd.DataFrame
    caption: str
    formats: Mapping[str, Callable[[Any], str]] = field(default_factory=dict)
    full: pd.DataFrame | None = None


@dataclass(frozen=True)
class Download:
    """A link to a file with this text."""

    filename: str
    text: str
    label: str


@dataclass(frozen=True)
class Choice:
    """A menu that shows one option's blocks at a time."""

    label: str
    options: Mapping[str, Sequence["Block"]]


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until the reader opens them."""

    summary: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Widget:
    """The template `name`.html and the script `name`.js of assets/, both given `data`.

    The script finds the data under the ID `key`-data, or without a key `name`-data. `files` gives
    the name and text of each further file, one at a time.
    """

    name: str
    data: Mapping[str, Any]
    key: str = ""  # tells apart widgets of one name in a page
    files: Callable[[], Iterable[tuple[str, str]]] = tuple


Block = str | Findings | Notes | Quotation | Figure | Table | Download | Choice | Details | Widget


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def rich(template: str, *values: object) -> Markup:
    """Our own markup around other people's text: `rich("<b>{}</b> differs", name)`."""
    return Markup(template).format(*values)


def data_script(name: str, data: object) -> tuple[str, str]:
    """A file for a Widget, which page.js's `load(name)` reads. NaN becomes null."""
    return f"{name}.js", f"document.currentScript.data = {msgspec.json.encode(data).decode()};"


def write_page(folder: Path, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    """Write index.html and the files that it links to."""
    site = _Site(folder)
    page = TEMPLATES.get_template("page.html").render(
        title=title, subtitle=subtitle, sections=sections, site=site
    )
    site.save("index.html", page)


class _Site:
    """What the template calls as it meets each block."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data = ChartData()
        self.scripts: set[str] = set()
        folder.mkdir(parents=True, exist_ok=True)

    def save(self, filename: str, text: str) -> str:
        (self.folder / filename).write_text(text, encoding="utf-8", newline="")
        return filename

    def asset(self, filename: str) -> str:
        return self.save(filename, (files(__package__) / "assets" / filename).read_text("utf-8"))

    def widget_script(self, widget: Widget) -> str | None:
        """Saves its files. The script is named only once, however many widgets share it."""
        for filename, text in widget.files():
            self.save(filename, text)
        if widget.name in self.scripts:
            return None
        self.scripts.add(widget.name)
        return self.asset(f"{widget.name}.js")

    def tsv(self, name: str, frame: pd.DataFrame) -> str:
        return self.save(f"{name}.tsv", to_tsv(frame))


def _shown_columns(table: Table) -> list[dict[str, Any]]:
    rows = table.frame.head(MOST_ROWS).reset_index(drop=table.frame.index.name is None)
    columns = []
    for name, values in rows.items():
        is_numeric = values.dtype.kind in "fiu"
        write = table.formats.get(name, aligned(values) if is_numeric else _unchanged)
        cells = ["" if pd.isna(value) else write(value) for value in values]
        # Numbers sort by their values, however they are written.
        ranks = values.rank(method="dense").fillna(0).astype(int).tolist() if is_numeric else None
        columns.append({"name": name, "is_numeric": is_numeric, "cells": cells, "ranks": ranks})
    return columns


def _unchanged(cell: Any) -> Any:
    return cell


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
TEMPLATES.globals.update(
    version=__version__,
    theme=THEME,
    most_rows=MOST_ROWS,
    shown_columns=_shown_columns,
    kind=lambda block: type(block).__name__,
)
