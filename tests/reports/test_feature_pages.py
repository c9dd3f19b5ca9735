from io import StringIO

import numpy as np
import pandas as pd
import pytest

from q2_lgtm.reports.features.section import effects_section
from q2_lgtm.reports.features.summary import write_effects
from q2_lgtm.reports.page import write_page
from tests.browser import HOSTILE, svg_texts
from tests.reports.made_up_features import proportions, scored, trial

FRAME = trial()
FOLD = np.where(FRAME["arm"] == "treated", 8, 1)
VALUES = proportions(FRAME, {"s__Escherichia_coli": FOLD}, n_taxa=120)


@pytest.fixture(scope="module")
def view():
    lineages = [f"f__Family; g__Genus{n // 4}; {name}" for n, name in enumerate(VALUES)]
    return scored(FRAME, VALUES, ["arm", "sex"], pd.Series(lineages, VALUES.columns))


@pytest.fixture(scope="module")
def folder(view, tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    write_effects(folder, view)
    return folder


def test_any_taxon_can_be_found_and_drawn(folder, open_report):
    report, curves = open_report(folder), "#figure-features-curves"
    assert "Escherichia coli" in svg_texts(report.download("#figure-features-sizes"))
    finder = report.page.locator(f"{curves} input")
    finder.fill("other 118")
    assert {"Other 118", "control", "treated"} <= set(svg_texts(report.download(curves)))
    dots = report.page.locator(f"{curves} .mark-symbol.role-mark").first.locator("path")
    assert dots.count() == len(FRAME)
    finder.fill("zzz")
    assert "No tested taxon has “zzz”" in report.text(curves)
    report.page.locator("#figure-features-sizes .mark-rect path").first.click(
        position={"x": 10, "y": 8}
    )
    assert "Escherichia coli" in report.text(f"{curves} .chart")

    report.choose("Rank", "genera")
    assert "Genus0 was" in report.text(".effects .findings")
    report.choose("Comparison", "sex, male against female")
    assert "None of these passed its test" in report.text("#figure-features-sizes")
    assert "female" in report.text(f"{curves} .chart")


def test_all_results_can_be_searched_and_sorted(folder, open_report):
    report = open_report(folder)
    table = report.page.locator("#table-features")
    assert table.locator("tbody tr").count() == 120
    for _ in range(2):
        table.locator("th", has_text="log2 fold change").click()
    assert table.locator("tbody tr").first.inner_text().startswith("Escherichia coli")
    table.locator("input[type=checkbox]").check()
    report.drawn()
    table.locator("input[type=search]").fill("E. coli")
    assert table.locator("tbody tr").count() == 3  # arm, sex and time
    assert table.locator("tr.passed").count() == 1

    with report.page.expect_download() as started:
        table.locator("a.download").first.click()
    assert started.value.suggested_filename == "features-arm.tsv"


def test_the_table_for_a_paper_has_names_and_units(folder):
    rows = pd.read_csv(folder / "features-arm.tsv", sep="\t").set_index("name")
    row, means = rows.loc["Escherichia coli"], VALUES.iloc[:, 0].groupby(FRAME["arm"]).mean()
    assert row["plain mean at the level (%)"] == pytest.approx(100 * means["treated"], rel=1e-3)
    difference = 100 * (means["treated"] - means["control"])
    assert row["difference (percentage points)"] == pytest.approx(difference, rel=1e-3)
    assert row["log2 fold change, 95% CI lower"] < 3 < row["log2 fold change, 95% CI upper"]
    assert row["change from baseline: q-value"] > 0.05
    assert set(rows["rank"]) == {"feature", "genus", "family"}


def test_no_file_names_a_sample_or_subject(folder):
    for path in folder.iterdir():
        text = path.read_text("utf-8")
        assert "specimen" not in text
        assert "person1" not in text


def test_features_and_metrics_share_a_page_and_users_text_stays_text(tmp_path, open_report):
    frame = FRAME.assign(**{HOSTILE: FRAME["arm"].map({"control": "a", "treated": "constructor"})})
    values = proportions(frame, {HOSTILE: FOLD, "toString": FOLD}, n_taxa=8)
    views = [scored(frame, values, [HOSTILE], as_metrics=each) for each in (False, True)]
    write_page(tmp_path, "Both", "", [effects_section(view, view.key) for view in views])
    report = open_report(tmp_path)
    for key in ("features", "metrics"):
        assert f"{HOSTILE} was" in report.text(f"#{key} .findings")
        assert "toString" in svg_texts(report.download(f"#figure-{key}-sizes"))
        assert "constructor" in svg_texts(report.download(f"#figure-{key}-curves"))
        assert HOSTILE in report.text(f"#table-{key} tbody")
        assert f"'{HOSTILE}" in set(
            pd.read_csv(StringIO(report.download(f"#table-{key}")), sep="\t")["name"]
        )
    assert report.page.locator("#metrics .mark-rect").count() == 0  # units differ: no heatmap
    assert report.page.locator("img").count() == 0
