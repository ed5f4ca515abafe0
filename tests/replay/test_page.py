"""The page in a real browser, opened as a local file. `report` and `diff` judge its numbers."""
import json
import random
import re
from datetime import datetime, timezone
from pathlib import Path

import pytest

from support.harness import ROOT, synthtrace, workload
from support.page import SHIFT, Page, number, recording_with_lines
from support.report import profile, report
from support.script import Binary, Script

HOSTILE = "</script><b>&\"'"
PYTHON = ROOT / "tests/fixtures/format-2/python.data"
FUNCTIONS = ["main", "caller", "busy_alpha", "first_thread", "second_thread"]
KERNEL_CODE, MILLISECOND = 0xffffffffa0000000, 10**6


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    opened = Page(tmp_path_factory.mktemp("chromium"))
    yield opened
    opened.close()


@pytest.fixture
def page(browser):
    browser.resize(1366, 700)
    browser.events.clear()
    yield browser
    assert not browser.errors()


def begin():
    busy, script = Binary("busy"), Script()
    script.seed(10, "server", busy)
    script.fork(10, 10, tid=11)
    script.comm(10, "worker", tid=11)
    script.seed(20, HOSTILE, busy)
    script.start()
    script.ksymbol(KERNEL_CODE, 0x100, "bpf_prog_filter")
    return busy, script


def with_page(script, folder, *options):
    data = Path(script.write("file", folder / "perf.data"))
    report(data, "-o", data.with_suffix(".html"), *options)
    return data


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Few stacks, so that it is known where each box lies."""
    busy, script = begin()
    script.sample(10, busy.inside("busy_alpha", "caller", "main"), count=600)
    script.sample(10, busy.inside("main"), count=200)
    script.sample(20, busy.inside("first_thread"), count=199)
    script.sample(20, busy.inside("second_thread"))
    script.lost(7, samples=True)
    return with_page(script, tmp_path_factory.mktemp("plain")).with_suffix(".html")


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Four seconds of random, recursive stacks, and from 2.4 s on a spike of 100 ms."""
    (busy, script), dice = begin(), random.Random(27)
    start = script.time
    for step in range(4000):
        for _ in range(5 if 2400 <= step < 2500 else 1):
            script.time = start + step * MILLISECOND
            names = dice.choices(FUNCTIONS, [1, 1, 1 + 3 * (step > 2000), 1, 1],
                                 k=dice.randint(1, 6))
            pid, tid = dice.choice([(10, 10)] * 3 + [(10, 11)] * 2 + [(20, 20)])
            script.sample(pid, busy.inside(*names), [KERNEL_CODE + 8] * (dice.random() < 0.2), tid)
    return with_page(script, tmp_path_factory.mktemp("mixed"))


def label(row):
    return row.get("label", row["function"])


def reported(path, *options):
    event, = profile(path, "-s", "function", *options)["events"]
    return sorted((label(row), row["self"], row["total"]) for row in event["rows"])


def shown(path):
    return path.with_suffix(".html")


@pytest.mark.parametrize("state, options", [
    ({}, []),
    ({"focus": "caller"}, ["--focus", "caller"]),
    ({"ignore": "thread$\nbpf"}, ["--ignore", "thread$", "--ignore", "bpf"]),
    ({"hide": "main|alpha"}, ["--hide", "main|alpha"]),
    ({"focus": "alpha", "hide": "alpha", "ignore": "^worker$"},
     ["--focus", "alpha", "--hide", "alpha", "--ignore", "^worker$"]),
    ({"frames": "user"}, ["--frames", "user"]),
    ({"frames": "kernel"}, ["--frames", "kernel"]),
    ({"task": "thread:worker (11)"}, ["-t", 11]),
], ids=str)
def test_its_table_equals_the_report_with_the_same_filters(page, mixed, state, options):
    page.load(shown(mixed), **state)
    assert sorted(page.rows()) == reported(mixed, *options)


def test_a_page_that_was_made_with_filters_keeps_its_times(page, mixed):
    options = ["--focus", "caller", "--hide", "main", "-p", 10]
    report(mixed, "-o", "filtered.html", *options)
    page.load(Path("filtered.html"))
    page.drag(page.strip(0.3), page.strip(0.7))
    assert sorted(page.rows()) == reported(mixed, *options, "--time", *page.times())


