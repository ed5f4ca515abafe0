"""`top` without a terminal, judged by what the workloads are known to run."""
import fcntl
import json
import os
import re
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from support.harness import (IN_GUEST, SYNTHTRACE, read_line, run, spawn, synthtrace, tell,
                             wait_until, workload)
from support.profile import build_id, in_container, private_tmp

pytestmark = pytest.mark.privileged

# The fewest samples for a millisecond of CPU time. Emulation on a busy host misses many ticks.
LEAST = 0.2 if IN_GUEST else 0.6


def intervals(*arguments, **options):
    text = synthtrace("top", "--format", "json", *arguments, **options).stdout
    return [json.loads(line) for line in text.splitlines()]


def rows(interval):
    return interval["events"][0]["rows"]


def added_up(some, *keys, count="self"):
    sums = Counter()
    for row in (row for interval in some for row in rows(interval)):
        sums[tuple(row[key] for key in keys) if keys[1:] else row[keys[0]]] += row[count]
    return +sums


class Top:
    """A running top. It has printed its first interval, so it misses nothing from then on."""

    def __init__(self, *arguments):
        self.spawned = time.monotonic_ns()
        self.process = spawn(SYNTHTRACE, "top", "--format", "json", "--interval", 0.1, *arguments)
        self.seen = []
        self.next()

    def next(self):
        self.seen.append(json.loads(self.process.stdout.readline()))
        return self.seen[-1]

    def until_now(self):
        now, first = time.monotonic_ns(), len(self.seen)
        while self.spawned + sum(one["duration_ns"] for one in self.seen) < now:
            self.next()
        return self.seen[first:]

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.seen += map(json.loads, self.process.stdout)
        assert self.process.wait() == 0
        return self.seen


def test_each_interval_has_only_its_own_samples_and_the_last_part_is_printed():
    seen = intervals("--interval", 0.1, "--", "sh", "-c",
                     f"{workload('busy')} 250; sleep 0.35; {workload('busy-beta')} 250")
    names = ["".join(sorted({name[5] for name in added_up([one], "symbol") if "busy_" in name}))
             for one in seen]
    assert re.fullmatch(r"-*(a-*)+-(b-*)+", "".join(name or "-" for name in names))
    assert {one["duration_ns"] for one in seen[1:-1]} == {10**8}
    assert seen[-1]["duration_ns"] <= 10**8
    sums = added_up(seen, "symbol")
    assert all(250 * LEAST < sums[name] < 400 for name in ("busy_alpha", "busy_beta"))


def test_an_interval_is_shaped_like_a_report():
    only, = intervals("--interval", 600, "--", workload("busy"), 100)
    synthtrace("-o", "perf.data", "--", workload("busy"), 100)
    report = json.loads(synthtrace("report", "--format", "json").stdout)
    assert only.keys() == report.keys()
    assert only["events"][0].keys() == report["events"][0].keys()
    assert rows(only)[0].keys() == rows(report)[0].keys()
    assert (rows(only)[0]["symbol"], rows(only)[0]["build_id"]) == ("busy_alpha", build_id("busy"))


@pytest.mark.parametrize("duration, count", [(0.4, 2), (0.5, 3)])
def test_a_duration_gives_its_intervals_and_no_sliver(duration, count):
    sleeper = spawn("sleep", 600)
    assert len(intervals("-p", sleeper.pid, "--interval", 0.2, "--duration", duration)) == count


def test_tables_go_to_stdout_and_the_commands_output_and_status_are_passed_on():
    result = synthtrace("top", "--", "sh", "-c", f"{workload('busy')} 100 say; exit 7", status=7)
    assert re.search(r"^ *\d+\.\d+% +\d+ +\d+\.\d+% +\d+ +busy_alpha +/.*/busy$", result.stdout,
                     re.M)
    assert re.search(r"^pid \d+$", result.stderr, re.M) and "pid" not in result.stdout.split()
    assert os.listdir() == ["home"] and not os.listdir("home")


def test_it_takes_the_views_of_report():
    seen = intervals("--callers", "busy_alpha", "--", workload("busy"), 100)
    assert added_up(seen, "symbol", count="total").most_common(1)[0][0] == "caller"
    seen = intervals("-s", "comm,dso", "--", workload("busy"), "start", "join")
    assert {key for key, _ in added_up(seen, "thread", "binary").most_common(2)} == {
        ("first", str(workload("busy"))), ("second", str(workload("busy")))}


def test_it_takes_the_filters_of_frames():
    seen = intervals("--focus", "^caller$", "--hide", "alpha", "--frames", "user", "--",
                     workload("busy"), 100)
    own = added_up(seen, "symbol")
    assert own.most_common(1)[0][0] == "caller" and "busy_alpha" not in own
    assert added_up(seen, "symbol", count="total")["caller"] == sum(own.values())


def test_one_thread_is_followed_until_it_ends():
    busy = spawn(workload("busy"), "start", "wait", "join", "wait")
    top = Top("-t", read_line(busy).split()[1])
    tell(busy)
    sums = added_up(map(json.loads, top.process.stdout), "symbol")
    assert sums["first_thread"] > 50 and not sums["second_thread"]
    assert top.process.wait() == 0


@pytest.mark.pidns
def test_without_a_target_it_names_processes_that_have_exited():
    top = Top("-s", "process,symbol")
    ran = {(int(run(workload(name), "say", 30).stdout.split()[1]), name, function)
           for name, function in [("busy", "busy_alpha"), ("busy-beta", "busy_beta")] * 3}
    sums = added_up(top.stop(), "pid", "process", "symbol")
    assert {key for key in sums if key[2].startswith("busy_")} == ran


