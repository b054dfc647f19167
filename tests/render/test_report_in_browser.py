import os
import shutil
from contextlib import contextmanager

import pytest

import sarsparse as ss

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")

# Markers in the traces that plotly has drawn, by the name of the trace.
DRAWN = """names => document.getElementById("cloud")._fullData
    .filter(trace => trace.mode === "markers" && names.includes(trace.name))
    .flatMap(trace => Array.from(trace.z))"""
TIERS = ["certain", "likely", "doubtful"]


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no browser: install chromium to drive the report")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, chromium_sandbox=not as_root, args=["--enable-unsafe-swiftshader"]
        )


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the report of a result, and holds it to no request and no error."""

    @contextmanager
    def open_report(result, **options):
        url, requests, errors = ss.report(result, tmp_path / "report.html", **options).as_uri(), [], []
        page = browser.new_page(viewport={"width": 1100, "height": 800}, offline=True)
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(url)
        page.wait_for_selector("body[data-ready]")
        yield page
        page.close()
        assert [request for request in requests if not request.startswith(("data:", "blob:"))] == [url]
        assert errors == []

    return open_report


def drawn(page, names=TIERS):
    """The heights on show, once the next frame is drawn."""
    page.evaluate("new Promise(requestAnimationFrame)")
    return sorted(page.evaluate(DRAWN, names))


def test_the_controls_and_the_selection_change_the_cloud(opened, fused):
    with opened(fused, mesh=([[0, 0, 0], [1, 0, 0], [0, 1, 1]], [[0, 1, 2]])) as page:
        assert len(drawn(page)) == fused.sizes["point"] + 1  # a line has a marker at either end
        before = page.locator("#cloud").screenshot()
        page.locator("#least").fill("0.9")
        assert drawn(page) == [2]
        thinned = page.locator("#cloud").screenshot()
        assert thinned != before

        card = page.locator(".ambiguity").first
        assert "at height 0.40 m (71%) or 1.60 m (26%)" in card.inner_text()
        assert "coherence 0.70" in card.inner_text()
        card.click()
        assert drawn(page, ["marks"]) == [0.4, 1.6]
        assert page.locator("#cloud").screenshot() != thinned
        card.click()
        assert drawn(page, ["marks"]) == []

        page.locator("#least").fill("0.05")
        page.select_option("#source", "1")
        assert drawn(page) == [0.4, 1, 1, 1, 1.6]
        assert page.locator(".ambiguity").count() == 2
        page.select_option("#colour", "strength")
        drawn(page)
        assert "SNR (dB)" in page.locator("#cloud").text_content()
        page.select_option("#colour", "bounce")
        page.get_by_role("button", name="Top").click()
        assert len(drawn(page)) == 5
        page.select_option("#look", index=1)
        assert "2.7 to 1" in page.locator("#hypotheses").inner_text()


def test_names_stay_text_and_an_empty_box_says_so(opened, empty):
    name = '</title></script><img src="x" onerror="document.title=1">{{ 1 + 1 }} =A1'
    with opened(empty.assign_attrs(name=name, inputs=name, notes=name)) as page:
        assert [page.locator(part).inner_text() for part in ("h1", "pre", ".notes li")] == [name] * 3
        assert page.title().startswith(name) and page.locator("img").count() == 0
        assert "No scatterer was found" in page.locator(".lede").inner_text()


def test_l1_is_said_to_give_no_probabilities(opened, by_l1):
    with opened(by_l1) as page:
        assert "L1 gives no probabilities" in page.locator(".lede").inner_text()
        assert "certain" not in page.locator("main").inner_text()
        assert drawn(page) == [1] and page.locator("#least").is_hidden()
        page.get_by_role("button", name="Top").click()
        drawn(page)
        page.locator("#cloud .gl-container canvas").hover()
        page.locator("#readout", has_text="x 0.000 ± 0.020").wait_for()
        assert "Probability" not in page.locator("#readout").inner_text()


def test_twenty_thousand_rows_stay_small_and_answer_the_slider(opened, large, tmp_path):
    assert large.sizes["scatterer"] > 20_000
    with opened(large) as page:
        assert (tmp_path / "report.html").stat().st_size < 15e6
        assert page.locator("*").count() < 3000
        page.locator("#least").fill("0.9")
        assert len(drawn(page)) == 72 * 140
