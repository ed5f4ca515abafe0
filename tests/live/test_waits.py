"""Wakers, `waits` and `critical-path`, judged by causes that the workloads plant and time."""
import functools
import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from support.firefox import tracks
from support.harness import (IN_GUEST, ROOT, SYNTHTRACE, Recording, need_program, read_line, run,
                             spawn, synthtrace, tell, wait_until, workload)
from support.report import FORMATS

pytestmark = pytest.mark.privileged

RATE = ("-F", 199) if IN_GUEST else ()
GIL = """
import os, sys, threading, time
def planted_cause():
    while not over: pass
def hold():
    go.wait()
    planted_cause()
def victim_waits():
    start = time.monotonic_ns() + 10**7
    time.sleep(0.01)
    return start, time.monotonic_ns()
sys.setswitchinterval(0.3)
# On one CPU, the holder cannot let go between the victim's timeout and its next wait.
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
over, go, start, end = False, threading.Event(), 0, 0
threading.Thread(target=hold).start()
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
go.set()
while end - start < 3e8:
    start, end = victim_waits()
over = True
print("victim", threading.get_native_id(), start, end)
"""
MAKEFILE = """
all: link quick1 quick2
link: generate
\tsleep 0.21
generate:
\tsleep 0.62
quick%:
\tsleep 0.1
"""
NINJA = """
rule sleep
  command = sleep $time
build generate: sleep
  time = 0.62
build link: sleep generate
  time = 0.21
build quick1: sleep
  time = 0.1
build quick2: sleep
  time = 0.1
"""


def record(*command, options=()):
    """The lines that the command printed, as lists of numbers by their first word."""
    done = synthtrace("--off-cpu", *RATE, *options, "-o", "perf.data", "--", *command)
    return {name: [*map(int, rest)] for name, *rest in map(str.split, done.stdout.splitlines())}


def waits(*arguments, key="waits"):
    return json.loads(synthtrace("waits", "--format", "json", *arguments).stdout)[key]


def lacks_a_waker():
    return any(not wait["waker"] and "unfinished" not in wait
               and wait["duration"] - wait["runnable"] > 10e6
               for file in Path().glob("perf.data*") for wait in waits(file))


def needs_every_waker(test):
    """A kernel may skip a hook, a few times in a thousand. Then the test gets another recording."""
    @functools.wraps(test)
    def attempts(**arguments):
        for _ in range(2):
            try:
                return test(**arguments)
            except (AssertionError, TypeError):
                if not lacks_a_waker():
                    raise
            os.mkdir("again")
            os.chdir("again")
        return test(**arguments)
    return attempts


def path(*arguments):
    """Microseconds by stack."""
    lines = synthtrace("critical-path", "--format", "folded", *arguments).stdout.splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def span(victim):
    tid, *times = victim
    return "-t", tid, "--time", ",".join(f"{time // 10**9}.{time % 10**9:09}" for time in times)


def share(stacks, pattern):
    return sum(weight for stack, weight in stacks.items() if re.search(pattern, stack)) / \
        sum(stacks.values())


def assert_blamed(victim, cause, innocent="innocent"):
    """A busy machine makes any thread on the path wait for a CPU, and an emulator miss ticks."""
    stacks = path(*span(victim))
    assert sum(stacks.values()) == pytest.approx((victim[2] - victim[1]) / 1000, abs=len(stacks))
    assert not share(stacks, innocent), stacks
    noise = ("[runnable]", "[not sampled]") if IN_GUEST else "[runnable]"
    stacks = {stack: weight for stack, weight in stacks.items()
              if re.search(cause, stack) or not stack.endswith(noise)}
    assert share(stacks, cause) >= (0.8 if IN_GUEST else 0.95), stacks


@pytest.mark.parametrize("mode", ["convoy", "chain", "pipe", "unix", "sleep", "retries",
                                  pytest.param("tcp", marks=pytest.mark.host_only)])
@needs_every_waker
def test_the_path_of_a_wait_leads_to_its_planted_cause(mode):
    assert_blamed(record(workload("causes"), mode)["victim"], "planted_cause")


@pytest.mark.host_only
@pytest.mark.heavy
@needs_every_waker
def test_the_path_of_a_wait_leads_to_a_slow_fsync():
    if run("stat", "-f", "-c", "%T", ".").stdout == "tmpfs\n":
        pytest.skip("the tests' folder is on no disk")
    assert_blamed(record(workload("causes"), "fsync")["victim"], "planted_cause;.*fsync")