def test_a_chosen_function_shows_the_callers_and_callees_that_the_report_has(page, mixed):
    page.load(shown(mixed))
    page.click("#functions .label", "caller")
    assert page.text("#chosen .name") == "caller"
    for tab in "Callers", "Callees":
        page.click("#tabs button", tab)
        expected = reported(mixed, "--" + tab.lower(), "caller")
        assert sorted(row for row in page.rows("calls") if not row[0].startswith("[thread")) == \
            [row for row in expected if row[0] != "[no caller]"]
        assert sum(row[2] for row in page.rows("calls")) == sum(row[2] for row in expected)


def test_the_table_sorts_by_each_column_both_ways(page, mixed):
    page.load(shown(mixed))
    for heading, column, descending in ("Total", 2, True), ("6 functions", 0, False), \
            ("Self", 1, True):
        for reverse in descending, not descending:
            page.click("#functions th button", heading)
            values = [row[column] for row in page.rows()]
            assert values == sorted(values, reverse=reverse) and len(set(values)) > 1


def test_boxes_are_as_wide_as_their_samples_and_the_widest_comes_first(page, plain):
    page.load(plain)
    assert [page.box_at(*at) for at in [(0, 0.5), (1, 0.79), (1, 0.81), (2, 0.79), (3, 0.59),
                                        (3, 0.61), (4, 0.01), (5, 0.01)]] == [
        ("all", 1000), ("server", 800), (HOSTILE, 200), ("main", 800), ("caller", 600), None,
        ("busy_alpha", 600), None]
    assert page.pixel("#flame canvas", *page.box(3, 0.59))[3] == 255
    assert page.pixel("#flame canvas", *page.box(3, 0.61))[3] == 0


def test_a_click_zooms_to_what_was_too_narrow_and_back_undoes_it(page, plain):
    page.load(plain)
    assert page.box_at(2, 0.998) == ("first_thread", 199)
    page.point(*page.box(1, 0.9), click=True)
    assert page.box_at(2, 0.998) == ("second_thread", 1)
    link = page.evaluate("location.href")
    page.evaluate("history.back()")
    page.wait_for("!location.hash")
    assert page.box_at(2, 0.5) == ("main", 800)
    page.go_to(link)
    assert page.box_at(2, 0.5) == ("first_thread", 199)
    page.press("Escape")
    assert page.box_at(2, 0.5) == ("main", 800)


def test_an_inverted_graph_has_the_threads_first_and_then_the_sampled_functions(page, plain):
    page.load(plain)
    page.click("#switches button", "Invert")
    expected = [("server", 800), ("busy_alpha", 600), ("main", 200), ("caller", 600),
                ("main", 600), None]
    places = [(1, 0.1), (2, 0.1), (2, 0.7), (3, 0.1), (4, 0.1), (3, 0.7)]
    assert [page.box_at(*at) for at in places] == expected
    report(plain.with_suffix(".data"), "--invert", "-o", "inverted.html")
    page.load(Path("inverted.html"))
    assert [page.box_at(*at) for at in places] == expected


def test_a_box_is_hidden_from_its_menu_and_focused_by_a_key(page, plain):
    page.load(plain)
    page.point(*page.box(3, 0.3))
    page.mouse("mousePressed", *page.box(3, 0.3), button="right")
    page.mouse("mouseReleased", *page.box(3, 0.3), button="right")
    page.click("#menu button", "Hide")
    assert page.box_at(3, 0.2) == ("busy_alpha", 600)
    page.press("f")
    assert page.rows() == [("busy_alpha", 600, 600), ("main", 0, 600)]
    page.click(".chip button")
    assert page.text(".chip .text") == "caller" and page.text("#amount") == "1,000 samples"


def test_a_search_marks_boxes_narrows_the_table_and_counts_each_sample_once(page, plain):
    page.load(plain)
    before = page.pixel("#flame canvas", *page.box(3, 0.5))
    page.press("/", *"alpha|call")
    assert [row[0] for row in page.rows()] == ["busy_alpha", "caller"]
    assert page.text("#matched") == "60.00%"
    assert page.pixel("#flame canvas", *page.box(3, 0.5)) != before
    page.click("#focus-matches")
    assert page.text("#amount") == "600 samples"


