"""--off-cpu, judged by the workload's own clock and by the times of each thread's life."""
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

from support import perf
from support.harness import (IN_GUEST, SYNTHTRACE, Recording, read_line, run, spawn, synthtrace,
                             wait_until, workload)
from support.report import folded, profile, report
from support.users import LEAST, NOBODY, as_user

pytestmark = pytest.mark.privileged

WAITS = "-e", "offcpu-time"
RATE = ("-F", 199) if IN_GUEST else ()
# The portable hooks copy stacks as kernels before 6.16 must: at the return of a system call.
HOOKS = ["auto", "portable"]


def record(*arguments, options=()):
    """What the workload printed, by function."""
    done = synthtrace("--off-cpu", *RATE, *options, "-o", "perf.data", "--", workload("waits"),
                      *arguments)
    return {name: int(value) for name, value in map(str.split, done.stdout.splitlines())}


def through(stacks, *functions):
    return sum(weight for stack, weight in stacks.items() if set(functions) <= set(stack))


def waits_for_a_page(stack):
    """Any code can, since the kernel evicts and moves pages when it likes."""
    return "handle_mm_fault" in stack


def start_blocked(*command):
    process = spawn(*command)
    read_line(process)
    wait_until(lambda: all(task.read_text().rpartition(") ")[2][0] == "S"
                           for task in Path(f"/proc/{process.pid}/task").glob("*/stat")))
    return process


def deadlock():
    return start_blocked(workload("waits"), "deadlock")


def attach(*target, seconds=0.3):
    return synthtrace("--off-cpu", *RATE, *target, "--duration", seconds, "-o", "perf.data")


@pytest.mark.host_only
@pytest.mark.parametrize("hooks", HOOKS)
def test_short_and_long_waits_each_get_their_own_time(hooks):
    truth = record("mixed", 1, options=("--hooks", hooks))
    stacks = folded("perf.data", "--wall")
    for function, nanoseconds in truth.items():
        assert through(stacks, function) == pytest.approx(nanoseconds / 1000, rel=0.15), function
    assert through(stacks, "long_wait") == pytest.approx(truth["long_wait"] / 1000, rel=0.01)


def test_every_wait_has_the_stack_of_its_own_caller():
    record("mixed", 2 if IN_GUEST else 1, options=("--hooks", "portable"))
    sleeps = Counter()
    for stack, weight in folded("perf.data", *WAITS).items():
        if any("nanosleep" in name for name in stack) and "[runnable]" not in stack:
            sleeps[next((name for name in stack if name.endswith("_wait")), "cut")] += weight
    assert sleeps.keys() == {"short_wait", "medium_wait", "long_wait"}
    # Its 300 ms count from before the thread leaves the CPU, which an emulator can delay.
    assert sleeps["long_wait"] >= (270e6 if IN_GUEST else 299e6)


def lives_and_times(*arguments):
    """By thread: from its fork to its exit event, and the periods of its samples until then.

    The thread runs on in the kernel after that event, for a time that only samples show."""
    synthtrace("--off-cpu", "--format", "json", "-o", "events", "--", workload("waits"), *arguments)
    began, lives, times = {}, Counter(), Counter()
    for event in map(json.loads, Path("events").read_text().splitlines()):
        tid = event.get("tid")
        if event["type"] == "fork" and tid != event["pid"]:
            began[tid] = event["time"]
        elif event["type"] == "sample" and tid in began:
            times[tid] += event["period"]
        elif event["type"] == "exit" and tid in began:
            lives[tid] += event["time"] - began.pop(tid)
    return lives, times


# A brief thread gets one sample or none, so the sum over 15,000 has a deviation of 0.8%.
@pytest.mark.host_only
@pytest.mark.parametrize("arguments", [("starved", 1), ("brief", 15000)])
def test_time_on_and_off_the_cpu_adds_up_to_the_lives_of_threads(arguments):
    lives, times = lives_and_times(*arguments)
    assert sum(times[tid] for tid in lives) == pytest.approx(sum(lives.values()), rel=0.06)


@pytest.mark.host_only
@pytest.mark.parametrize("hooks", HOOKS)
def test_a_thread_that_lacks_a_cpu_is_runnable_and_not_blocked(hooks):
    truth = record("starved", 1, options=("--hooks", hooks))["compete"]
    stacks = folded("perf.data", *WAITS)
    assert through(stacks, "compete", "[runnable]") == pytest.approx(truth, rel=0.15)
    assert [stack for stack in stacks if "compete" in stack and "[runnable]" not in stack
            and not waits_for_a_page(stack)] == []


@pytest.mark.host_only
def test_stacks_are_copied_at_the_sampling_rate_and_not_at_each_switch():
    began = time.monotonic()
    with Recording("--off-cpu", "--", workload("waits"), "ping-pong", 100000) as recording:
        recording.wait()
    most = (time.monotonic() - began) * 997 * 2 * 2
    assert 0 < sum(recording.stats["chains"].values()) < min(most, 50000)


