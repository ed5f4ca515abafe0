"""--focus, --ignore, --hide, --frames, --invert and --no-idle, in each reading command."""
import json
import os
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

from support import perfdata
from support.firefox import tracks, weights
from support.harness import ROOT, need_program, run, synthtrace
from support.reading import save
from support.report import folded, profile, report
from support.script import ANON, SECOND, Binary, Script

JIT, KERNEL_CODE = 0x7000000, 0xffffffff81000100
STACKS = {("app", "main", "caller", "busy_alpha"): 8, ("app", "main", "first_thread"): 4,
          ("app", "main"): 2, ("other", "second_thread", "busy_alpha"): 1}


@pytest.fixture
def data():
    script, busy = Script(), Binary("busy")
    script.seed(1, "app", busy)
    script.seed(2, "other", busy)
    script.start()
    for (thread, *code), count in STACKS.items():
        script.sample(1 + (thread == "other"), busy.inside(*code[::-1]), count=count)
    return script.write("file")


@pytest.mark.parametrize("threads", [1, 3])
def test_chains_are_counted_after_the_filters(threads):
    def counted(*options):
        events = profile(ROOT / "tests/fixtures/format-2/python.data", "-j", threads,
                         *options)["events"]
        return sum(sum(event["chains"].values()) for event in events), \
            sum(event["samples"] for event in events)

    whole, some, rest = counted(), counted("--focus", "Job.run"), counted("--ignore", "Job.run")
    assert some[0] + rest[0] == whole[0] and 0 < some[0] <= some[1] < whole[1]


def lines(*arguments):
    return {" ".join(stack): count for stack, count in folded(*arguments).items()}


@pytest.mark.parametrize("options, wanted", [
    ("--focus alpha", {"app main caller busy_alpha": 8, "other second_thread busy_alpha": 1}),
    ("--focus ^first --focus ^second",
     {"app main first_thread": 4, "other second_thread busy_alpha": 1}),
    ("--focus alpha --ignore caller", {"other second_thread busy_alpha": 1}),
    ("--ignore ^app$", {"other second_thread busy_alpha": 1}),
    ("--focus caller --hide caller", {"app main busy_alpha": 8}),
    ("--hide alpha|_thread$", {"app main caller": 8, "app main": 6, "other [thread other]": 1}),
    ("--hide /busy$", {"app [thread app]": 14, "other [thread other]": 1}),
    (r"--focus (?i)(?:FIRST)[\w]+?\d*$", {"app main first_thread": 4}),
    ("--focus caller --invert", {"app busy_alpha caller main": 8})])
def test_patterns_keep_drop_and_hide(data, options, wanted):
    assert lines(data, *options.split()) == wanted


@pytest.mark.parametrize("options", [["focus", "alpha"], ["ignore", "_thread"], ["hide", "alpha"],
                                     ["focus", r"busy\.c$"], ["hide", "^(caller|main)$"]])
def test_patterns_mean_what_they_do_in_pprof(data, options):
    report(data, "-o", "all.pb.gz")
    top = run(need_program("go"), "tool", "pprof", "-top", "-nodefraction=0",
              "-{}={}".format(*options), "all.pb.gz").stdout
    theirs = {name: (int(own), int(total))
              for own, total, name in re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(\S+)$",
                                                 top, re.M) if name not in ("app", "other")}
    rows = profile(data, f"--{options[0]}", options[1])["events"][0]["rows"]
    assert theirs and theirs == {row["symbol"]: (row["self"], row["total"]) for row in rows
                                 if row["symbol"] != "[thread app]"}


def test_every_format_and_command_is_filtered_alike(data):
    options = "--ignore", "second", "--hide", "alpha"
    wanted = {("main", "caller"): 8, ("main", "first_thread"): 4, ("main",): 2}
    assert weights(tracks(data, *options)) == wanted
    for form in "table", "json", "svg":
        assert "busy_alpha" not in report(data, "--format", form, *options).stdout
    assert "line" not in profile(data, *options)["frames"][1]
    rows = json.loads(synthtrace("diff", data, data, "--format", "json", *options).stdout)["rows"]
    assert {row["symbol"]: row["after_samples"] for row in rows} == \
        {stack[-1]: count for stack, count in wanted.items()}
    assert "57.14%" in synthtrace("annotate", "-i", data, *options, "caller").stdout


def test_an_inverted_graph_starts_with_the_sampled_functions(data):
    for command in ("report", data), ("diff", data, data, "-s", "comm"):
        graph = synthtrace(*command, "--format", "svg", "--invert").stdout
        rows = dict(re.findall(r'<title>(\w+) \([^<]*</title><rect x="[^"]*" y="(\d+)"', graph))
        assert int(rows["app"]) < int(rows["busy_alpha"]) < int(rows["caller"])
    assert "--invert is for" in report(data, "--invert", status=2).stderr


