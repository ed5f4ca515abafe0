"""When events are dropped, the recording says so, names no wrong code, and mends itself."""
import os
import re
import threading
import time
from pathlib import Path

import pytest

from support import oracle, perf
from support.harness import IN_GUEST, Recording, read_line, spawn, tell, wait_until, workload
from support.oracle import expect, freeze, matches_now, read_run, replay, thaw

pytestmark = pytest.mark.pidns

SMALL = "--buffer", "64K"
OVERFLOW = 150  # short processes: several times what the small ring holds
RATE = 67 if IN_GUEST else 199  # their samples must not fill the other ring


def start_storm(seed, rounds):
    """The random workload, waiting for the file `ready`."""
    rounds = min(rounds, 4) if IN_GUEST else rounds
    return spawn(oracle.churns()[0], os.getcwd(), seed, rounds, *oracle.churns(),
                 env=oracle.noting(CHURN_IDLE="1", CHURN_LINGER="1"))


def assert_loss_is_told(recording, path):
    assert re.search(r"\blost\b", recording.stderr, re.I)
    counts = [int(record.text.split()[-1]) for record in perf.records(path)
              if record.kind == "LOST"]
    assert sum(counts) > 0
    assert sum(counts) == recording.stats["lost_changes"]


def assert_mends(recording, path, storm, pages):
    """The maps become exact while the recording runs, and before that no page was wrong."""
    wait_until(lambda: matches_now(path, storm.pid, *pages), "the repair")
    mended = time.monotonic_ns()
    tell(storm)
    assert storm.wait() == 0
    recording.wait()
    return mended


@pytest.mark.parametrize("pages", [[], ["-d"]], ids=["code", "all-pages"])
def test_a_stopped_tracer_counts_its_loss_and_mends_the_maps(pages):
    storm = start_storm(41, 4)
    recording = Recording(*SMALL, *pages, "-p", storm.pid)
    freeze(recording)
    Path("ready").write_text("\n")
    expect(storm, "still")
    thaw(recording)
    mended = assert_mends(recording, recording.path, storm, pages)
    assert replay(recording.path, *pages, "-l", mended)["unknown"]
    assert_loss_is_told(recording, recording.path)


@pytest.mark.parametrize("pages", [[], ["-d"]], ids=["code", "all-pages"])
def test_repairs_in_the_middle_of_a_storm_name_no_wrong_code(pages):
    storm = start_storm(42, 15)
    recording = Recording("--buffer", "256K", *pages, "-p", storm.pid)
    Path("ready").write_text("\n")
    over = threading.Event()

    def stutter():
        while not over.wait(0.1):
            freeze(recording)
            over.wait(0.1)
            thaw(recording)

    stutterer = threading.Thread(target=stutter)
    stutterer.start()
    try:
        expect(storm, "still")
    finally:
        over.set()
        stutterer.join()
    mended = assert_mends(recording, recording.path, storm, pages)
    assert replay(recording.path, *pages, "-l", mended)["LOST"]


def test_a_slow_reader_costs_events_but_never_the_truth():
    storm = start_storm(43, 12)
    recording = Recording(*SMALL, "-d", "-p", storm.pid, output="-")
    Path("ready").write_text("\n")
    expect(storm, "still")
    with open("piped", "wb") as piped:
        reader = spawn("cat", stdin=recording.process.stdout, stdout=piped)
    mended = assert_mends(recording, "piped", storm, ["-d"])
    assert reader.wait() == 0
    replay("piped", "-d", "-l", mended)
    assert_loss_is_told(recording, "piped")


@pytest.mark.parametrize("target", ["-a", "-p"])
def test_missed_forks_execs_and_exits_are_mended(target):
    alpha, beta = oracle.libraries()
    flood = oracle.swarm(OVERFLOW)
    forker = oracle.ready_life("mayflies", 1, workload("lives"), "reload", alpha)
    execer = spawn("sh", "-c", f'read line; exec {workload("lives")} reload {beta}',
                   env=oracle.noting())
    leaver = spawn("cat")
    threader = spawn(workload("busy"), "wait", "start", "wait", "join")
    pids = ",".join(str(process.pid) for process in (flood, forker, execer, leaver, threader))
    with Recording(*SMALL, "-F", 199, target, *[pids] * (target == "-p")) as recording:
        freeze(recording)
        oracle.release(flood)
        for process in forker, execer, threader:
            tell(process)
        expect(forker, "ready")
        expect(execer, "ready")
        threads = [int(word) for word in read_line(threader).split()[1:]]
        leaver.communicate()
        child = next(int(stat.parent.name) for stat in Path("/proc").glob("[0-9]*/stat")
                     if stat.read_text().split()[3] == str(forker.pid))
        thaw(recording)
        for pid in child, execer.pid:
            wait_until(lambda: matches_now(recording.path, pid), "the repair")
        tell(forker)
        forked = read_run(forker)
        tell(execer)
        execed = read_run(execer)
        threader.communicate("\n")
        execer.wait()
        read_line(forker)
    oracle.assert_ran(recording.path, (forked, "library_alpha"), (execed, "library_beta"))
    replay(recording.path)
    told = [record.kind + record.text for record in perf.records(recording.path)]
    for start in [f"FORK({child}:{child}):({forker.pid}:", f"COMM exec: lives:{execer.pid}/",
                  f"EXIT({leaver.pid}:{leaver.pid})",
                  *(f"FORK({threader.pid}:{tid})" for tid in threads),
                  f"COMM: first:{threader.pid}/{threads[0]}"]:
        assert sum(text.startswith(start) for text in told) == 1, start
    assert_loss_is_told(recording, recording.path)