@pytest.mark.parametrize("how", ["auto", "dwarf"])
def test_a_deadlock_shows_the_callers_of_both_locks_and_is_not_disturbed(how):
    process = deadlock()
    switches = Path(f"/proc/{process.pid}/status").read_text().splitlines()[-2:]
    attach("-p", process.pid, "--call-graph", how)
    stacks = folded("perf.data", *WAITS)
    assert through(stacks, "main", "wants_first_lock") >= 0.29e9
    assert through(stacks, "wants_second_lock") >= 0.29e9
    assert len(stacks) == 2
    assert Path(f"/proc/{process.pid}/status").read_text().splitlines()[-2:] == switches


def test_frame_pointers_are_followed_in_a_thread_that_never_wakes():
    attach("-p", deadlock().pid, "--call-graph", "fp")
    assert through(folded("perf.data", *WAITS), "main") >= 0.29e9


def test_stock_perf_reads_the_waits_with_their_stacks():
    attach("-p", deadlock().pid)
    assert "offcpu-time" in perf.perf("evlist", "-i", "perf.data").stdout
    samples = perf.samples("perf.data")
    assert {"wants_first_lock", "wants_second_lock"} <= {n for s in samples for n in s.symbols}


def threads_with_waits():
    event, = profile("perf.data", *WAITS, "-s", "tid")["events"]
    return {row["tid"] for row in event["rows"]}


def test_one_thread_is_traced_without_the_others():
    pid = deadlock().pid
    other, = {int(name) for name in os.listdir(f"/proc/{pid}/task")} - {pid}
    attach("-t", other)
    assert threads_with_waits() == {other}


@pytest.mark.pidns
def test_all_processes_and_one_users_are_traced():
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    own = deadlock()
    other = start_blocked(*as_user(), shutil.copy(workload("waits"), folder), "deadlock")
    shutil.rmtree(folder)
    attach("-a")
    assert {own.pid, other.pid} <= threads_with_waits()
    attach("-u", NOBODY)
    assert threads_with_waits() & {own.pid, other.pid} == {other.pid}


@pytest.mark.guest
def test_a_cgroup_is_traced_without_what_is_beside_it(cgroup):
    member, outsider = deadlock(), deadlock()
    (cgroup / "cgroup.procs").write_text(str(member.pid))
    attach("-G", cgroup)
    assert threads_with_waits() & {member.pid, outsider.pid} == {member.pid}


def test_a_span_inside_one_wait_has_just_its_own_length():
    attach("-p", deadlock().pid, seconds=0.6)
    middle = max(sample.time for sample in perf.samples("perf.data")) / 1e9 - 0.3
    for start in (middle + step / 20 for step in range(-3, 3)):
        stacks = folded("perf.data", *WAITS, "--time", f"{start:.6f},{start + 0.05:.6f}")
        assert through(stacks, "wants_first_lock") == pytest.approx(50e6, abs=2000)


def reach(path):
    """When the first and the last record of a file's own were written."""
    events = [json.loads(line) for line in Path(path).read_text().splitlines()]
    waits = [event for event in events if event.get("event") == "offcpu-time"]
    return min(wait["time"] - wait["period"] for wait in waits), max(w["time"] for w in waits)


@pytest.mark.host_only
def test_each_rotated_file_has_the_waits_of_its_own_time():
    """With this many threads, waits are written only at the cuts."""
    sleepers = start_blocked(workload("waits"), "sleepers", 300)
    with Recording("--off-cpu", "-F", 19, "-p", sleepers.pid, "--format", "json",
                   "--switch-output", "100s") as recording:
        cuts = []
        for count in 1, 2, 3:
            asked = time.monotonic_ns()
            recording.process.send_signal(signal.SIGUSR2)
            wait_until(lambda: len(list(Path().glob("perf.data.*"))) == count)
            cuts.append((asked, time.monotonic_ns()))
    files = [reach(path) for path in sorted(Path().glob("perf.data.*"))[1:]]
    for (first, last), (asked, done), (asked_next, done_next) in zip(files, cuts, cuts[1:]):
        assert asked - 20e6 <= first <= done and asked_next <= last <= done_next


@pytest.mark.host_only
def test_each_interval_has_the_waits_of_its_own_time():
    """With this many threads, waits are written only at the cuts."""
    sleepers = start_blocked(workload("waits"), "sleepers", 299)
    text = synthtrace("top", "--off-cpu", "-F", 19, "-p", sleepers.pid, "--format", "json",
                      "--interval", 0.3, "--duration", 1.2).stdout
    intervals = [json.loads(line) for line in text.splitlines()][1:-1]
    assert intervals
    for interval in intervals:
        waits, = (event for event in interval["events"] if event["name"] == "offcpu-time")
        assert waits["period"] / 300 == pytest.approx(interval["duration_ns"], rel=0.6)


