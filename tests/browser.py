"""Fixtures that open a report in Chromium."""

import shutil
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

# Markup, Vega field and expression syntax, a template and a spreadsheet formula, all in one name.
HOSTILE = "=<img src=x onerror=alert(1)></script>a.b[0]\\\"'{{7*7}}&amp;β"


def svg_texts(svg):
    labels = ElementTree.fromstring(svg).findall(".//{*}text")
    return ["".join(label.itertext()).strip() for label in labels]


class Report:
    def __init__(self, page):
        self.page = page  # Playwright's

    def drawn(self):
        """Wait until every figure that is shown has been drawn."""
        self.page.wait_for_selector("body[aria-busy=false]")
        return self

    def text(self, selector="body"):
        """What a reader sees, charts' labels included."""
        return self.drawn().page.locator(selector).inner_text()

    def choose(self, label, option, within="body"):
        menu = self.page.locator(f"{within} label:visible", has_text=label).locator("select")
        menu.first.select_option(label=option)
        return self.drawn()

    def download(self, selector):
        """The text that `#figure-NAME` (SVG) or `#table-NAME` (TSV) downloads."""
        self.drawn()
        button = self.page.locator(selector).locator(".download").first
        if link := button.get_attribute("href"):
            return (Path(self.page.url.removeprefix("file://")).parent / unquote(link)).read_text(
                "utf-8"
            )
        with self.page.expect_download() as started:
            button.click()
        return Path(started.value.path()).read_text("utf-8")

    def show_everything(self):
        """Draw the figures behind every menu and fold too."""
        self.page.evaluate(
            """() => {
                document.querySelectorAll(".option").forEach((option) => (option.hidden = false));
                document.querySelectorAll("details").forEach((details) => (details.open = true));
                drawShown();
            }"""
        )
        return self.drawn()


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_report(chromium):
    """Opens a folder's index.html. The test fails on any error, dialog or network request."""
    problems = []
    context = chromium.new_context(viewport={"width": 1200, "height": 900}, offline=True)

    def check_message(message):
        if message.type == "error":
            problems.append(message.text)

    def check_request(request):
        if not request.url.startswith(("file:", "blob:", "data:")):
            problems.append(f"requested {request.url}")

    def open_folder(folder):
        page = context.new_page()
        page.on("console", check_message)
        page.on("request", check_request)
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("dialog", lambda dialog: (problems.append("a dialog opened"), dialog.dismiss()))
        page.goto((Path(folder) / "index.html").resolve().as_uri())
        report = Report(page).drawn()
        assert not problems
        return report

    yield open_folder
    context.close()
    assert not problems
