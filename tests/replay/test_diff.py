"""`synthtrace diff`: its rows, its rule for noise, and how it lines up different builds."""
import json
import os
import random
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

from support import perfdata
from support.harness import need_program, run, synthtrace
from support.reading import save
from support.script import ANON, SECOND, Binary, Script

CPU_CLOCK, TASK_CLOCK, PAGE_FAULTS = 0, 1, 2
REGRESSED = 3


def diff(*arguments, **options):
    return synthtrace("diff", *arguments, **options)


def compared(*arguments, **options):
    return json.loads(diff(*arguments, "--format", "json", **options).stdout)


def shares(*arguments, key="symbol", prefix=""):
    """In percent, before and after, of the rows that have any."""
    rows = [row for row in compared(*arguments)["rows"]
            if row[prefix + "before"] or row[prefix + "after"]]
    found = {row.get("label", row[key]):
             (round(100 * row[prefix + "before"]), round(100 * row[prefix + "after"]))
             for row in rows}
    assert len(found) == len(rows), rows
    return found


def of_stacks(path, binaries, counts, pid=7, name="app", seconds=None, **options):
    """
    Each stack is innermost first, as in "busy_alpha caller". It is a run of a command, or else so
    many `seconds` of a service.
    """
    script, symbols = Script(), {}
    script.seed(pid, name, *binaries if seconds else ())
    script.start()
    if not seconds:
        script.comm(pid, name, exec=True)
    for binary in binaries:
        symbols.update(binary.symbols)
        script.load(pid, binary)
    pause = seconds * SECOND // sum(counts.values()) - 10**6 if seconds else 0
    for stack, count in counts.items():
        for _ in range(count):
            script.sample(pid, [symbols[function] + 1 for function in stack.split()])
            script.time += pause
    script.exit(pid)
    return script.write("file", path, **options)


def of_threads(path, periods, config=CPU_CLOCK, name=None, features=None):
    """For each thread's name, a sample for each of its periods, a millisecond apart."""
    event = perfdata.Event()
    event.attr = event.attr[:8] + perfdata.words(config) + event.attr[16:]
    records = [event.comm(pid, 1, thread) for pid, thread in enumerate(periods, 1)]
    samples = [(pid, period) for pid, some in enumerate(periods.values(), 1) for period in some]
    records += [event.sample(pid, SECOND + index * 10**6, 1, period=period)
                for index, (pid, period) in enumerate(samples)]
    described = {12: struct.pack("<III", 1, 0, 0) + perfdata.string(name)} if name else {}
    return save(perfdata.file_form([event], records, {**described, **(features or {})}), path)


def by_thread(before, after):
    """Two recordings of so many samples for each name, and the key that shows those."""
    return (*(of_threads(path, {name: [1000] * count for name, count in counts.items()})
              for path, counts in (("before", before), ("after", after))), "-s", "comm")


@pytest.fixture
def planted():
    """busy_alpha takes twice as long, which lowers first_thread's share. second_thread is new."""
    return (of_stacks("before", [Binary("busy")],
                      {"busy_alpha caller main": 600, "first_thread": 1200, "main": 200}),
            of_stacks("after", [Binary("busy", 0x55000000)],
                      {"busy_alpha caller main": 1200, "first_thread": 1410, "main": 330,
                       "second_thread": 60}, pid=9))


def test_the_table_has_both_times_the_change_and_the_noise(planted):
    lines = [" ".join(line.split()) for line in diff(*planted).stdout.splitlines()]
    busy = Binary("busy").path
    assert lines[1] == "2000 samples of cpu-clock, 2.000 s of CPU time"
    assert lines[4:12] == [
        "ms per run: 2000.0 before, 3000.0 after, +50.00%", "",
        "self before after total before after symbol binary",
        f"+30.00% 600.0 1200.0 +30.00% 600.0 1200.0 busy_alpha {busy}",
        f"+10.50% 1200.0 1410.0 +10.50% 1200.0 1410.0 first_thread {busy}",
        f"+6.50% 200.0 330.0 +36.50% 800.0 1530.0 main {busy}",
        f"+3.00% 0.0 60.0 +3.00% 0.0 60.0 second_thread {busy}",
        f"0.00% 0.0 0.0 +30.00% 600.0 1200.0 caller {busy}"]
    assert "... and 3 more" in diff(*planted, "--top", 2).stdout


