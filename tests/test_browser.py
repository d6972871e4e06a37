"""Every page of the built book, in a browser with no kernel and no network."""

import json
import re
import shutil
import subprocess
import sysconfig
import threading
import venv
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urldefrag

import pytest
from support import ROOT

from cl.runs.experiment import experiment, recorded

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
    for title in page.locator(".prev-next-title").all():
        box = title.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= 390

    for link in page.eval_on_selector_all(
        "a[href]", "a => a.map(x => x.href)"
    ):
        if link.startswith(address):
            path = unquote(urldefrag(link).url.removeprefix(address))
            assert (SITE / path).exists(), link
            if (anchor := urldefrag(link).fragment).startswith("claim-"):
                assert f'id="{anchor}"' in (SITE / path).read_text("utf-8")

    for figure in page.locator("figure:has(input[type=range])").all():
        before = figure.locator("img:visible").get_attribute("src")
        slider = figure.locator("input")
        at_end = slider.input_value() == slider.get_attribute("max")
        slider.press("ArrowLeft" if at_end else "ArrowRight")
        assert figure.locator("img:visible").get_attribute("src") != before
        value = slider.get_attribute("aria-valuetext")
        assert value == figure.locator("output").inner_text()
    for figure in page.locator("figure:has(.cl-control button)").all():
        (button := figure.locator(".cl-control button").last).click()
        shown = figure.locator(".cl-frame:visible").get_attribute("data-name")
        assert shown == button.inner_text()
    for chart in page.locator(".cl-chart:visible").all():
        playwright.expect(chart).to_have_attribute(
            "data-drawn", "yes", timeout=30_000
        )
        assert chart.locator(".mark-symbol path").count()
        assert 250 < float(chart.locator("svg").get_attribute("width")) < 390
    page.close()
    assert not faults


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_site_follows_the_readers_colour_scheme(scheme, browser, address):
    page = browser.new_page(color_scheme=scheme)
    page.goto(f"{address}book/intro.html")
    assert page.locator("html").get_attribute("data-theme") == scheme
    page.close()


@pytest.fixture
def phone(browser, address):
    size = {"width": 390, "height": 800}
    context = browser.new_context(
        viewport=size, has_touch=True, color_scheme="dark"
    )

    def opened(name):
        page = context.new_page()
        page.goto(address + name)
        return page

    yield opened
    context.close()


def test_the_first_page_has_the_recorded_table(phone):
    article = phone("book/intro.html").locator("article")
    runs = recorded(experiment("full-size").runs())
    cells = article.locator("td:nth-child(2)").all_inner_texts()
    assert sorted(cell.split()[0] for cell in cells) == sorted(
        f"{run.average_accuracy:.1f}" for run in runs
    )
    assert "$" not in article.inner_text()


def test_a_reader_picks_methods_reads_values_and_takes_them_away(phone):
    page = phone("notebooks/base-network.html")
    chart = page.locator(".cl-chart:has(select)")
    lines = chart.locator(".mark-line path")
    playwright.expect(lines).to_have_count(5, timeout=30_000)
    chart.get_by_label("HAT").check()
    playwright.expect(lines).to_have_count(6)
    chart.locator("select").select_option("Task 3")
    marker = chart.locator(".mark-symbol").last.locator("path").last
    marker.tap(force=True)
    playwright.expect(page.locator("#vg-tooltip-element")).to_contain_text(
        "Task 3"
    )
    with page.expect_download() as download:
        chart.get_by_text("Download the numbers").click()
    header = Path(download.value.path()).read_text().splitlines()[0]
    assert header == "Method,Seed,Learned,Task,Accuracy"


def test_a_sliders_track_stays_put_and_a_figure_enlarges(phone):
    page = phone("notebooks/forgetting.html")
    slider, places = page.locator("article input[type=range]").first, set()
    for _ in range(4):
        slider.press("ArrowRight")
        places.add(slider.bounding_box()["x"])
    assert len(places) == 1
    page.locator(".cl-figure img").first.tap()
    assert page.locator(".cl-zoom img").bounding_box()["width"] > 800


def test_the_contents_drawer_closes_and_paper_is_light(phone):
    page = phone("notebooks/base-network.html")
    page.locator(".bd-header-article .secondary-toggle").tap()
    (link := page.locator(".page-toc a:visible").last).tap()
    playwright.expect(link).not_to_be_in_viewport()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("html").get_attribute("data-theme") == "light"


def test_a_search_quotes_the_text_and_opens_at_the_word(phone):
    page = phone("search.html?q=Fisher")
    page.wait_for_selector("ul.search p.context")
    assert not page.locator(
        "p.context", has_text=re.compile(r"\.md\s")
    ).count()
    page.locator("ul.search a[href$='prior-focused.html']").click()
    word = page.locator("article .highlighted:visible").first
    playwright.expect(word).to_be_in_viewport()


def test_a_downloaded_notebook_installs_the_sites_wheel(
    phone, address, tmp_path
):
    page = phone("notebooks/costs.html")
    with page.expect_download() as download:
        page.get_by_text("download its notebook").click()
    text = Path(download.value.path()).read_text(encoding="utf-8")
    assert f"]({address}book/choosing.html)" in text
    cells = [c for c in json.loads(text)["cells"] if c["cell_type"] == "code"]
    code = ["".join(cell["source"]) for cell in cells]
    (tmp_path / "chapter.py").write_text(
        "\n".join([*code, "print(cl.__file__)"]), "utf-8"
    )
    # It sees our other packages, but not the hook that finds this checkout.
    venv.create(home := tmp_path / "fresh")
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    Path(paths["purelib"], "others.pth").write_text(
        sysconfig.get_path("purelib")
    )
    python = Path(paths["scripts"], "python")
    alone = [python, "-I", "-X", "utf8"]
    assert subprocess.run(
        [*alone, "-c", "import cl"], capture_output=True
    ).returncode
    said = subprocess.check_output([*alone, "chapter.py"], cwd=tmp_path)
    assert str(home) in said.decode().splitlines()[-1]


def test_charts_draw_in_a_book_opened_from_disk(browser):
    page = browser.new_page()
    page.goto((SITE / "notebooks/capacity.html").as_uri())
    chart = page.locator(".cl-chart").first
    playwright.expect(chart).to_have_attribute(
        "data-drawn", "yes", timeout=30_000
    )
    assert chart.locator(".mark-symbol path").count()