def test_keys_move_through_the_table_and_the_graph(page, plain):
    page.load(plain)
    page.press("j", "j")
    assert page.text("#chosen .name") == "main"
    page.evaluate("document.getElementById('flame').focus()")
    page.press("ArrowDown", "ArrowRight", "ArrowDown", "Enter")
    assert page.text("#chosen .name") == "first_thread"
    page.press("0", "?")
    assert page.evaluate("location.hash") == "" and "Search" in page.text("#help")


def test_a_range_that_is_dragged_in_the_strip_filters_every_view(page, mixed):
    page.load(shown(mixed))
    page.click("#functions .label", "main")
    page.drag(page.strip(0.55), page.strip(0.8))
    times = ["--time", *page.times()]
    expected = reported(mixed, *times)
    assert sorted(page.rows()) == expected
    assert 1300 < page.box_at(0, 0.5)[1] == sum(row[1] for row in expected) < 1500
    page.click("#tabs button", "Callees")
    assert sorted(page.rows("calls")) == reported(mixed, *times, "--callees", "main")
    page.click("#time-tools button", "Zoom in")
    assert re.search(r"^2\.[67]\d* s to", page.tip(*page.strip(0.5)), re.M)


def test_the_strip_has_a_row_for_each_process_or_thread_which_a_click_picks(page, mixed):
    page.load(shown(mixed))
    x, y = page.strip(-0.1, 56)
    assert page.tip(x, y).startswith("server (10)")
    page.point(x, y, click=True)
    assert sorted(page.rows()) == reported(mixed, "-p", 10)
    page.click("#time-tools button", "Threads")
    assert [page.tip(x, y + 22 * row).split("\n")[0] for row in range(3)] == \
        ["server (10)", "worker (11)", f"{HOSTILE} (20)"]