def test_json_has_shares_from_0_to_1_and_times(planted):
    diff(*planted, "-o", "out.json")
    whole = json.loads(Path("out.json").read_text())
    first, main = whole["rows"][0], whole["rows"][2]
    assert (first["symbol"], first["before"], first["after"]) == ("busy_alpha", 0.3, 0.4)
    assert (first["before_samples"], first["after_period"]) == (600, 1200 * 10**6)
    assert (main["significant"], main["total_significant"]) == (False, True)
    assert (whole["before"]["samples"], whole["after"]["name"]) == (2000, "after")
    assert (whole["per"], whole["after"]["time"]) == ("run", 3 * SECOND)
    assert (first["before_time"], first["after_time"]) == (600 * 10**6, 1200 * 10**6)
    assert (first["time_change"], first["time_significant"]) == (0.3, True)
    assert main["total_time_change"] == 0.365


def test_a_growth_above_the_limit_fails_even_if_its_row_is_not_shown(planted):
    said = diff(*planted, "--fail-above", 10, "--children", "--top", 1, status=REGRESSED).stderr
    assert re.fullmatch(r"synthtrace: busy_alpha in \S+ grew from 600.0 to 1200.0 ms per run, "
                        r"by 30.00% of the whole before, which is above the limit of 10\n", said)
    assert not diff(*planted, "--fail-above", "30%").stderr
    assert not diff(*planted[::-1], "--fail-above", 0).stderr
    diff(planted[0], planted[0], "--fail-above", 0)


def runs(folder, *times, **options):
    """Each is the milliseconds of busy_alpha and of main."""
    os.mkdir(folder)
    for number, (alpha, main) in enumerate(times):
        of_stacks(f"{folder}/{number}", [Binary("busy")], {"busy_alpha": alpha, "main": main},
                  **options)
    return folder


def test_a_slower_dominant_function_fails_although_its_share_hardly_grows():
    sides = runs("old", (800, 15)), runs("new", (2400, 15))
    assert "busy_alpha" in diff(*sides, "--fail-above", 150, status=REGRESSED).stderr


def test_a_faster_function_is_not_blamed_on_the_others():
    done = diff(runs("old", (1200, 600)), runs("new", (200, 600)), "--fail-above", 0)
    assert re.search(r"binary\n +-55.56% .* busy_alpha .*\n +0.00% .* main ", done.stdout)


def test_commands_are_compared_per_run_however_many_each_side_has():
    whole = compared(runs("old", (300, 100)), runs("new", *[(300, 100)] * 3), "--fail-above", 0)
    assert whole["per"] == "run" and [row["time_change"] for row in whole["rows"]] == [0, 0]


def test_a_service_is_compared_per_second_however_long_each_side_is():
    old = runs("old", (300, 100), seconds=2)
    longer, busier = runs("longer", (900, 300), seconds=6), runs("busier", (600, 100), seconds=2)
    assert "ms per second: 200.5 before, 200.2 after" in diff(old, longer, "--fail-above", 0).stdout
    assert "busy_alpha" in diff(old, busier, "--fail-above", 50, status=REGRESSED).stderr
    diff(old, longer, "--fail-above", 50, "--per", "run", status=REGRESSED)


def test_spans_of_a_command_and_a_side_that_is_no_run_are_compared_per_second():
    run = runs("run", (300, 100))
    assert compared(run, "--before", "0%-10%", "--after", "10%-70%")["per"] == "second"
    assert compared(run, runs("service", (300, 100), seconds=1))["per"] == "second"
    assert compared(run, run, "--time", "0.1s,")["per"] == "run"


def test_runs_that_differ_among_themselves_widen_the_noise_but_hide_no_large_growth():
    steady = runs("a", *[(4000, 0)] * 3), runs("b", *[(4400, 0)] * 3)
    diff(*steady, "--fail-above", 5, status=REGRESSED)
    shaky = runs("c", (3700, 0), (4000, 0), (4300, 0)), runs("d", (4000, 0), (4400, 0), (4800, 0))
    assert "so few samples or runs" in diff(*shaky, "--fail-above", 5).stderr
    diff(runs("e", (100, 0), (2000, 0)), runs("f", (200, 0), (4000, 0)), "--fail-above", 5,
         status=REGRESSED)


