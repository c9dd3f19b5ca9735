"""Downloads from a folder, and as at view.qiime2.org, where only a service worker has the files."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from q2_lgtm.reports.network.viewer import write_network
from tests.browser import HOSTILE
from tests.reports.made_up_network import network

WORKER = """
onactivate = (event) => event.waitUntil(clients.claim());
onfetch = (event) => event.respondWith(fetch(event.request.url.replace("/_/", "/report/")));
"""
VIEWER = """<!doctype html><iframe width="1200" height="700"></iframe><script>
navigator.serviceWorker.oncontrollerchange = () => (frames[0].location = "/_/index.html");
navigator.serviceWorker.register("worker.js");
</script>"""


@pytest.fixture
def viewer_url(tmp_path):
    (tmp_path / "worker.js").write_text(WORKER)
    (tmp_path / "index.html").write_text(VIEWER)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def assert_every_file_downloads(page, links, folder):
    saved = {}
    for link in links.all():
        with page.expect_download() as started:
            link.click()
        saved[started.value.suggested_filename] = started.value.path().read_bytes()
    assert {"edges.tsv", "network.graphml", "network.tgf", "cytoscape-style.xml"} < set(saved)
    assert saved == {name: (folder / name).read_bytes() for name in saved}


def test_files_download_from_behind_a_service_worker(chromium, viewer_url, tmp_path):
    write_network(tmp_path / "report", network(suffix=HOSTILE), None)
    with chromium.new_context() as context:
        page = context.new_page()
        page.goto(viewer_url)
        frame = page.frame_locator("iframe")
        frame.locator("body[aria-busy=false]").wait_for()
        assert_every_file_downloads(page, frame.locator("a[download]"), tmp_path / "report")


def test_files_download_from_a_folder(open_report, tmp_path):
    write_network(tmp_path, network(suffix=HOSTILE), None)
    page = open_report(tmp_path).page
    assert_every_file_downloads(page, page.locator("a[download]"), tmp_path)
