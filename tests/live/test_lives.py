"""Lives that break other tracers, judged by perf's symbols and by each workload's own /proc."""
import os
import re
import signal
import sys
import time
from bisect import bisect
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from support import oracle, perf
from support.harness import (IN_GUEST, Recording, read_line, run, spawn, synthtrace, tell,
                             workload)
from support.oracle import assert_ran, expect, read_run, ready_life, replay
from support.preload import preloading
from tools.bench.sides import children_of

pytestmark = pytest.mark.privileged

SCALE = 10 if IN_GUEST else 1
NAMES = [b"a) R 1 (b", b"[x] ]", b"two\nlines", b"back\\slash\\n", b"  lead", b"Tgid:\t1",
         b"\nPPid:\t0", b"\xff\xfe\xc3", b"fifteen-bytes-x"]


def code_ranges(maps):
    return [(int(start, 16), int(end, 16))
            for start, end in re.findall(r"^(\w+)-(\w+) ..x", maps, re.M)]


def subject(record):
    """The (pid, tid) that a record is about. A FORK's header names the parent."""
    if record.kind in ("FORK", "EXIT"):
        return tuple(map(int, re.match(r"\((\d+):(\d+)\)", record.text).groups()))
    return record.pid, record.tid


def lives_of_threads(path, pid):
    lives = defaultdict(list)
    for record in perf.records(path):
        if record.kind in ("FORK", "EXIT") and subject(record)[0] == pid:
            lives[subject(record)[1]].append(record.kind)
    return lives


@pytest.mark.parametrize("attach", ["before", "during", "after"])
def test_a_survivor_loads_a_library_after_the_leader_has_exited(attach):
    process = ready_life("dead-leader", oracle.libraries()[0])
    if attach == "before":
        recording = Recording("-p", process.pid)
    tell(process)
    if attach == "during":
        recording = Recording("-p", process.pid)
    expect(process, "gone")
    if attach == "after":
        recording = Recording("-p", process.pid)
    tell(process)
    span = read_run(process)
    path = recording.wait()
    assert_ran(path, (span, "library_alpha"))
    replay(path)
    exits = [record for record in perf.records(path) if record.kind == "EXIT"]
    assert len(exits) == 3 and subject(exits[-1]) == (process.pid, process.pid)


def test_a_thread_fails_one_exec_and_succeeds_at_the_next():
    Path("no-program").write_bytes(b"\x7fELF, but no more")
    os.chmod("no-program", 0o755)
    process = ready_life("thread-exec", "./no-program", workload("lives-fixed"), "reload",
                         oracle.libraries()[1])
    recording = Recording("-d", "-p", process.pid)
    tell(process)
    before = read_run(process)
    expect(process, "ready")
    tell(process)
    after = read_run(process)
    path = recording.wait()
    assert before.tid != process.pid == after.tid
    assert_ran(path, (before, "between_execs"), (after, "library_beta"))
    replay(path, "-d")
    execs = [record for record in perf.records(path) if record.text.startswith(" exec")]
    assert [record.text for record in execs] == [f" exec: lives-fixed:{after.tid}/{after.tid}"]


def test_a_child_runs_the_library_that_its_parent_has_since_replaced():
    process = ready_life("inherit", *oracle.libraries())
    recording = Recording("-p", process.pid)
    tell(process)
    parent, child = read_run(process), read_run(process)
    assert parent.address == child.address
    assert_ran(recording.wait(), (parent, "library_beta"), (child, "library_alpha"))
    replay(recording.path)


