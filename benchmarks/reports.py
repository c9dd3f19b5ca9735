"""The size of each report, and the time that it takes to write and to draw in Chromium.

python -m benchmarks.reports [CASE ...]
python -m benchmarks.reports screenshot    writes docs/images/report.png
"""

import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks.cohorts import COHORTS
from q2_lgtm.plugin.topics.analysis import analysis_of
from q2_lgtm.reports.topics.summary import write_summary
from q2_lgtm.results.topic_model import TopicSettings
from q2_lgtm.study.simulate import COLUMNS, SimulationSettings, simulate_study
from q2_lgtm.topics.effects.contrasts import contrast_levels
from q2_lgtm.topics.fitting import fit_topics


def simulated(**sizes):
    return simulate_study(SimulationSettings(missing_visits=0, depth=1000, **sizes))


def many_levels():
    simulation = simulated(n_subjects=600, n_time_points=6)
    metadata = simulation.metadata
    metadata["site"] = [f"site {code % 200}" for code in pd.factorize(metadata["subject"])[0]]
    return simulation.study(replace(COLUMNS, covariates=("group", "site")))


# Each gives a study and its number of topics.
CASES = {
    "hmp2": lambda: (COHORTS["hmp2"].study(), 6),
    "100000-samples": lambda: (simulated(n_subjects=5000, n_time_points=20).study(), 4),
    "100000-features": lambda: (simulated(n_subjects=25, n_features=100_000).study(), 4),
    "20-topics": lambda: (simulated(n_topics=20, n_features=400).study(), 20),
    "200-levels": lambda: (many_levels(), 4),
}


def write(folder, study, n_topics):
    """With the contrasts of every covariate, which is more than `analyze` ever shows."""
    model = fit_topics(study, TopicSettings(n_topics=n_topics))
    analysis = analysis_of(model, None, contrast_levels(model, None, [], 0), [], None, 0)
    start = time.process_time()
    write_summary(folder, analysis, None)
    return time.process_time() - start


def draw(browser, folder):
    """From the start of loading until every figure outside a menu or fold is drawn."""
    page = browser.new_page()
    page.goto((folder / "index.html").as_uri())
    done = page.wait_for_function("document.body.ariaBusy === 'false' && performance.now()")
    seconds = done.json_value() / 1000
    page.close()
    return seconds


def screenshot():
    """The first screen of the report on a real cohort."""
    cohort = COHORTS["diabimmune"]
    taxonomy = cohort.frame("taxonomy")["Taxon"]
    model = fit_topics(cohort.study(), TopicSettings(n_topics=cohort.n_topics))
    with TemporaryDirectory() as directory, sync_playwright() as playwright:
        folder = Path(directory)
        write_summary(folder, analysis_of(model, None, None, [], taxonomy, 0), taxonomy)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1120, "height": 730})
        page.goto((folder / "index.html").as_uri())
        page.screenshot(path=Path(__file__).parents[1] / "docs" / "images" / "report.png")


def main(names):
    print("| Study | Page, MB | With downloads, MB | Writing, CPU s | Drawing, s |")
    print("| --- | --- | --- | --- | --- |")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in names:
            with TemporaryDirectory() as directory:
                folder = Path(directory)
                writing = write(folder, *CASES[name]())
                sizes = pd.Series(
                    {path.name: path.stat().st_size / 1e6 for path in folder.iterdir()}
                )
                page = sizes[~sizes.index.str.endswith(".tsv")].sum()
                drawing = sorted(draw(browser, folder) for _ in range(3))[1]
            print(f"| {name} | {page:.1f} | {sizes.sum():.1f} | {writing:.1f} | {drawing:.1f} |")


if __name__ == "__main__":
    if sys.argv[1:] == ["screenshot"]:
        screenshot()
    else:
        main(sys.argv[1:] or CASES)