@pytest.mark.parametrize("new", ["new", "new/*"])
def test_the_files_that_a_recorder_replaced_are_left_out(new):
    sides = runs("old", (100, 100)), runs("new", (100, 100))
    of_stacks("new/0.old", [Binary("busy")], {"main": 900})
    assert compared(sides[0], new)["after"]["samples"] == 200
    assert compared(sides[0], "new/*.old")["after"]["samples"] == 900


def test_a_side_without_call_chains_leaves_no_totals():
    sides = (of_stacks("a", [Binary("busy")], {"busy_alpha caller main": 500}),
             of_stacks("b", [Binary("busy")], {"busy_alpha": 500}, call_graph="none"))
    row, = compared(*sides)["rows"]
    assert (row["symbol"], row["time_change"], row["total_change"]) == ("busy_alpha", 0, None)
    table = diff(*sides).stdout
    assert " total " not in table and "call chains were not recorded after" in table
    assert "caller" not in diff(*sides, "--format", "svg").stdout.split("<metadata")[1][:400]
    assert "b has no call chains" in diff(*sides, "--callers", "busy_alpha", status=1).stderr


def test_a_pass_for_want_of_samples_says_so():
    done = diff(runs("old", (6, 14)), runs("new", (8, 12)), "--fail-above", 5)
    assert "by 10.00% of" in done.stderr and "so few samples" in done.stderr
    assert "No row changed by more" in done.stdout


def test_keys_and_filters_are_those_of_report(planted):
    assert shares(*planted, "-s", "pid", key="process") == {"app": (100, 100)}
    assert shares(*planted, "-s", "tid,comm", key="thread") == {"app": (100, 100)}
    assert "pid" not in compared(*planted, "-s", "pid")["rows"][0]
    assert shares(*planted, "--callers", "busy_alpha") == {"caller": (30, 40)}
    assert shares(*planted, "--callees", "main", prefix="total_") == {"caller": (30, 40)}
    assert compared(*planted, "--children")["rows"][0]["symbol"] == "main"
    assert shares(*planted, "--time", "0%-25%") == {"busy_alpha": (100, 100)}
    assert not diff(*planted, "-p", "7,9", "-c", "app", "-e", "cpu-clock").stderr
    assert "'busy_alpha'" in diff(*planted, "--callers", "alpha", status=1).stderr


def test_each_side_may_be_a_folder_a_glob_or_a_pipe():
    for name in "old", "new":
        os.mkdir(name)
        of_threads(f"{name}/1", {"a": [1] * 10})
        of_threads(f"{name}/2", {name: [1] * 30})
    wanted = {"a": (25, 25), "old": (75, 0), "new": (0, 75)}
    assert shares("old", "new/*", "-s", "comm", key="thread") == wanted
    assert "(2 recordings)" in diff("old", "new").stdout
    assert diff("-", "new", input=Path("old/1").read_bytes(), text=False).stdout.startswith(
        b"before  standard input, ")


