"""The flame graph in a real browser, opened as a local file."""
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.browser import Browser
from support.harness import synthtrace
from support.report import report
from support.script import Binary, Script

HOSTILE = "<a>&;b\"]]>"
PLACE = "(e => (r => ({x: r.x, y: r.y, width: r.width}))(e.getBoundingClientRect()))"
BOXES = f"""Object.fromEntries([...document.querySelectorAll("#frames g")].map(g => [
    g.querySelector("title").textContent.split(" (")[0],
    {{...{PLACE}(g.querySelector("rect")), match: g.classList.contains("match"),
      kind: g.classList[0], fill: getComputedStyle(g.querySelector("rect")).fill}}]))"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    opened = Browser(tmp_path_factory.mktemp("chromium"))
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    """Of 10,000 samples, the one in second_thread is too narrow to draw at first."""
    folder, busy, script = tmp_path_factory.mktemp("graph"), Binary("busy"), Script()
    script.seed(10, "server", busy)
    script.seed(20, HOSTILE, busy)
    script.start()
    script.sample(10, busy.inside("busy_alpha", "caller", "main"), count=6000)
    script.sample(10, busy.inside("main"), count=3000)
    script.sample(20, busy.inside("first_thread"), count=999)
    script.sample(20, busy.inside("second_thread"))
    report(script.write("file", folder / "perf.data"), "-o", folder / "flame.svg")
    return folder / "flame.svg"


@pytest.fixture
def page(browser, graph):
    browser.open(graph)
    yield browser
    assert browser.seen("Runtime.exceptionThrown") == []


def click(page, place):
    page.point(place["x"] + 3, place["y"] + 5, click=True)


def text_of(page, name):
    return page.evaluate(f"document.getElementById('{name}').textContent")


def test_boxes_are_as_wide_as_their_samples(page):
    boxes = page.evaluate(BOXES)
    assert boxes["all"]["width"] > 0.95 * page.evaluate("innerWidth")
    whole = boxes["all"]["width"]
    assert {name: round(box["width"] / whole, 2) for name, box in boxes.items()} == {
        "all": 1, "server": 0.9, "main": 0.9, "caller": 0.6, "busy_alpha": 0.6, HOSTILE: 0.1,
        "first_thread": 0.1}


def test_it_loads_nothing_but_itself(page, graph):
    assert [sent["request"]["url"] for sent in page.seen("Network.requestWillBeSent")] == \
        [graph.as_uri()]


def test_a_click_zooms_in_on_what_was_too_narrow_and_there_are_ways_back(page):
    before = page.evaluate(BOXES)
    for back in (lambda: page.press("Escape"), lambda: click(page, before["all"]),
                 lambda: click(page, page.evaluate(f"{PLACE}(document.getElementById('reset'))"))):
        click(page, before[HOSTILE])
        zoomed = page.evaluate(BOXES)
        assert zoomed.keys() == {"all", HOSTILE, "first_thread", "second_thread"}
        assert zoomed[HOSTILE]["width"] == before["all"]["width"]
        back()
        assert page.evaluate(BOXES) == before


def test_pointing_shows_the_counts_and_the_file(page):
    box = page.evaluate(BOXES)["main"]
    page.point(box["x"] + 3, box["y"] + 5)
    assert text_of(page, "details") == \
        f"9,000 samples, 90.00% · self 3,000 · main · {Binary('busy').path}"


@pytest.mark.parametrize("typed, names, share", [
    ("^(caller|busy)", {"caller", "busy_alpha"}, "60.00%"), ("_thread", {"first_thread"}, "10.00%"),
    ("<a>", {HOSTILE}, "10.00%"), ("(((", set(), "0.00%")])
def test_a_search_marks_boxes_and_counts_each_sample_once(page, typed, names, share):
    page.press("/", *typed)
    assert {name for name, box in page.evaluate(BOXES).items() if box["match"]} == names
    assert text_of(page, "matched").startswith(share)
    page.press("Escape")
    assert not any(box["match"] for box in page.evaluate(BOXES).values())


def test_a_viewer_that_runs_no_script_gets_the_same_picture(page, graph):
    drawn = ElementTree.fromstring(Path(graph).read_text()).findall("{*}g[@id='frames']/*/{*}title")
    assert {title.text.split(" (")[0] for title in drawn} == page.evaluate(BOXES).keys()


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    """The programs differ in name. first_thread vanishes, and second_thread is new."""
    folder, busy = tmp_path_factory.mktemp("comparison"), Binary("busy")
    for name, counts in ("old", (400, 400, 200, 0)), (HOSTILE, (1200, 780, 0, 20)):
        script = Script()
        script.seed(10, name, busy)
        script.start()
        for stack, count in zip([("busy_alpha", "caller"), ("main",), ("first_thread",),
                                 ("second_thread",)], counts):
            script.sample(10, busy.inside(*stack), count=count * 3)
        script.write("file", folder / name)
    synthtrace("diff", "old", HOSTILE, "-o", "diff.svg", cwd=folder)
    return folder / "diff.svg"


@pytest.fixture
def diff_page(browser, comparison):
    browser.open(comparison)
    yield browser
    assert browser.seen("Runtime.exceptionThrown") == []


def widths(page):
    boxes = page.evaluate(BOXES)
    return {name: round(box["width"] / boxes["all"]["width"], 2) for name, box in boxes.items()}


def test_a_comparison_shows_what_grew_and_what_vanished(diff_page, comparison):
    boxes = diff_page.evaluate(BOXES)
    assert widths(diff_page) == {"all": 1, "caller": 0.5, "busy_alpha": 0.5, "main": 0.39,
                                 "first_thread": 0.1, "second_thread": 0}
    kinds = {"all": "noise", "caller": "grew", "busy_alpha": "grew", "main": "noise",
             "first_thread": "vanished", "second_thread": "new"}
    assert {name: box["kind"] for name, box in boxes.items()} == kinds
    assert len({box["fill"] for box in boxes.values()}) == 4
    assert text_of(diff_page, "title") == f"old → {HOSTILE}"
    drawn = ElementTree.fromstring(comparison.read_text()).findall("{*}g[@id='frames']/*")
    assert {box[0].text.split(" (")[0]: box.get("class").split()[0] for box in drawn} == kinds


def test_a_comparison_has_both_shares_when_pointing_zooming_and_searching(diff_page):
    click(diff_page, diff_page.evaluate(BOXES)["first_thread"])
    assert widths(diff_page) == {"all": 1, "first_thread": 1}
    box = diff_page.evaluate(BOXES)["first_thread"]
    diff_page.point(box["x"] + 3, 0)
    diff_page.point(box["x"] + 3, box["y"] + 5)
    assert text_of(diff_page, "details").startswith("20.00% before, 0.00% after · -20.00% of")
    diff_page.press("/", *"caller|busy")
    assert text_of(diff_page, "matched") == "40.00% → 59.99% match"


def test_a_comparison_s_widths_can_follow_one_side(diff_page):
    before = widths(diff_page)
    for side, wanted in [
            ("before", {"caller": 0.4, "busy_alpha": 0.4, "first_thread": 0.2, "main": 0.4}),
            ("after", {"caller": 0.6, "busy_alpha": 0.6, "main": 0.39, "second_thread": 0.01}),
            ("both", before)]:
        diff_page.evaluate(f"(e => (e.value = '{side}', e.dispatchEvent(new Event('change'))))"
                           "(document.getElementById('widths'))")
        assert widths(diff_page) == {"all": 1, **wanted}
