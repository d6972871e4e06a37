"""Every page of the built book, in a browser with no kernel and no network."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urldefrag

import pytest
from support import ROOT

playwright = pytest.importorskip("playwright.sync_api")

SITE = ROOT / "_build/html"
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
PAGES = [
    line.split()[-1]
    for line in (ROOT / "_toc.yml").read_text().splitlines()
    if "file:" in line or "root:" in line
]
pytestmark = [
    pytest.mark.skipif(not BROWSER, reason="no chromium on the path"),
    pytest.mark.skipif(not SITE.exists(), reason="the book is not built"),
]


@pytest.fixture(scope="module")
def address():
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = partial(Quiet, directory=SITE.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/html/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=BROWSER)


@pytest.mark.parametrize("name", PAGES)
def test_page(name, browser, address):
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(address), refuse)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("response", lambda r: r.status < 400 or faults.append(r.url))
    page.goto(f"{address}{name}.html")
    if page.locator("article .math").count():
        page.wait_for_selector("mjx-container", state="attached")
        page.evaluate("MathJax.startup.promise")
    assert not page.locator("[data-mjx-error], mjx-merror").count()
    assert not page.locator("article img:not([alt]), .output.stderr").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    for link in page.eval_on_selector_all(
        "a[href]", "a => a.map(x => x.href)"
    ):
        if link.startswith(address):
            path = unquote(urldefrag(link).url.removeprefix(address))
            assert (SITE / path).exists(), link

    for figure in page.locator("figure:has(input[type=range])").all():
        before = figure.locator("img:visible").get_attribute("src")
        figure.locator("input").press("ArrowRight")
        assert figure.locator("img:visible").get_attribute("src") != before
    page.close()
    assert not faults


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_site_follows_the_readers_colour_scheme(scheme, browser, address):
    page = browser.new_page(color_scheme=scheme)
    page.goto(f"{address}book/intro.html")
    assert page.locator("html").get_attribute("data-theme") == scheme
    page.close()