def test_two_spans_of_one_folder_are_compared(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    os.mkdir("day")
    for minute, name in enumerate(["old", "old", "deploy", "new"]):
        clock = struct.pack("<IIQQ", 1, 1, (86400 + 60 * minute) * SECOND, 0)
        of_threads(f"day/{minute}", {name: [1] * 10, "db": [1] * 10}, features={29: clock})
    spans = "day", "--before", "00:00,00:02", "--after", "00:03,", "-s", "comm"
    assert shares(*spans, key="thread") == {"old": (50, 0), "new": (0, 50), "db": (50, 50)}
    assert "--after is from 1970-01-02 00:03:00 +0000, in the local zone" in diff(*spans).stderr


@pytest.mark.parametrize("line, status, said", [
    ("clock faults", 1, "different events: clock has cpu-clock, but faults has page-faults"),
    ("clock empty", 1, "empty has no samples"), ("empty clock", 1, "empty has no samples"),
    ("clock clock -c nobody", 1, "pass the filters"), ("clock absent", 1, "absent"),
    ("clock faults -e cpu-clock", 1, "faults has no event"), ("clock clock --wall", 1, "--off-cpu"),
    ("", 2, "two recordings"), ("clock --before 1,2", 2, "two recordings"),
    ("clock clock clock", 2, "quotes"), ("- -", 2, "only once"),
    ("clock clock -o clock", 2, "itself"), ("clock clock -o a.pb.gz", 2, "'pprof'"),
    ("clock clock --time 1,2 --after 1,2", 2, "both sides"),
    *((f"clock clock --fail-above {bad}", 2, f"'{bad}'") for bad in ("-1", "nan", "2,5", "inf"))])
def test_what_cannot_be_compared_gets_a_clear_error(line, status, said):
    of_threads("clock", {"a": [1]})
    of_threads("faults", {"a": [1]}, PAGE_FAULTS)
    of_threads("empty", {"a": []})
    done = diff(*line.split(), status=status)
    assert said in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_a_damaged_side_does_not_pass():
    os.mkdir("new")
    of_threads("new/1", {"a": [1]})
    Path("new/2").write_bytes(Path("new/1").read_bytes()[:60])
    assert "new/2" in diff("new/1", "new", "--fail-above", 5, status=1).stderr


def test_events_that_measure_the_same_are_compared():
    counts = {"a": [1]}
    assert not diff(of_threads("a", counts), of_threads("b", counts, TASK_CLOCK)).stderr
    assert not diff(of_threads("a", counts, 9, "cycles:ppp"),
                    of_threads("b", counts, 9, "cycles:P")).stderr
    assert "user and kernel" in diff("a", of_threads("b", counts, 9, "cycles:uP")).stderr
    diff(of_threads("a", counts, 9, "sched:sched_switch"),
         of_threads("b", counts, 9, "sched:sched_waking"), status=1)


def test_shares_are_weighed_by_period():
    sides = (of_threads("a", {"few": [900], "many": [1] * 100}, PAGE_FAULTS),
             of_threads("b", {"few": [100], "many": [1] * 100}, PAGE_FAULTS), "-s", "comm")
    assert shares(*sides, key="thread") == {"few": (90, 50), "many": (10, 50)}
    assert shares(*sides, "--weight", "samples", key="thread")["few"] == (1, 1)


def significant(*arguments):
    return {row["thread"] for row in compared(*arguments)["rows"] if row["time_significant"]}


def test_a_few_heavy_samples_are_noise_where_many_light_ones_are_not():
    before = of_threads("a", {"rest": [100] * 2000}, PAGE_FAULTS)
    for periods, wanted in ([20000] * 2, set()), ([100] * 400, {"new"}):
        after = of_threads("b", {"rest": [100] * 2000, "new": periods}, PAGE_FAULTS)
        assert significant(before, after, "-s", "comm", "--per", "run") == wanted


def test_one_sample_of_a_short_recording_is_noise_beside_a_long_one():
    assert not significant(*by_thread({"a": 20000}, {"a": 49, "b": 1}))


def test_rare_functions_do_not_hide_a_change_in_a_hot_one():
    rare = {f"t{number}": 1 for number in range(400)}
    assert significant(*by_thread({"a": 200, "b": 400, **rare}, {"a": 300, "b": 300, **rare})) == \
        {"a", "b"}


@pytest.mark.parametrize("spread", [0, 1.5], ids=["equal periods", "uneven periods"])
def test_two_draws_from_one_profile_of_many_functions_do_not_differ(spread):
    """A test of each function by itself, at 95%, would flag some in every pair."""
    draw, weights = random.Random(1), [1 / rank for rank in range(1, 301)]
    for number in range(13):
        counts = Counter(draw.choices(range(len(weights)), weights, k=3000))
        of_threads(str(number), {
            f"t{name}": [int(1000 * draw.lognormvariate(0, spread)) + 1 for _ in range(count)]
            for name, count in counts.items()}, PAGE_FAULTS)
    for number in range(12):
        diff(number, number + 1, "-s", "comm", "--fail-above", 0)


def library(path, *functions, base=0x10000000, hidden=(), stripped=False, sources=None):
    """Has these symbols, at addresses that depend on their order."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    sources = sources or {"lib.c": "".join(
        f'__attribute__((visibility("{"hidden" if name in hidden else "default"}")))'
        f'int f{index}(void) __asm__("{name}"); int f{index}(void) {{ return {index}; }}\n'
        for index, name in enumerate(functions))}
    for name, text in sources.items():
        Path(name).write_text(text)
    run(need_program("gcc"), "-shared", "-fPIC", "-nostdlib", "-g", "-Wl,--build-id", "-o", path,
        *(os.path.abspath(name) for name in sources))
    binary = Binary(os.path.abspath(path), base)
    if stripped:
        run("strip", path)
    return binary


@pytest.mark.parametrize("old, new", [
    ("libz.so.1.2.11", "libz.so.1.3"), ("libc-2.31.so", "libc.so.6"), ("python3.9", "python3.12"),
    ("releases/41/app", "releases/42/app"), ("abc-app/app", "xyz-app/app")])
def test_versions_of_a_binary_line_up(old, new):
    """It has too small a share, and too few functions in common, to be matched by those."""
    other = library("other", "rest", base=0x20000000)
    sides = (of_stacks("a", [library(old, "work", "gone"), other],
                       {"work": 2, "gone": 1, "rest": 7}),
             of_stacks("b", [library(new, "added", "work"), other],
                       {"work": 3, "added": 1, "rest": 6}))
    assert shares(*sides) == {"work": (20, 30), "gone": (10, 0), "added": (0, 10), "rest": (70, 60)}
    assert f"{new} is compared with {os.path.abspath(old)}\n" in diff(*sides).stdout


def test_a_renamed_program_is_known_by_its_functions_and_shows_both_names():
    old, new = library("app-old", "work", "idle"), library("app-new", "idle", "work")
    other = library("other", "rest", base=0x20000000)
    sides = (of_stacks("a", [old, other], {"work": 1, "idle": 1, "rest": 8}),
             of_stacks("b", [new, other], {"work": 1, "idle": 1, "rest": 8}))
    assert shares(*sides, "-s", "dso", key="binary") == \
        {f"{old.path} -> {new.path}": (20, 20), other.path: (80, 80)}


def test_one_name_in_two_binaries_stays_two_rows():
    one, two = library("a/lib.so", "init", "x"), library("b/lib.so", "init", base=0x20000000)
    two.symbols = {"theirs": two.symbols["init"]}
    rows = compared(of_stacks("1", [one, two], {"init": 3, "theirs": 1}),
                    of_stacks("2", [one, two], {"init": 1, "theirs": 3}))["rows"]
    assert [(row["binary"], row["after"]) for row in rows] == [(two.path, 0.75), (one.path, 0.25)]


def test_the_compiler_s_suffixes_are_dropped():
    before = {"parse.isra.0": 2, "work": 4, "work.cold work": 1, "hash.llvm.123": 2, "a.part": 1}
    after = {"parse.constprop.0.isra.1": 2, "work.part.3 work": 5, "hash.llvm.77": 2, "a.part": 1}
    sides = [of_stacks(f"{name}.data", [library(f"{name}/app", *(key.split()[0] for key in counts),
                                                *["work"] * (counts is after))], counts)
             for name, counts in (("old", before), ("new", after))]
    assert shares(*sides) == \
        {"parse": (20, 20), "work": (50, 50), "hash": (20, 20), "a.part": (10, 10)}
    assert shares(*sides, "--callers", "work") == {"[no caller]": (50, 50)}


def test_a_go_function_called_cold_keeps_its_name():
    path = of_stacks("a", [library("app", "main.main", "main.cold")], {"main.cold main.main": 1})
    assert shares(path, path) == {"main.cold": (100, 100)}


def test_overloads_stay_apart_while_a_new_signature_or_hash_lines_up():
    before = {"_Z4worki": 1, "_Z4workd": 3, "_Z4loadi": 4, "_ZN3app3run17h0123456789abcdefE": 2}
    after = {"_Z4workd": 1, "_Z4worki.isra.0": 3, "_Z4loadl": 4,
             "_ZN3app3run17hfedcba9876543210E": 2}
    assert shares(of_stacks("a", [library("old/app", *before)], before),
                  of_stacks("b", [library("new/app", *after)], after)) == \
        {"work(int)": (10, 30), "work(double)": (30, 10), "load": (40, 40), "app::run": (20, 20)}


def test_static_functions_of_one_name_stay_apart():
    sources = {f"{name}.c": f"static int helper(void) {{ return 1; }} void *{name} = helper;"
               for name in ("parse", "print")}
    binary = library("app", sources=sources)
    first, second = re.findall(r"^(\w+) t helper", run("nm", "-n", "app").stdout, re.M)
    binary.symbols = {"first": 0x10000000 + int(first, 16), "second": 0x10000000 + int(second, 16)}
    assert shares(of_stacks("a", [binary], {"first": 1}), of_stacks("b", [binary], {"second": 1})) \
        == {"helper (parse.c)": (100, 0), "helper (print.c)": (0, 100)}


HIDDEN = {"hidden": ("hot", "cool"), "stripped": True}
COUNTS = {"hot api": 700, "cool api": 200, "api": 100}
SWAPPED = {"hot api": 200, "cool api": 700, "api": 100}


def test_stripped_functions_of_one_build_are_compared_by_address():
    binary = library("app", "hot", "cool", "api", **HIDDEN)
    hot, cool = (f"[app+{binary.symbols[name] - 0x10000000:#x}]" for name in ("hot", "cool"))
    assert shares(of_stacks("a", [binary], COUNTS), of_stacks("b", [binary], SWAPPED)) == \
        {hot: (70, 20), cool: (20, 70), "api": (10, 10)}


@pytest.mark.parametrize("new", ["new/app", "renamed"])
def test_stripped_functions_of_two_builds_are_added_up_and_that_is_said(new):
    """The same code has moved: `cool` is where `hot` was."""
    counts = {"hot": 700, "cool": 300}
    sides = (of_stacks("a", [library("old/app", "hot", "cool", "api", **HIDDEN)], counts),
             of_stacks("b", [library(new, "cool", "hot", "api", **HIDDEN)], counts))
    assert shares(*sides) == {"[unknown]": (100, 100)}
    assert "cannot be matched" in diff(*sides, "--fail-above", 0).stdout
    assert "cannot be matched" in diff(*sides, "-o", "a.svg").stderr


def test_a_build_is_said_to_differ_only_if_both_ids_are_known():
    binary = library("app", "hot", "cool", "api")
    of_stacks("listed", [binary], COUNTS)
    binary.build_id = ""
    of_stacks("unlisted", [binary], COUNTS)
    of_stacks("rebuilt", [library("app", "cool", "hot", "api")], COUNTS)
    assert "not the same build" in diff("listed", "rebuilt").stdout
    assert "not the same build" not in diff("listed", "unlisted").stdout


def test_a_side_without_symbols_is_no_regression_but_hides_none():
    old, new = library("old/app", "hot", "cool", "api"), library("new/app", "api", "hot", "cool",
                                                                 **HIDDEN)
    sides = of_stacks("a", [old], COUNTS), of_stacks("b", [new], COUNTS)
    assert shares(*sides) == shares(*sides[::-1]) == {"[unknown]": (90, 90), "api": (10, 10)}
    assert "lacks symbols after" in diff(*sides, "--fail-above", 0).stdout
    diff(of_stacks("a", [old], {**COUNTS, "hot api": 300}), "b", "--fail-above", 5,
         status=REGRESSED)
    os.remove(new.path)
    assert shares(*sides) == {"[unknown]": (100, 100)}


def test_a_binary_that_neither_side_can_name_is_pointed_out():
    binary = library("app", "hot", "cool", "api")
    sides = of_stacks("a", [binary], COUNTS), of_stacks("b", [binary], SWAPPED)
    os.remove("app")
    assert "no change inside it can be seen" in diff(*sides, "--fail-above", 5).stdout


def test_a_stripped_copy_of_one_build_gets_the_other_side_s_names():
    named = library("old/app", "hot", "cool", "api", hidden=HIDDEN["hidden"])
    stripped = library("new/app", "hot", "cool", "api", **HIDDEN)
    assert named.build_id == stripped.build_id
    assert shares(of_stacks("a", [named], COUNTS), of_stacks("b", [stripped], SWAPPED)) == \
        {"hot": (70, 20), "cool": (20, 70), "api": (10, 10)}


def test_lines_of_two_builds_line_up_by_file_name_with_a_warning():
    sides = [of_stacks(f"{name}.data", [library(f"{name}/app", sources={
        f"{name}/code.c": f"int work(void) {{ return {len(name)}; }}"})], {"work": 1})
        for name in ("old", "newer")]
    row, = compared(*sides, "-s", "line")["rows"]
    assert (row["file"], row["line"], row["before"], row["after"]) == ("code.c", 1, 1, 1)
    assert "lines may have moved" in diff(*sides, "-s", "line").stdout


@pytest.fixture
def jit_sides():
    """Makes two recordings of JIT code with these names, which a perf map gives."""
    pid, base = os.getpid(), 0x7000000
    path = Path(f"/tmp/perf-{pid}.map")

    def make(*sides):
        names = sorted({name for side in sides for name in side})
        path.write_text("".join(f"{base + 16 * at:x} 10 {name}\n" for at, name in enumerate(names)))
        for number, counts in enumerate(sides):
            script = Script()
            script.seed(pid, "node")
            script.map(pid, base, base + 0x10000, "//anon", kind=ANON)
            script.start()
            for name, count in counts.items():
                script.sample(pid, [base + 16 * names.index(name)], count=count)
            yield script.write("file", str(number))

    yield make
    path.unlink(missing_ok=True)


@pytest.mark.parametrize("old, new, name", [
    ("JS:*fib /srv/app.js:1:13", "JS:*fib /srv/app.js:2:13", "JS:fib"),
    ("JS:~fib /srv/41/app.js:1:13", "JS:*fib /srv/42/app.js:9:1", "JS:fib"),
    ("JS:^get x file:///a b/f3a/a.mjs:1:2", "JS:+get x file:///a b/9bc/a.mjs:3:2", "JS:get x"),
    ("JS:*emit node:events:465:44", "JS:*emit node:events:470:44", "JS:emit"),
    ("py::work:/srv/41/a.py", "py::work:/srv/42/a.py", "py::work"),
    ("[JIT] work@/srv/a.rb:3", "[JIT] work@/srv/a.rb:4", "[JIT] work")],
    ids=["line", "release", "blanks", "built in", "python", "ruby"])
def test_a_jit_s_function_is_matched_without_its_line_tier_or_release(jit_sides, old, new, name):
    other = "JS:*fib /srv/lib.js:1:13"
    rows = compared(*jit_sides({old: 3, other: 1}, {new: 3, other: 1}))["rows"]
    assert [(row["symbol"], row["before"], row["after"]) for row in rows] == \
        [(name, 0.75, 0.75), ("JS:fib", 0.25, 0.25)]


@pytest.mark.parametrize("before, after, wanted", [
    ({10: 1, 11: 3, 12: 6}, {11: 1, 12: 3, 13: 6},
     {"11": (10, 10), "12": (30, 30), "13": (60, 60)}),
    ({10: 2, 50: 8}, {12: 8, 60: 2}, {"12": (20, 80), "60": (80, 20)}),
    ({10: 2, 50: 7}, {11: 2, 30: 1, 51: 7}, {"11": (22, 20), "30": (0, 10), "51": (78, 70)}),
    ({10: 2, 50: 7, 90: 1}, {5: 1, 10: 2, 50: 7},
     {"5": (0, 10), "10": (20, 20), "50": (70, 70), "90 (before)": (10, 0)})],
    ids=["all moved", "two edits", "one more sampled", "others sampled"])
def test_namesakes_in_one_file_are_matched_by_their_order(jit_sides, before, after, wanted):
    sides = jit_sides(*({f"JS:*run /a.js:{line}": count for line, count in side.items()}
                        for side in (before, after)))
    assert shares(*sides) == {f"JS:run:{line}": pair for line, pair in wanted.items()}


def test_each_of_many_moved_files_finds_its_own_partner(jit_sides):
    files = [f"{folder}/{name}.js" for folder in ("a", "b", "a/b", "v2")
             for name in ("index", "dex", "part_1", "part_2", "part_12")]
    rows = compared(*jit_sides(*({f"JS:*f /srv/{release}/{file}:1": count
                                  for count, file in enumerate(files, 1)}
                                 for release in ("3fa9c", "e07b1"))))["rows"]
    assert sorted((row["before_samples"], row["after_samples"]) for row in rows) == \
        [(count, count) for count in range(1, len(files) + 1)]


def test_any_name_stays_text():
    sides = by_thread({"a": 500}, {"a": 400, b"\x1b[2J\xff\"\\": 100})
    done = diff(*sides, "--fail-above", 5, status=REGRESSED)
    assert r'\x1b[2J\xff"\\ grew' in done.stderr and r'\x1b[2J\xff"\\' in done.stdout
    assert compared(*sides)["rows"][0]["thread"] == '\x1b[2J\\xff"\\'