@pytest.mark.host_only
@needs_every_waker
def test_the_path_of_a_wait_for_the_gil_leads_to_its_holder():
    assert_blamed(record(sys.executable, "-c", GIL)["victim"], "hold .*;planted_cause")


@pytest.mark.host_only
@pytest.mark.heavy
@pytest.mark.parametrize("mode, cause", [("monitor", "^holder;.*plantedCause"),
                                         ("collector", "^(GC Thread|VM Thread)")])
@needs_every_waker
def test_the_path_of_a_java_thread_leads_to_its_planted_cause(mode, cause):
    run(need_program("javac"), "-d", ".", ROOT / "tests/workloads/Causes.java")
    victim = record("java", "-XX:+UseParallelGC", "-cp", ".", "Causes", mode)["victim"]
    assert_blamed(victim, cause, innocent="Compiler")


@pytest.mark.guest
def test_the_path_ends_in_a_wait_for_a_cpu_if_the_holder_is_throttled(cgroup):
    (cgroup.parent / "cgroup.subtree_control").write_text("+cpu")
    (cgroup / "cpu.max").write_text("2000 100000")
    victim = record("env", f"SERVER_CGROUP={cgroup}/cgroup.procs", workload("causes"),
                    "pipe")["victim"]
    stacks = path(*span(victim))
    assert share(stacks, r"^server;.*\[runnable\]$") >= 0.95, stacks


@pytest.mark.host_only
@pytest.mark.parametrize("tool, name, text", ids=["make", "ninja"],
                         argvalues=[("make", "Makefile", MAKEFILE),
                                    ("ninja", "build.ninja", NINJA)])
@needs_every_waker
def test_the_path_of_a_build_names_the_chain_of_commands_that_set_its_length(tool, name, text):
    Path(name).write_text(text)
    synthtrace("--off-cpu", "--args", "-o", "perf.data", "--", need_program(tool), "-j4")
    steps = synthtrace("critical-path").stdout
    assert re.findall(r"% +(sleep [\d.]+) \(\d+\): waiting for (?:a timer|something)", steps) == \
        ["sleep 0.62", "sleep 0.21"], steps
    whole = float(re.search(r": ([\d.]+) ms", steps)[1])
    rows = re.findall(r"^ *[\d.]+ +([\d.]+) +[\d.]+%", steps, re.M)
    assert sum(map(float, rows)) == pytest.approx(whole, abs=0.001 * len(rows))
    assert "a sum" in synthtrace("tree", "-l").stderr


@needs_every_waker
def test_a_long_wait_is_listed_whole_with_its_waker():
    printed = record(workload("causes"), "pipe")
    tid, start, end = printed["victim"]
    wait = waits("--focus", "victim_waits")[0]
    assert wait["tid"] == tid
    assert start <= wait["start"] and wait["start"] + wait["duration"] <= end
    assert wait["duration"] > (end - start) / 2
    assert wait["stack"].index("main") < wait["stack"].index("victim_waits")
    waker = wait["waker"]
    assert [waker["pid"], waker["tid"], waker["comm"]] == [*printed["culprit"], "server"]
    assert waker["stack"].index("main") < waker["stack"].index("serve")
    assert not any("bpf_" in name for name in waker["stack"])
    table = synthtrace("waits", "--focus", "victim_waits").stdout
    assert re.search(rf"woken by server {waker['tid']} in .* < serve", table), table
    assert waits("-c", "innocent", "--focus", "victim_waits") == []
    markers = {marker.name for track in tracks("perf.data").values() for marker in track.markers}
    assert {"wakes", "woken by"} <= markers


def test_a_timer_is_not_blamed_on_the_thread_that_it_interrupts():
    record("taskset", "-c", min(os.sched_getaffinity(0)), workload("causes"), "convoy")
    kinds = Counter(wait["waker"]["kind"] for wait in waits("--focus", "^usleep$") if wait["waker"])
    assert kinds.keys() == {"timer"}