def test_a_spike_stands_out_in_the_heatmap_and_can_be_picked_there(page, mixed):
    page.load(shown(mixed))
    canvas = page.place("#heatmap canvas")

    def cell(second):
        return (canvas["x"] + 46 + 100 * (second // 1 + 0.5),
                canvas["bottom"] - 4 - second % 1 * (canvas["height"] - 20))

    greens = {second: page.pixel("#heatmap canvas", *cell(second))[1]
              for second in (2.45, 1.45, 2.3, 2.6, 3.45)}
    assert greens.pop(2.45) + 100 < min(greens.values())
    page.drag(cell(2.41), cell(2.49))
    assert page.text("#amount") == "500 samples"
    assert sorted(page.rows()) == reported(mixed, "--time", *page.times())


def assert_changes_as_in_diff(page, *arguments):
    rows = json.loads(synthtrace("diff", *arguments, "--format", "json").stdout)["rows"]
    ours = {cells[4]: (cells[0], cells[2]) for cells in page.cells("functions")}
    assert len(ours) == len(rows)
    for row in rows:
        for text, prefix in zip(ours[row["symbol"]], ("", "total_")):
            change = float(text.strip("~").replace("−", "-") or 0)
            assert change == pytest.approx(100 * row[prefix + "time_change"], abs=0.6), row
            assert text[-1:].isdigit() == row[prefix + "time_significant"], row
    assert len({row["time_significant"] for row in rows}) == 2, "the rule for noise is not tried"


def test_two_ranges_compare_as_in_diff(page, mixed):
    page.load(shown(mixed))
    page.drag(page.strip(0.05), page.strip(0.45))
    page.drag(page.strip(0.7), page.strip(0.95), SHIFT)
    before, after = page.times()
    assert_changes_as_in_diff(page, mixed, "--before", before, "--after", after)
    assert page.cells("functions")[0][4] == "busy_alpha"
    page.click("#chips button", "Clear all")
    page.drag(page.strip(0.05), page.strip(0.45))
    page.click("#time-tools button", "Compare")
    page.drag(page.strip(0.7), page.strip(0.95))
    assert page.times() == [before, after]


def test_the_page_of_a_diff_has_its_numbers_and_colours_what_grew(page):
    for name, count in ("old", 300), ("new", 900):
        busy, script = begin()
        script.sample(10, busy.inside("busy_alpha", "main"), count=count)
        script.sample(10, busy.inside("caller", "main"), count=300)
        script.time += (900 - count) * MILLISECOND
        script.sample(10, busy.inside("main"))
        script.write("file", name)
    synthtrace("diff", "old", "new", "-o", "diff.html")
    page.load(Path("diff.html"))
    assert page.text("#title") == "old → new"
    assert_changes_as_in_diff(page, "old", "new")
    (red, _, blue, _), grey = (page.pixel("#flame canvas", *page.box(3, x)) for x in (0.5, 0.95))
    assert red > blue + 60 and max(grey[:3]) - min(grey[:3]) < 20


def test_it_opens_on_the_programs_own_frames_and_switches_frames_and_kinds(page):
    report(PYTHON, "-o", "python.html")
    page.load(Path("python.html"))
    assert page.each("#switches [aria-pressed=true]", "e.textContent")[:2] == ["CPU", "Python"]
    assert sorted(page.rows()) == reported(PYTHON, "-e", "cpu-clock", "--frames", "script")
    page.click("#switches button", "All frames")
    assert sorted(page.rows()) == reported(PYTHON, "-e", "cpu-clock")
    for title, options in ("Off CPU", ["-e", "offcpu-time"]), ("Wall clock", ["--wall"]):
        page.click("#switches button", title)
        rows = [row for event in profile(PYTHON, "-s", "function", *options)["events"]
                for row in event["rows"]]
        name, own, total = page.rows()[0]
        assert [own, total] == pytest.approx([
            sum(row[key] for row in rows if label(row) == name) / 1e9
            for key in ("self_period", "total_period")], rel=0.01)
    page.click("#switches button", "Off CPU")
    page.drag(page.strip(0.3), page.strip(0.7))
    waits, = profile(PYTHON, "-e", "offcpu-time", "--time", *page.times())["events"]
    assert page.box_at(0, 0.5)[1] == pytest.approx(waits["period"] / 1e9, rel=0.01, abs=0.002)


@pytest.mark.privileged
def test_the_longest_waits_are_listed_and_a_click_shows_the_critical_path(page):
    synthtrace("--off-cpu", "-o", "waits.data", "--", workload("causes"), "chain")
    report("waits.data", "-o", "waits.html")
    waits = json.loads(synthtrace("waits", "waits.data", "--format", "json").stdout)["waits"]
    page.load(Path("waits.html"))
    page.click("#switches button", "Longest waits")
    assert [number(text.lstrip(">")) for text in page.each("#wait-list b", "e.textContent")[:3]] \
        == pytest.approx([wait["duration"] / 1e9 for wait in waits[:3]], rel=0.01)

    wait = next(wait for wait in waits if "victim_waits" in wait["stack"])
    page.evaluate("[...document.querySelectorAll('#wait-list button')]"
                  ".find(e => e.textContent.includes('victim_waits')).click()")
    span = ",".join("%d.%09d" % divmod(time, 10**9)
                    for time in (wait["start"], wait["start"] + wait["duration"]))
    table = synthtrace("critical-path", "waits.data", "-t", wait["tid"], "--time", span).stdout
    assert page.each(".step > :nth-child(3) > :first-child", "e.textContent") == \
        re.findall(r"^ *[\d.]+ +[\d.]+ +[\d.]+%  (.*)", table, re.M)
    assert "planted_cause" in page.text(".step") and "victim_waits" in page.text(".stack")
    page.click("#wait button", "Profile")
    assert "planted_cause" in [row[0] for row in page.rows()] and page.times()


def test_lines_have_their_shares_and_their_text_only_if_that_is_asked_for(page):
    data = recording_with_lines()
    for options in [], ["--source"]:
        report(data, "-o", "lines.html", *options)
        page.load(Path("lines.html"), tab="lines")
        assert sorted(page.rows()) == reported(data)
        page.click("#functions .label", "work")
        assert [(" ".join(text.split()), own, total) for text, own, total in page.rows("calls")
                if total] == (
            [('8 __asm__("nop; in_work: nop");', 2, 2), ("9 inner();", 0, 5)] if options else
            [("code.c:8", 2, 2), ("code.c:9", 0, 5)])
        assert ("no source text" in page.evaluate("facts.textContent")) == (not options)
    page.click("#switches button", "Inlined")
    assert sorted(page.rows()) == reported(data, "--no-inline")


def test_it_says_where_it_is_from_and_what_it_lacks(page, plain):
    page.load(plain)
    assert page.text(".flaw") == "7 lost"
    report(PYTHON, "-o", "python.html")
    page.load(Path("python.html"))
    whole = profile(PYTHON)
    page.click("#flaws button")
    facts = page.text("#about")
    assert whole["host"] in page.text("#origin") and whole["host"] in facts
    began = datetime.strptime(re.search(r"Began\s+(.*)", facts)[1], "%Y-%m-%d %H:%M:%S %z")
    assert began.astimezone(timezone.utc).isoformat()[:19] == whole["date"][:19]
    unknown = whole["events"][0]["unknown"][0]
    assert re.search(rf"\s{unknown['samples']}\s+the .*\n{re.escape(unknown['binary'])}", facts)


def test_it_makes_no_request_and_names_stay_text(page, plain):
    report(plain.with_suffix(".data"), "-o", "titled.html", "--title", HOSTILE, "--hide", "thread")
    page.load(Path("titled.html"))
    assert page.text("#title") == HOSTILE
    assert f"[thread {HOSTILE}]" in [row[0] for row in page.rows()]
    assert page.each("#title *, .label *", "e.outerHTML") == []
    assert [sent["request"]["url"] for sent in page.seen("Network.requestWillBeSent")] == \
        [Path("titled.html").resolve().as_uri()]


@pytest.mark.parametrize("width, height", [(1280, 620), (420, 900)])
def test_the_graph_and_the_table_are_in_sight_in_a_laptop_and_a_narrow_window(
        page, mixed, width, height):
    page.resize(width, height)
    page.load(shown(mixed))
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for selector in "#strip canvas", "#heatmap canvas", "#flame canvas", "#functions tbody tr":
        place = page.place(selector)
        assert place["width"] > 300 and round(place["right"]) <= width
        assert round(place["bottom"]) <= height


def test_its_colours_follow_the_system_until_they_are_switched(page, plain):
    def brightness():
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return number(re.search(r"\d+", background)[0]), \
            page.pixel("#flame canvas", *page.box(0, 0.5))[0]

    page.call("Emulation.setEmulatedMedia",
              features=[{"name": "prefers-color-scheme", "value": "dark"}])
    page.load(plain)
    dark = brightness()
    page.press("t")
    light = brightness()
    page.call("Emulation.setEmulatedMedia", features=[])
    assert max(dark) < 100 and min(light) > 200


def test_a_recording_without_samples_and_a_garbled_link_still_open(page, plain):
    page.load(shown(with_page(begin()[1], Path())))
    assert page.text("#amount") == "0 samples"
    page.load(plain, kind="?", range="9-3", zoom="z.z", select="999", focus="(", window="x",
              rows="?", tab="?", sort="?", before="0-1")
    assert page.rows() == []


def test_beyond_its_size_the_rarest_stacks_are_merged_and_self_stays_exact(page):
    (busy, script), dice = begin(), random.Random(27)
    addresses = busy.inside(*FUNCTIONS)
    for _ in range(14000):
        script.sample(10, dice.choices(addresses, k=120), [KERNEL_CODE] * (dice.random() < 0.2))
    data = with_page(script, Path(), "--no-inline")
    assert shown(data).stat().st_size < 10**6
    for frames in "all", "user":
        page.load(shown(data), frames=frames)
        table = report(data, "--frames", frames).stdout
        assert {name: own for name, own, _ in page.rows() if own} == \
            {name: int(own) for own, name in re.findall(r"^ *\S+% +(\d+) +\S+% +\d+  (\S+)",
                                                        table, re.M)}
    assert "the rarest stacks" in page.text("#notice")
