import re
from importlib.resources import files

import altair as alt
import numpy as np
import pandas as pd
import pytest

from q2_lgtm.reports.charts import ChartData, colour_scale, palette
from q2_lgtm.reports.page import Choice, Figure, Findings, Section, Table, rich, write_page
from q2_lgtm.reports.references import cite, methods_section
from q2_lgtm.reports.wording import aligned, listed, number, percent
from tests.browser import HOSTILE, svg_texts


def bars(names, title="Taxon"):
    frame = pd.DataFrame({"name": names, "value": np.arange(len(names)) + 1.0, "kind": names})
    return (
        alt.Chart(frame)
        .mark_bar()
        .encode(
            x=alt.X("value:Q", title=title),
            y=alt.Y("name:N", sort=names, axis=alt.Axis(labelLimit=0)),
            color=alt.Color("name:N", scale=colour_scale(names), title=title),
            tooltip=["name:N"],
        )
    )


def test_users_text_stays_text(tmp_path, open_report):
    names = [HOSTILE, "constructor", "__proto__", "toString", "null"]
    blocks = [
        HOSTILE,
        Findings([rich("<b>{}</b> leads", listed([HOSTILE, "b"]))]),
        Figure("bars", bars(names, HOSTILE), HOSTILE),
        Table("rows", pd.DataFrame({HOSTILE: names}), "Names."),
    ]
    write_page(tmp_path, HOSTILE, HOSTILE, [Section(HOSTILE, blocks)])
    report = open_report(tmp_path)
    assert report.text(".findings") == f"{HOSTILE} and b leads"
    assert report.text("tbody tr:first-child") == HOSTILE
    assert set(names) <= set(svg_texts(report.download("#figure-bars")))
    assert report.download("#table-rows").startswith("\"'=<img")
    report.page.locator(".mark-rect path").first.hover()
    assert HOSTILE in report.text("#vg-tooltip-element")
    assert report.page.locator("img").count() == 0


def test_menus_choose_rows_and_blocks(tmp_path, open_report):
    menu = Figure("menu", bars(["a", HOSTILE]), "One bar.", choose={"kind": "Kind"})
    choice = Choice("Part", {"first": [menu], "second": [Figure("other", bars(["z"]), "Hidden.")]})
    write_page(tmp_path, "Title", "", [Section("Menus", [choice])])
    report = open_report(tmp_path)
    assert report.page.locator(".mark-rect path").count() == 1
    assert HOSTILE not in svg_texts(report.download("#figure-menu"))
    report.choose("Kind", HOSTILE)
    assert HOSTILE in svg_texts(report.download("#figure-menu"))
    report.choose("Part", "second")
    assert "z" in report.text("#figure-other")
    assert "One bar" not in report.text()


def test_menus_agree_with_their_figures_after_back(tmp_path, open_report):
    menu = Figure("menu", bars(["one", "two"]), "One bar.", choose={"kind": "Kind"})
    choice = Choice("Part", {"first": ["The first."], "second": ["The second."]})
    write_page(tmp_path, "Title", "", [Section("Menus", [menu, choice])])
    (tmp_path / "away.html").write_text("Away")
    report = open_report(tmp_path).choose("Kind", "two").choose("Part", "second")
    report.page.goto((tmp_path / "away.html").as_uri())
    report.page.go_back()
    kind, part = (menu.input_value() for menu in report.drawn().page.locator("select").all())
    assert kind in svg_texts(report.download("#figure-menu"))
    assert f"The {part}." in report.text()


def test_tables_are_searched_and_sorted_by_value(tmp_path, open_report):
    names = ["Escherichia coli", "Blank", *(f"Taxon {n}" for n in range(10))]
    frame = pd.DataFrame({"name": names, "size": [-1200, np.nan, *10.0 ** np.arange(5, -5, -1)]})
    write_page(tmp_path, "Title", "", [Section("Rows", [Table("rows", frame, "Rows.")])])
    page = open_report(tmp_path).page
    shown = page.locator("td:first-child").all_inner_texts
    page.locator("th", has_text="size").click()
    assert shown() == frame.sort_values("size")["name"].tolist()
    page.locator("th", has_text="size").press("Enter")
    assert shown() == frame.sort_values("size", ascending=False)["name"].tolist()
    page.locator("input").fill("E. coli")
    assert shown() == ["Escherichia coli"]
    page.locator("input").fill("zzz")
    assert page.locator("[role=status]").inner_text() == "No row has “zzz”."


def test_long_tables_download_whole(tmp_path):
    frame = pd.DataFrame({"value": np.arange(1500)})
    write_page(tmp_path, "Title", "", [Section("Rows", [Table("rows", frame, "Rows.")])])
    assert "first 1,000 of 1,500 rows" in (tmp_path / "index.html").read_text("utf-8")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "rows.tsv", sep="\t"), frame)


def test_chart_data_keep_small_values_and_small_differences():
    frame = pd.DataFrame({"p": [1.23456e-9, 0.5, 0.0], "date": 1.7e9 + np.array([0, 0.5, 2])})
    data = ChartData()
    for _ in range(2):
        data.specify(alt.Chart(frame).mark_point())
    small, dates = (column["values"] for column in data.columns)
    assert small == pytest.approx(frame["p"].tolist(), rel=1e-3, abs=0)
    assert dates == frame["date"].tolist()


@pytest.mark.parametrize("n_levels", [1, 9, 10, 21, 200])
def test_every_level_has_its_own_colour(n_levels):
    assert len(set(palette(n_levels))) == n_levels


def test_every_reference_has_an_author_and_a_year():
    bibliography = (files("q2_lgtm") / "citations.bib").read_text("utf-8")
    keys = re.findall(r"^@\w+{(\w+),", bibliography, re.M)
    _, *references = methods_section(list(map(cite, keys))).blocks[1].paragraphs
    assert len(references) == len(keys) > 0
    for reference in references:
        assert re.match(r"\[\d+] \w.*\. \w.*\. .*, (19|20)\d\d(\. |$)", reference)


def test_numbers_read_plainly():
    assert list(map(number, [1529, 999.7, -0.12345, 2e-7])) == [
        "1,529",
        "1,000",
        "−0.123",
        "2.0e−07",
    ]
    assert list(map(percent, [0, 0.0001, 0.034, 0.5])) == ["0%", "<0.1%", "3.4%", "50%"]
    column = [2, 2.24, -10.5, 1e-6]
    assert list(map(aligned(column), column)) == ["2.00", "2.24", "−10.50", "1.0e−06"]
    assert aligned([1529.0, np.nan])(1529) == "1,529"
    assert listed("abcd", most=2) == "a, b and 2 more"
