"""What each reader shows of Python frames, after the process has gone."""
import json
import gzip
import os
import re
import time
from pathlib import Path

import pytest

from support.harness import (SLOWDOWN, SYNTHTRACE, Recording, need_program, read_line, run, spawn,
                             synthtrace, tell, wait_until)
from support.python_stacks import SHAPES, SYSTEM_PYTHON, samples_in
from support.report import folded

pytestmark = pytest.mark.privileged
COMMAND = ["-F", 997 // SLOWDOWN, "--", SYSTEM_PYTHON, SHAPES, "callbacks", "names"]
# From the root: the script, C's qsort, the callback, and the function that works.
IN_ORDER = (r"Py_BytesMain;.*;<module> \(shapes.py\);callbacks \(shapes.py\);.*qsort.*;"
            r"callbacks.<locals>.<lambda> \(shapes.py(:\d+)?\);burn \(shapes.py\)")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("python") / "perf.data"
    synthtrace("-o", path, *COMMAND)
    return path


def assert_in_order(stacks):
    inside = [stack for stack in stacks if "qsort" in stack and "burn" in stack]
    assert inside and all(re.search(IN_ORDER, stack) for stack in inside), inside
    # For perf, the sampled address always ends the stack.
    assert not any("_PyEval_EvalFrameDefault;" in stack for stack in inside)
    assert any("処理 (ucs2.py);burn" in stack for stack in stacks)


def perf_stacks(text):
    return [";".join(line.split(None, 1)[1] for line in reversed(sample.splitlines()) if line)
            for sample in text.split("\n\n")]


def test_perf_shows_the_names_from_the_file(recorded):
    """As root it may read /proc/kcore, and then forgets the symbols that it had before."""
    script = run(need_program("perf"), "script", "-i", recorded, "-F", "ip,sym").stdout
    assert_in_order(perf_stacks(script))
    assert sum(bool(re.search(r"\bfe0\w{13} \[unknown", s)) for s in script.split("\n\n")) <= 1
    assert "\x1b" not in script
    report = run("perf", "report", "-i", recorded, "--stdio", "-g", "none", "-s", "sym").stdout
    assert re.search(r"\d\d\.\d+%.* burn \(shapes.py\)", report)


def test_perf_and_report_show_the_names_from_a_pipe():
    Path("pipe").write_bytes(run(SYNTHTRACE, "-o", "-", *COMMAND, text=False).stdout)
    perf = run("sh", "-c", f"cat pipe | {need_program('perf')} script -i - -F ip,sym")
    assert_in_order(perf_stacks(perf.stdout))
    assert_in_order(run("sh", "-c", f"cat pipe | {SYNTHTRACE} report -i - --format folded")
                    .stdout.splitlines())
    synthtrace("convert", "-i", "pipe", "-o", "perf.data")
    assert_in_order([";".join(stack) for stack in folded("perf.data")])


def test_reports_have_names_files_and_lines(recorded):
    assert_in_order([";".join(stack) for stack in folded(recorded)])
    source = SHAPES.read_text().splitlines()
    line = source.index("            work()") + 1
    assert f"{SHAPES}:{line}\n" in synthtrace("report", "-i", recorded, "-s", "line").stdout
    listing = synthtrace("annotate", "-i", recorded, "burn").stdout
    assert "def burn(" in listing and re.search(rf"%.* {line} +work\(\)", listing)
    synthtrace("report", "-i", recorded, "--format", "pprof", "-o", "out.pb.gz")
    profile = gzip.decompress(Path("out.pb.gz").read_bytes())
    assert b"burn (shapes.py)" in profile and bytes(SHAPES) in profile
    assert 'class="python ' in synthtrace("report", "-i", recorded, "--format", "svg").stdout
    assert b"must not be recorded" not in recorded.read_bytes()


@pytest.mark.host_only
def test_each_switched_file_names_its_own_frames():
    synthtrace("-o", "perf.data", "--switch-output", "64K", *COMMAND, "plain", "threads")
    names = [{name for stack in folded(path) for name in stack}
             for path in Path().glob("perf.data.*")]
    assert sum("burn (shapes.py)" in file for file in names) >= 2
    assert not any("[unknown] ()" in file for file in names)


def test_no_bpf_event_gives_a_native_chain_and_no_ksymbol():
    synthtrace("-o", "perf.data", "--no-bpf-event", *COMMAND)
    assert "KSYMBOL" not in run(need_program("perf"), "report", "--stats", "-i", "perf.data").stdout
    names = {name for stack in folded("perf.data") for name in stack}
    assert "_PyEval_EvalFrameDefault" in names and "burn (shapes.py)" not in names


@pytest.mark.host_only
def test_time_off_the_cpu_has_python_frames():
    synthtrace("-o", "events.json", "--format", "json", "--off-cpu", "--", SYSTEM_PYTHON, SHAPES,
               "sleeps")
    waits = [sample for sample in samples_in("events.json") if sample["event"] == "offcpu-time"]
    inside = sum(sample["period"] for sample in waits
                 if [frame["name"] for frame in sample.get("python_stack", [])]
                 == ["burn", "sleeps", "<module>"])
    assert inside > 0.04e9


@pytest.mark.host_only
def test_a_thread_that_waits_through_the_whole_recording_has_python_frames():
    process = spawn(SYSTEM_PYTHON, SHAPES, "wait")
    read_line(process)
    wait_until(lambda: ") S " in Path(f"/proc/{process.pid}/stat").read_text())
    Recording("--format", "json", "--off-cpu", "--duration", 0.3, "-p", process.pid).wait()
    line = SHAPES.read_text().splitlines().index("    sys.stdin.readline()") + 1
    assert {(sample["python_stack"][0]["name"], sample["python_stack"][0]["line"])
            for sample in samples_in("perf.data")} == {("wait", line)}


@pytest.mark.host_only
def test_top_names_python_functions():
    table = synthtrace("top", "--stdio", "--", SYSTEM_PYTHON, SHAPES, "plain").stdout
    assert "burn (shapes.py)" in table


NAMESAKES = """
def spin(n):
    for i in range(n): pass
f = lambda: spin(2000000)
g = lambda: spin(2000000)
class C:
    @property
    def x(self): spin(2000000)
    @x.setter
    def x(self, v): spin(2000000)
f(); g(); c = C(); c.x; c.x = 1
"""
CLASS_BODY = "C (app.py)"  # it runs for microseconds, and is sampled once in a while


SERVICE = """import os, sys, time
def serve():
    while time.process_time() < 0.2:  # hot
        pass
if os.fork():
    os.wait()
else:
    print(os.getpid(), flush=True)
    input()
    serve()
    print(flush=True)
    input()
"""


@pytest.mark.parametrize("edit, says", [
    (None, "# hot"), ("exit", "# hot"), ("before the recording", "may differ"),
    ("afterwards", "may differ"),
    ("elsewhere", "on another line")])
def test_annotate_shows_only_source_that_a_running_worker_can_have_loaded(edit, says):
    app = Path("app.py").absolute()
    app.write_text(SERVICE)
    # /proc gives a process's start in ticks.
    wait_until(lambda: time.time() > app.stat().st_ctime + 0.05)
    service = spawn(SYSTEM_PYTHON, app)
    pid = int(read_line(service))
    edited = SERVICE.replace("    while", "    # new\n    while")
    if edit == "before the recording":
        app.write_text(edited)
    with Recording("-p", pid):
        tell(service)
        read_line(service)
    if edit == "afterwards":
        app.write_text(edited)
        os.utime(app, (0, 0))
    if edit == "exit":
        tell(service)
        service.wait()
    os.mkdir("other")
    Path("other/app.py").write_text("\n" + SERVICE)
    options = ["--source-dir", "other"] * (edit == "elsewhere")
    text = synthtrace("annotate", *options, "serve").stdout
    if edit != "exit":
        tell(service)
    assert says in text and ("while" in text) == (says == "# hot")
    assert re.search(r"%.* 3\b", text)


def test_functions_with_one_name_in_one_file_have_a_row_each():
    Path("app.py").write_text(NAMESAKES)
    synthtrace("-o", "perf.data", "-F", 997 // SLOWDOWN, "--", SYSTEM_PYTHON, "app.py")
    names = {name.removeprefix("C.") for stack in folded("perf.data") for name in stack}
    assert {name for name in names if "app.py" in name} - {CLASS_BODY} == {
        "<module> (app.py)", "spin (app.py)", "<lambda> (app.py:4)", "<lambda> (app.py:5)",
        "x (app.py:7)", "x (app.py:9)"}


def test_a_comparison_matches_such_functions_by_their_order():
    for name, text in ("old", NAMESAKES), ("new", "# moved\n" + NAMESAKES):
        Path("app.py").write_text(text)
        synthtrace("-o", name, "-F", 997 // SLOWDOWN, "--", SYSTEM_PYTHON, "app.py")
    whole = synthtrace("diff", "old", "new", "--frames", "script", "--format", "json").stdout
    rows = [row for row in json.loads(whole)["rows"]
            if "app.py" in row.get("label", "") and row["label"] != CLASS_BODY]
    assert all(row["total_before"] and row["total_after"] for row in rows)
    assert {row["label"].removeprefix("C.") for row in rows} == {
        "<module> (app.py)", "spin (app.py)", "<lambda> (app.py:5)", "<lambda> (app.py:6)",
        "x (app.py:8)", "x (app.py:10)"}