@needs_every_waker
def test_a_waker_outside_the_targets_gives_its_name_and_no_user_stack():
    reader = spawn("sh", "-c", "echo; read line; echo; read line")
    read_line(reader)
    wait_until(lambda: Path(f"/proc/{reader.pid}/stat").read_text().split()[2] == "S")
    with Recording("--off-cpu", "-F", 9999, "-p", reader.pid):
        run("sleep", 0.01)
        tell(reader)
        read_line(reader)
    wait, = (wait for wait in waits() if wait.get("began_earlier"))
    waker = wait["waker"]
    assert (waker["pid"], waker["traced"]) == (os.getpid(), False)
    assert waker["comm"] == Path("/proc/self/comm").read_text().strip()
    assert not any("Py" in name or name == "_start" for name in waker["stack"])
    assert "waiting for an untraced process" in synthtrace("critical-path").stdout
    processes = json.loads(synthtrace("tree", "--format", "json").stdout)["processes"]
    assert [process["pid"] for process in processes] == [reader.pid]


@pytest.mark.host_only
def test_rare_waits_keep_their_start_and_length_while_a_pool_is_thinned():
    lines = synthtrace("--off-cpu", "-F", 99, "-o", "perf.data", "--", workload("waits"), "pool",
                       100).stdout.split()
    truth = [(int(name.partition("@")[2]), int(length))
             for name, length in zip(lines[::2], lines[1::2]) if "@" in name]
    found = [wait for wait in waits("--focus", "rare_wait") if wait["duration"] > wait["runnable"]]
    assert len(found) == len(truth) == 5
    for wait, (start, length) in zip(sorted(found, key=lambda wait: wait["start"]), truth):
        assert start <= wait["start"] and wait["start"] + wait["duration"] <= start + length
    assert sum(wait["duration"] > 99e6 for wait in found) >= 4
    groups = {name: max((group for group in waits("--group", key="groups")
                         if name in group["stack"]), key=lambda group: group["total"])
              for name in ("rare_wait", "pool_wait")}
    rare, pool = groups.values()
    assert not rare["estimated"] and 3 <= rare["count"] == rare["recorded"] <= 5
    assert pool["estimated"] and 9e6 < pool["median"] <= pool["p99"] <= pool["max"]
    assert pool["count"] > 2 * pool["recorded"]
    assert "~" in synthtrace("waits", "--group").stdout


@pytest.mark.host_only
@needs_every_waker
def test_a_wait_is_in_one_piece_across_rotated_files():
    reader = spawn("sh", "-c", "echo; read line; echo; read line")
    read_line(reader)
    with Recording("--off-cpu", "-p", reader.pid, "--switch-output", "0.3s"):
        wait_until(lambda: list(Path().glob("perf.data.2*")))
        tell(reader)
        read_line(reader)
    files = sorted(Path().glob("perf.data.2*"))
    before, whole = waits(files[0])[0], waits(*files)
    same, = (wait for wait in whole if wait["start"] == before["start"])
    assert before["unfinished"] and "unfinished" not in same
    assert same["duration"] > before["duration"] and same["waker"]["pid"] == os.getpid()


@pytest.mark.host_only
@needs_every_waker
def test_a_pipe_and_any_number_of_threads_give_the_same_waits_and_every_format_has_the_path():
    pipe = "perf.data.pipe"
    run("sh", "-c", '"$0" --off-cpu -o - -- sh -c "$1 chain > printed" | cat > "$2"',
        SYNTHTRACE, workload("causes"), pipe)
    wait = span([*map(int, Path("printed").read_text().split()[-3:])])
    for command in ("waits", *wait), ("critical-path", *wait):
        streamed = run("sh", "-c", 'cat "$0" | "$@" -', pipe, SYNTHTRACE, *command).stdout
        assert {synthtrace(*command, pipe, "-j", jobs).stdout.replace(pipe, "-")
                for jobs in (1, 3)} == {streamed}
    for form in {*FORMATS, "firefox"} - {"pprof", "html"}:
        assert "planted_cause" in synthtrace(*command, pipe, "--format", form).stdout
    synthtrace(*command, pipe, "-o", "path.pb.gz")
    assert "planted_cause" in run("zcat", "path.pb.gz").stdout
    synthtrace(*command, pipe, "-o", "path.html")
    assert "no thread 1" in synthtrace("critical-path", pipe, "-t", 1, status=1).stderr


@pytest.mark.parametrize("command", ["waits", "critical-path"])
def test_a_recording_without_single_waits_is_refused_with_what_to_do(command):
    for name in "busy-pipe", "waits":
        done = synthtrace(command, ROOT / f"tests/fixtures/format-2/{name}.data", status=1)
        assert "--off-cpu" in done.stderr and not done.stdout