def test_a_child_has_the_code_that_was_mapped_when_it_was_forked():
    process = ready_life("fork-race", 300 // SCALE)
    recording = Recording("-F", 0, "-p", process.pid)
    tell(process)
    assert replay(recording.wait())["checkpoints"] == 300 // SCALE + 1


@pytest.mark.pidns
@pytest.mark.parametrize("seed", ["proc", "auto"])
def test_processes_that_shared_a_space_before_the_attach_change_together(seed):
    """Both have gone by the time that the tracer hears of the change."""
    process = ready_life("share-space")
    with Recording("-a", "-F", 0, "--seed", seed) as recording:
        oracle.freeze(recording)
        tell(process)
        process.wait()
        oracle.thaw(recording)
    replay(recording.path)


@pytest.mark.parametrize("seed", ["auto", "proc"])
def test_a_target_that_lives_in_its_parents_space_changes_with_it(seed):
    process = ready_life("share-space")
    child, = children_of(process.pid)
    recording = Recording("-p", child, "-F", 0, "--seed", seed)
    tell(process)
    assert replay(recording.wait())["checkpoints"]


def test_each_library_at_one_address_gets_its_own_samples():
    alpha, beta = oracle.libraries()
    process = ready_life("reload", alpha, beta, alpha)
    recording = Recording("-p", process.pid)
    tell(process)
    spans = [read_run(process) for _ in range(3)]
    assert len({span.address for span in spans}) == 1
    assert_ran(recording.wait(), *zip(spans, ["library_alpha", "library_beta", "library_alpha"]))
    replay(recording.path)


@pytest.mark.parametrize("hooks", ["auto", "portable"])
def test_libraries_that_change_places_every_millisecond_are_never_confused(hooks):
    names = ["library_alpha", "library_beta"] * (200 // SCALE)
    process = ready_life("flicker", *oracle.libraries() * (200 // SCALE))
    recording = Recording("--hooks", hooks, "-F", 4999, "-p", process.pid)
    tell(process)
    spans = [read_run(process) for _ in names]
    starts = [span.start for span in spans]
    judged = 0
    for sample in perf.samples(recording.wait()):
        turn = bisect(starts, sample.time) - 1
        if turn >= 0 and sample.time <= spans[turn].end:
            assert sample.symbol != "[unknown]" or sample.frames[0].file != "[unmapped]"
            assert {*sample.symbols} & {*names} <= {names[turn]}
            judged += sample.symbol == names[turn]
    assert judged > len(names) / 4


def test_code_that_mremap_has_moved_keeps_its_name():
    process = ready_life("move", oracle.libraries()[0])
    recording = Recording("-p", process.pid)
    tell(process)
    here, there = read_run(process), read_run(process)
    assert here.address != there.address
    assert_ran(recording.wait(), (here, "library_alpha"), (there, "library_alpha"))
    replay(recording.path)


@pytest.mark.pidns
@pytest.mark.parametrize("seed", ["proc", "auto"])
def test_no_thread_of_a_relay_is_missed_or_doubled(seed):
    process = ready_life("relay", 200 // SCALE, 3000 // SCALE)
    recording = Recording("-F", 0, "--seed", seed, "-p", process.pid)
    ready = time.monotonic_ns()
    legs = [[int(word) for word in line.split()]
            for line in process.communicate("\n")[0].splitlines()]
    lives = lives_of_threads(recording.wait(), process.pid)
    del lives[process.pid]
    due = Counter(tid for tid, alive_at, stayed in legs if stayed or alive_at > ready)
    known = Counter(tid for tid, _, _ in legs)
    assert sum(due.values()) >= 3000 // SCALE
    for tid in {*due, *lives}:
        count = len(lives[tid]) // 2
        assert lives[tid] == ["FORK", "EXIT"] * count and due[tid] <= count <= known[tid], tid


@pytest.mark.pidns
def test_every_short_process_has_its_fork_exec_maps_and_exit_in_order():
    program = workload("lives-fixed")
    process = oracle.swarm(2000 // SCALE, program, "note")
    with Recording("-a") as recording:
        pids = oracle.release(process)
    assert replay(recording.path)["checkpoints"] == len(pids)
    stories = defaultdict(str)
    for record in perf.records(recording.path):
        if record.kind != "MMAP2" or record.text.endswith((str(program), "libc.so.6")):
            stories[subject(record)[0]] += record.kind + " "
    # On arm64 libc's first segment is its code: it is mapped over all of libc, and then again.
    maps = 4 if os.uname().machine == "aarch64" else 2
    for pid in pids:
        assert re.fullmatch("FORK (MMAP2 )*COMM (MMAP2 ){%d}EXIT " % maps, stories[pid]), pid


@pytest.mark.pidns
def test_a_pid_that_is_used_again_inherits_nothing():
    process = ready_life("reuse-pid", *oracle.libraries())
    with Recording("-a", "-d") as recording:
        tell(process)
        first = read_run(process)
        second = oracle.run_next_owner(process)
    assert (first.tid, first.address) == (second.tid, second.address)
    assert_ran(recording.path, (first, "library_alpha"), (second, "library_beta"))
    replay(recording.path, "-d")


@pytest.mark.pidns
@pytest.mark.parametrize("seed", ["proc", "auto"])
def test_processes_exec_and_exit_in_the_middle_of_the_scan(seed):
    programs = workload("lives"), workload("lives-fixed")
    loops = [oracle.life("exec-loop", "stop", *programs) for _ in range(3)]
    storm = oracle.swarm(10**6)
    tell(storm)
    with Recording("-a", "-F", 0, "--seed", seed) as recording:
        Path("stop").touch()
        assert [loop.wait() for loop in loops] == [0] * len(loops)
        os.killpg(storm.pid, signal.SIGKILL)
        storm.wait()
    assert replay(recording.path)["checkpoints"] == len(loops)

    # Only the storm's last child may outlive the recording; no other is left behind or doubled.
    lives, files = defaultdict(list), defaultdict(set)
    for record in perf.records(recording.path):
        pid = subject(record)[0]
        if record.kind in ("FORK", "EXIT"):
            lives[pid].append(record.kind)
        elif record.kind == "MMAP2" and not record.time:
            files[pid].add(record.text.split()[-1])
    children = [life for pid, life in sorted(lives.items()) if pid > recording.process.pid]
    assert all(life == ["FORK", "EXIT"] for life in children[:-1])
    assert not any(files[loop.pid] >= set(map(str, programs)) for loop in loops)


# Holds the exec hook back for a while, and then stops the processes in $LOOPS.
LATE_EXEC_HOOK = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
int bpf_raw_tracepoint_open(const char *name, int fd)
{
    if (name && !strcmp(name, "sched_process_exec"))
        system("sleep 0.1; kill -STOP $LOOPS; sleep 0.1");
    return ((int (*)(const char *, int))dlsym(RTLD_NEXT, __func__))(name, fd);
}
"""


@pytest.mark.pidns
@pytest.mark.parametrize("seed", ["proc", "auto"])
def test_programs_that_came_and_went_while_the_hooks_were_attached_leave_no_maps(seed):
    programs = workload("lives"), workload("lives-fixed")
    loops = [oracle.life("exec-loop", "stop", *programs) for _ in range(3)]
    late = preloading(LATE_EXEC_HOOK, LOOPS=" ".join(str(loop.pid) for loop in loops))
    path = Recording("-a", "-F", 0, "--seed", seed, "--duration", 0, env=late).wait()
    for loop in loops:
        assert ") T " in Path(f"/proc/{loop.pid}/stat").read_text()
        recorded = synthtrace("maps", "-i", path, "-p", loop.pid).stdout
        assert code_ranges(recorded) == code_ranges(Path(f"/proc/{loop.pid}/maps").read_text())


@pytest.mark.pidns
def test_a_zombie_is_left_out_and_a_stopped_process_is_not():
    process = oracle.life("undead")
    zombie, stopped = map(int, read_line(process).split())
    expect(process, "ready")
    with Recording("-a") as recording:
        assert ") T " in Path(f"/proc/{stopped}/stat").read_text()
        tell(process)
        span = read_run(process)
        process.wait()
    assert zombie not in {subject(record)[0] for record in perf.records(recording.path)}
    assert_ran(recording.path, (span, "between_execs"))
    replay(recording.path)


@pytest.mark.guest
@pytest.mark.parametrize("seed", ["proc", "auto"])
def test_kernel_threads_have_a_name_and_no_maps(seed):
    assert Path("/proc/2/comm").read_text() == "kthreadd\n"
    path = Recording("-a", "-d", "--seed", seed, "--duration", 0).wait()
    records = perf.records(path)
    threads = {subject(record)[0] for record in records
               if record.kind == "FORK" and record.text.endswith("(2:2)")} | {2}
    names = {record.text.split(": ")[1].rsplit(":", 1)[0] for record in records
             if record.kind == "COMM" and record.pid in threads}
    assert {"kthreadd", "ksoftirqd/0", "kworker/0:0H"} <= names
    assert not [record for record in records if record.kind == "MMAP2" and record.pid in threads]


@pytest.mark.parametrize("seed", ["proc", "auto"])
def test_thread_names_hold_any_bytes(seed):
    process = oracle.life("names", *NAMES)
    tids = {int(read_line(process)) for _ in NAMES}
    expect(process, "ready")
    recording = Recording("--seed", seed, "-p", process.pid)
    tell(process)
    replay(recording.wait())
    shown = run("perf", "script", "-i", recording.path, "--show-task-events", text=False).stdout
    for name in NAMES:
        bearers = re.findall(b"PERF_RECORD_COMM: " + re.escape(name) + rb":\d+/(\d+)", shown)
        assert len(tids & set(map(int, bearers))) == 2, name


def comparable(record):
    """Anonymous mappings carry the ID of their run, under which its JIT names are kept."""
    return record._replace(text=re.sub(r" \d+(\]: \S+ //anon)$", r"\1", record.text))


@pytest.mark.pidns
@pytest.mark.parametrize("pages", [[], ["-d"]], ids=["code", "all-pages"])
def test_every_source_of_the_seed_gives_the_same_records(pages):
    Path("ready").write_text("\n")
    churn = spawn(oracle.churns()[0], os.getcwd(), 5, 3, env={**os.environ, "CHURN_LINGER": "1"})
    crowd = spawn(workload("crowd"), 200, 500, 0)
    named = oracle.life("names", *NAMES[:2], *NAMES[3:6])
    headless = ready_life("dead-leader", "unused")
    tell(headless)
    for process, word in (churn, "still"), (crowd, "ready"), (headless, "gone"), (named, "ready"):
        while read_line(process) != word:
            continue
    pids = ",".join(str(process.pid) for process in (churn, crowd, named, headless))

    def seed(*flags):
        path = Recording(*pages, *flags, "-F", 0, "--duration", 0, "-p", pids).wait()
        return [comparable(record) for record in perf.records(path) if not record.time]

    expected = seed("--seed", "proc", "-j", 1)
    assert len(expected) > 450
    for flags in ("proc", "-j", 2), ("proc", "-j", 7), ("auto",):
        assert seed("--seed", *flags) == expected, flags
    if not IN_GUEST:
        assert seed("--seed", "iter") == expected


@pytest.mark.pidns
@pytest.mark.parametrize("pages", [[], ["-d"]], ids=["code", "all-pages"])
def test_a_seed_of_all_that_is_written_during_the_scan_has_the_same_records(pages):
    """Among them are a file's data long before its code, a zombie and a dead leader."""
    read_line(spawn(sys.executable, "-c", "import mmap, os, sys; kept = mmap.mmap(os.open("
                    "sys.argv[1], 0), 0, prot=mmap.PROT_READ); print(flush=True); input()",
                    workload("lives")))
    children = [spawn(workload("crowd"), 0, 0, 600 // SCALE), oracle.life("undead"),
                ready_life("dead-leader", "unused"), spawn(workload("crowd"), 20, 9000, 20)]
    tell(children[2])
    for process, word in zip(children, ["ready", "ready", "gone", "ready"]):
        while read_line(process) != word:
            continue

    def seed(*flags):
        recording = Recording(*pages, *flags, "-F", 0, "--duration", 0, "-a")
        ours = {os.getpid(), recording.process.pid}
        return sorted(comparable(record) for record in perf.records(recording.wait())
                      if not record.time and record.pid not in ours)

    expected = seed("--seed", "proc")
    assert len(expected) > 6 * 600 // SCALE
    assert seed("-j", 1) == expected
    assert seed("-j", 2) == expected