@pytest.mark.guest
def test_a_cgroup_is_a_target_and_a_key(cgroup):
    top = Top("-G", cgroup, "-s", "cgroup,symbol")
    run(workload("busy-beta"), 200)
    run("sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; exec {workload('busy')} 200")
    sums = added_up(top.stop(), "cgroup", "symbol")
    assert {key for key in sums if "busy_" in key[1]} == {(f"/{cgroup.name}", "busy_alpha")}


def test_a_library_that_is_replaced_at_one_path_and_address_gets_its_own_names():
    path = Path("library.so").absolute()
    shutil.copy(workload("libbusy.so"), path)
    busy = spawn(workload("busy"), "say", "wait", path, "wait", path)
    read_line(busy)
    top = Top("-p", busy.pid)
    tell(busy)
    address = read_line(busy)
    while "library_alpha" not in added_up(top.seen, "symbol"):
        top.next()
    os.replace(shutil.copy(workload("libbusy-beta.so"), "new.so"), path)
    tell(busy)
    assert read_line(busy) == address
    sums = added_up(top.stop(), "symbol", "build_id")
    ours = {key: count for key, count in sums.items() if key[0].startswith("library_")}
    assert ours.keys() == {("library_alpha", build_id("libbusy.so")),
                           ("library_beta", build_id("libbusy-beta.so"))}
    assert min(ours.values()) > 100 * LEAST


def test_kernel_and_bpf_frames_are_named():
    sums = added_up(intervals("--", workload("filtered")), "symbol", "binary", count="total")
    assert any(name.endswith("slow_filter") and binary == "[bpf]" for name, binary in sums)
    assert any("send" in name and binary == "[kernel.kallsyms]" for name, binary in sums)


@pytest.mark.pidns
@pytest.mark.parametrize("contained", [False, True])
def test_a_perf_map_is_read_again_as_it_grows(contained):
    def run_until(line, condition):
        tell(jit, line)
        read_line(jit)
        assert any(map(condition, top.until_now())), f"no interval shows '{line}'"

    private_tmp()
    script = 'exec 3<"$1"; mount -t tmpfs none /tmp; exec /proc/self/fd/3'
    jit = spawn(*in_container(script, workload("jit_grows")) if contained
                else [workload("jit_grows")])
    read_line(jit)
    top = Top()
    for slot, name in enumerate(["early", "later", "latest"]):
        run_until(f"{slot} {name}", lambda one: name in added_up([one], "symbol"))
    run_until("0 reused", lambda one: "reused" in added_up([one], "symbol"))
    top.stop()


def test_a_reader_that_stalls_loses_nothing_and_one_that_leaves_ends_the_run():
    busy = spawn(workload("busy"), "say", "wait", 700, "say", "wait")
    read_line(busy)
    top = Top("-p", busy.pid, "--interval", 0.01)
    fcntl.fcntl(top.process.stdout, fcntl.F_SETPIPE_SZ, 16384)
    tell(busy)
    read_line(busy)
    while added_up(top.seen, "symbol")["busy_alpha"] < 700 * LEAST:
        top.next()
    while top.next()["samples"]:
        pass
    assert max(one["duration_ns"] for one in top.seen[1:]) > 10**7
    assert not sum(one["lost_records"] for one in top.seen)
    top.process.stdout.close()
    assert top.process.wait() == 0


@pytest.mark.parametrize("arguments, complaint", [
    (["--interval", "0"], "seconds from 0.01"), (["-F", "0"], "nothing to show"),
    (["--format", "svg"], "table|json"), (["-a", "-p", "1"], "cannot be combined")])
def test_bad_options_are_refused(arguments, complaint):
    assert complaint in synthtrace("top", *arguments, status=2).stderr


@pytest.mark.pidns
@pytest.mark.host_only
@pytest.mark.parametrize("processes, binaries", [
    (500, 150), pytest.param(100000, 1000, marks=[pytest.mark.heavy, pytest.mark.timeout(900)])])
def test_memory_is_flat_over_short_processes_and_different_binaries(processes, binaries):
    program = workload("touch_pages-static").read_bytes()
    own_id = bytes.fromhex(build_id("touch_pages-static"))
    spawner = spawn(workload("spawner"), 0, 1)
    read_line(spawner)

    def peak_after(processes, binaries):
        for _ in range(processes // 500):
            tell(spawner, "spawn 500")
            read_line(spawner)
        for _ in range(binaries):
            path = Path(f"copy-{os.urandom(8).hex()}").absolute()
            path.write_bytes(program.replace(own_id, os.urandom(len(own_id))))
            path.chmod(0o700)
            run(path, 2000)
        status = Path(f"/proc/{top.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10

    with open("intervals", "w") as output:
        top = spawn(SYNTHTRACE, "top", "--format", "json", "--interval", 0.1, "-s",
                    "process,symbol", stdout=output)
    wait_until(lambda: os.path.getsize("intervals"))
    # The store lets go of idle binaries in rounds, so it levels off only after a few hundred.
    before = peak_after(500, 300)
    after = peak_after(processes, binaries)
    top.send_signal(signal.SIGINT)
    assert top.wait() == 0
    with open("intervals") as lines:
        sums = added_up(map(json.loads, lines), "symbol", "build_id", count="total")
    named = {build for name, build in sums if name == "touch_pages"}
    print(f"{before >> 10} KiB, then {after >> 10} KiB; {len(named)} binaries named")
    assert len(named) > 0.9 * (300 + binaries)
    assert after - before < 16 << 20