def test_samples_from_an_uncertain_span_resolve_to_nothing_in_perf():
    flood = oracle.swarm(OVERFLOW)
    process = oracle.ready_life("inherit", *oracle.libraries())
    with Recording(*SMALL, "-F", RATE, "--call-graph", "none",
                   "-p", f"{flood.pid},{process.pid}") as recording:
        freeze(recording)
        oracle.release(flood)
        tell(process)
        parent, child = read_run(process), read_run(process)
        process.wait()
        thaw(recording)
    samples = perf.samples(recording.path)
    for span in parent, child:
        in_library = [sample.symbol for sample in oracle.samples_in(samples, span)
                      if abs(sample.frames[0].address - span.address) < 4096]
        assert set(in_library) == {"[unknown]"}
    assert not {sample.symbol for sample in samples} & {"library_alpha", "library_beta"}


def test_a_process_whose_fork_was_lost_does_not_get_the_code_of_its_pids_last_owner():
    """perf keeps a process's maps after its EXIT, until a FORK wipes them."""
    flood = oracle.swarm(OVERFLOW)
    process = oracle.ready_life("reuse-pid", *oracle.libraries())
    with Recording(*SMALL, "-a", "-F", RATE, "--call-graph", "none") as recording:
        tell(process)
        first = read_run(process)
        wait_until(lambda: any(record.text.startswith(f"({first.tid}:") and record.kind == "EXIT"
                               for record in perf.records(recording.path)), "the first's EXIT")
        freeze(recording)
        oracle.release(flood)
        second = oracle.run_next_owner(process)
        thaw(recording)
    samples = perf.samples(recording.path)
    assert perf.top_symbol(oracle.samples_in(samples, first)) == "library_alpha"
    assert "library_alpha" not in {sample.symbol for sample in oracle.samples_in(samples, second)}


def test_a_parent_is_mended_after_the_loss_of_what_its_vfork_child_did():
    flood = oracle.swarm(OVERFLOW)
    process = oracle.ready_life("borrow-space")
    recording = Recording(*SMALL, "-F", 0, "-p", f"{flood.pid},{process.pid}")
    freeze(recording)
    oracle.release(flood)
    tell(process)
    expect(process, "done")
    thaw(recording)
    assert matches_now(recording.stop(), process.pid)


@pytest.mark.host_only
def test_a_walk_that_is_cut_short_counts_as_loss_and_is_mended():
    """A hook takes a step for each directory of each path, and has a million of them."""
    deep = Path(*["d"] * 200)
    deep.mkdir(parents=True)
    for name in "one", "two":
        (deep / name).touch()
    process = oracle.ready_life("vast-fork", 8000, deep / "one", deep / "two")
    with Recording("--buffer", "16M", "-F", 0, "-p", process.pid) as recording:
        tell(process)
        child = int(read_line(process))
        wait_until(lambda: matches_now(recording.path, child), "the repair")
    assert_loss_is_told(recording, recording.path)


@pytest.mark.guest
def test_a_pid_beyond_the_limit_at_the_start_is_traced_or_told_as_lost():
    limit = Path("/proc/sys/kernel/pid_max")
    before = int(limit.read_text())
    process = oracle.swarm(1, workload("lives"), "note")
    try:
        with Recording("-F", 0, "-p", process.pid) as recording:
            limit.write_text(str(before * 8))
            Path("/proc/sys/kernel/ns_last_pid").write_text(str(before * 4))
            assert oracle.release(process)[0] > before
    finally:
        limit.write_text(str(before))
    if recording.stats["lost_changes"]:
        assert_loss_is_told(recording, recording.path)
    else:
        replay(recording.path)