def pool(*options, threads=200, stall=False):
    """The share of the short waits by the workload and by the report, and the run's --stats."""
    with Recording("--off-cpu", *options, "--", workload("waits"), "pool", threads) as recording:
        if stall:
            read_line(recording.process)
            recording.process.send_signal(signal.SIGSTOP)
            for _ in range(3):
                read_line(recording.process)
            recording.process.send_signal(signal.SIGCONT)
        truth = dict(map(str.split, recording.process.stdout.read().decode().splitlines()))
        recording.wait()
    stacks = folded("perf.data", *WAITS)
    shares = [weight("pool_wait") / (weight("pool_wait") + weight("wait_for_end"))
              for weight in (lambda name: int(truth[name]), lambda name: through(stacks, name))]
    return *shares, recording.stats


@pytest.mark.host_only
@pytest.mark.parametrize("stall", [False, True])
def test_a_pool_of_threads_keeps_its_share_within_the_rate_and_while_the_recorder_stalls(stall):
    true, reported, stats = pool(stall=stall)
    assert reported == pytest.approx(true, abs=0.1)
    assert not stats["lost_samples"]


@pytest.mark.host_only
def test_the_frequency_bounds_the_samples_of_waits():
    true, reported, stats = pool("-F", 19, threads=100)
    assert reported == pytest.approx(true, abs=0.15)
    # It has 10,000 waits. A CPU may add 19 samples and, up to 16 CPUs, 29 waits in two phases.
    assert stats["samples"] < 1500 + 19 * os.cpu_count() + 58 * min(os.cpu_count(), 16)


@pytest.mark.host_only
@pytest.mark.pidns
def test_waits_during_exit_are_counted():
    done = run("unshare", "-n", SYNTHTRACE, "--off-cpu", "-o", "perf.data", "--",
               workload("waits"), "exit")
    lived = int(done.stdout.split()[1])
    assert through(folded("perf.data", "--wall"), "child") == pytest.approx(lived / 1000, rel=0.3)
    assert through(folded("perf.data", *WAITS), "child", "do_exit") > lived / 4


def test_without_the_privilege_a_wait_keeps_its_time_and_the_capability_is_named(account):
    other = start_blocked(*as_user(uid=NOBODY - 1), shutil.copy(workload("waits"), account.home),
                          "deadlock")
    done = account.run(LEAST, "--off-cpu", *RATE, "-p", other.pid, "--duration", 0.3, "-o",
                       "perf.data")
    assert re.search("user stacks.*CAP_SYS_PTRACE", done.stderr)
    stacks = folded("perf.data", *WAITS)
    assert through(stacks, "[truncated]") == sum(stacks.values()) >= 2 * 0.29e9


@pytest.mark.host_only
def test_python_frames_are_in_short_and_long_waits():
    Path("naps.py").write_text("import time\ndef nap(): time.sleep(.0002)\n"
                               "def rest(): time.sleep(.3)\nfor _ in range(999): nap()\n"
                               "time.sleep(.05)\nnap()\nrest()")
    synthtrace("--off-cpu", "--format", "json", "-o", "events", "--", sys.executable, "naps.py")
    waits = [line for line in Path("events").read_text().splitlines() if "offcpu-time" in line]
    for name, least in ("nap", 0.15e9), ("rest", 0.29e9):
        assert sum(json.loads(line)["period"] for line in waits if f'"{name}"' in line) > least


def test_plain_report_shows_cpu_time_and_mentions_the_waits():
    attach("-p", deadlock().pid)
    for form in "table", "folded", "json":
        done = report("perf.data", "--format", form)
        assert "offcpu-time" not in done.stdout
        assert "off the CPU" in done.stderr and "--wall" in done.stderr


@pytest.mark.host_only
def test_wall_time_is_one_table_and_one_graph_in_two_colours():
    record("mixed", 1)
    periods = sum(event["period"] for event in profile("perf.data", "--wall")["events"])
    assert sum(folded("perf.data", "--wall").values()) == pytest.approx(periods / 1000, rel=0.001)
    assert len(re.findall(r"^ +self +ms", report("perf.data", "--wall").stdout, re.M)) == 1
    graph = report("perf.data", "--wall", "--format", "svg").stdout
    assert re.search(r'class="user s\d waiting"><title>long_wait ', graph)
    assert re.search(r'class="\w+ s\d"><title>', graph[graph.index("<title>work "):])


def test_wall_needs_a_recording_of_waits():
    synthtrace("-o", "perf.data", "--", "true")
    assert "--off-cpu" in report("perf.data", "--wall", status=1).stderr


@pytest.mark.parametrize("conflict", [("-F", 0), ("-C", 0)])
def test_options_that_leave_no_waits_to_record_are_refused(conflict):
    assert conflict[0] in synthtrace("--off-cpu", *conflict, "--", "true", status=2).stderr