def test_a_pattern_that_is_wrong_or_matches_nothing_is_named(data):
    for bad in "(", "a[", "":
        assert f"--hide '{bad}' is no regular" in report(data, "--hide", bad, status=2).stderr
    assert "--ignore: no frame matches 'absent'" in report(data, "--ignore", "absent").stderr
    assert "none of the 15 samples" in report(data, "--focus", "absent").stderr


@pytest.fixture
def mixed():
    """A JIT's functions between those of its runtime, and a thread that runs none."""
    pid, script, busy = os.getpid(), Script(), Binary("busy", 0x55000000)
    path = Path(f"/tmp/perf-{pid}.map")
    path.write_text(f"{JIT:x} 10 JS:*outer\n{JIT + 16:x} 10 JS:*inner\n")
    script.seed(pid, "vm", busy)
    script.map(pid, JIT, JIT + 0x1000, "//anon", kind=ANON)
    script.fork(pid, pid, tid=pid + 1)
    script.comm(pid, "collector", tid=pid + 1)
    script.start()
    main, alpha = busy.inside("main", "busy_alpha")
    script.sample(pid, [alpha, JIT + 17, JIT + 1, main], count=5)
    script.sample(pid, [alpha, JIT + 1, main], kernel=[KERNEL_CODE], count=2)
    script.sample(pid, [alpha], tid=pid + 1)
    yield script.write("file", "mixed")
    path.unlink()


@pytest.mark.parametrize("kind, wanted", [
    ("script", {"vm JS:*outer JS:*inner": 5, "vm JS:*outer": 2, "collector [thread collector]": 1}),
    ("user", {"vm main JS:*outer JS:*inner busy_alpha": 5, "vm main JS:*outer busy_alpha": 2,
              "collector busy_alpha": 1}),
    ("kernel", {"vm [thread vm]": 5, "vm [unknown]": 2, "collector [thread collector]": 1})])
def test_one_kind_of_frame_is_kept(mixed, kind, wanted):
    assert lines(mixed, "--frames", kind) == wanted
    assert lines(mixed, "--frames", "all") == lines(mixed)


def test_a_name_that_was_copied_from_a_report_matches_only_itself(mixed):
    assert sum(lines(mixed, "--focus", "[unknown]").values()) == 2
    assert sum(lines(mixed, "--focus", "JS:*inner").values()) == 5


def test_a_table_of_a_runtime_s_internals_suggests_the_program_s_frames(mixed, data):
    assert "88% is in the runtime or the kernel; --frames script" in report(mixed).stdout
    for other in report(mixed, "--frames", "script"), report(mixed, "-s", "comm"), report(data):
        assert "--frames" not in other.stdout


def test_threads_that_only_wait_for_work_can_be_left_out():
    Path("lock.c").write_text("void pthread_mutex_lock(void) {} void epoll_wait(void) {}")
    run(need_program("gcc"), "-shared", "-nostdlib", "-Wl,--build-id", "-o", "lib.so", "lock.c")
    library = Binary(os.path.abspath("lib.so"), 0x400000)
    lock, poll = (library.symbols[name] for name in ("pthread_mutex_lock", "epoll_wait"))
    fields = perfdata.IDENTIFIER | perfdata.IP | perfdata.TID | perfdata.TIME | perfdata.PERIOD
    clock, waits = (perfdata.Event(fields, ids=[number]) for number in (1, 2))
    waits.attr = waits.attr[:8] + perfdata.words(10) + waits.attr[16:]
    names = struct.pack("<II", 2, 128) + b"".join(
        event.attr + struct.pack("<I", 1) + perfdata.string(name) + perfdata.words(*event.ids)
        for event, name in ((clock, "cpu-clock"), (waits, "offcpu-time")))
    records = []
    for pid, (name, busy, wait) in enumerate(
            [("idle", 9, poll), ("worker", 11, poll), ("worker", 0, poll), ("stuck", 0, lock)], 1):
        records += [clock.comm(pid, 1, name),
                    clock.map(pid, 2, library.start, library.path, offset=library.offset,
                              inline_id=bytes.fromhex(library.build_id)),
                    *[clock.sample(pid, SECOND, poll, period=10**6)] * busy,
                    waits.sample(pid, 2 * SECOND, wait, period=(1000 - busy) * 10**6)]
    data = save(perfdata.file_form([clock, waits], records, {12: names}))
    assert folded(data, "--wall", "--no-idle") == Counter(
        {("worker", "epoll_wait"): 10**6, ("stuck", "pthread_mutex_lock"): 10**6})
    assert "left out 2 idle threads" in report(data, "--wall", "--no-idle").stderr


def test_idle_threads_are_known_only_with_waits(data):
    assert "--off-cpu" in report(data, "--no-idle", status=1).stderr
