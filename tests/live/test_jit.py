"""
Names for JIT code. While a workload runs a piece of code, its thread has that code's name, which
is the truth for every sample.
"""
import os
import re
import time
from collections import Counter
from pathlib import Path

import pytest

from support import perf
from support.harness import (SYNTHTRACE, Recording, need_program, read_line, run, synthtrace,
                             tell, wait_until, workload)
from support.profile import finish, in_container, private_tmp, start
from support.report import leaves, profile, report

pytestmark = pytest.mark.pidns

ANONYMOUS, AMBIGUOUS, STALE = "anonymous", "ambiguous", "stale-map"
RECORDERS = ["file", "pipe", "no-cache",
             *(pytest.param(how, marks=pytest.mark.heavy) for how in ("perf", "perf-pipe"))]


def steps(text):
    return [workload("jit_steps"), *text.split()]


def boxed(command):
    script = 'exec 3< "$1"; shift; mount -t tmpfs none /tmp; cd /tmp; exec /proc/self/fd/3 "$@"'
    return in_container(script, *command)


def record(how, command):
    if how.startswith("perf"):
        output = "- >perf.data" if how == "perf-pipe" else "perf.data"
        script = f'exec perf record -q -N -k mono -e cpu-clock -F 997 -o {output} -- "$@"'
        run("sh", "-c", script, "sh", *command)
    elif how == "pipe":
        Path("perf.data").write_bytes(synthtrace("--", *command, text=False).stdout)
    else:
        synthtrace("-o", "perf.data", *["-N"] * (how == "no-cache"), "--", *command)


def seen(path="perf.data", file="//anon"):
    """For each thread name, the names of its samples in JIT code, or why they have none."""
    with open(path, "rb") as recording:
        whole = profile("-", stdin=recording)
    found = {}
    for stack in whole["events"][0]["stacks"]:
        thread, *_, leaf = (whole["frames"][index] for index in stack["frames"])
        if (leaf.get("binary") or "").endswith(file) or leaf["kind"] == "jit":
            found.setdefault(thread["name"], Counter())[leaf.get("unknown", leaf["name"])] += \
                stack["samples"]
    return found


def named(*arguments, **options):
    return {thread: set(names) for thread, names in seen(*arguments, **options).items()}


def right(*names):
    return {name: {name} for name in names}


def forget_files():
    for path in [*Path("/tmp").glob("perf-*.map"), *Path().glob("jit-*.dump")]:
        path.unlink()


def let_file_times_pass():
    """Files are dated by a clock that lags. Those made from now on are younger than PID 1."""
    now, probe = time.time(), Path("/tmp/probe")
    wait_until(lambda: probe.touch() or probe.stat().st_mtime > now)


def leave_map(pid, age=0):
    path = Path(f"/tmp/perf-{pid}.map")
    path.write_text("50000000 1000 other\n")
    os.utime(path, ns=(0, path.stat().st_mtime_ns - int(age * 1e9)))


@pytest.mark.parametrize("how", RECORDERS)
def test_a_map_from_before_the_process_names_nothing(how):
    private_tmp()
    script = 'm=/tmp/perf-$$.map; echo 50000000 1000 other >$m; touch -d "-1 sec" $m; exec "$@"'
    record(how, ["sh", "-c", script, "sh", *steps("anon run 0 mine")])
    assert named() == {"mine": {STALE}}


def test_nor_does_it_with_a_clock_that_has_no_date():
    private_tmp()
    script = 'm=/tmp/perf-$$.map; echo 50000000 1000 other >$m; touch -d "-1 min" $m; exec "$@"'
    command = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-o", "perf.data", "--"]
    run(*command, "sh", "-c", script, "sh", *steps("anon run 0 mine"))
    assert named() == {"mine": {STALE}}
    run(*command, *steps("anon list 0 mine run 0 mine"))
    assert named() == right("mine")


def test_nor_for_a_process_that_was_already_running_and_has_gone_since():
    private_tmp()
    process, pid = start(*steps("anon wait run 0 mine wait"))
    leave_map(pid, age=5)
    read_line(process)
    with Recording("-p", pid):
        tell(process)
        read_line(process)
    finish(process)
    assert named() == {"mine": {STALE}}


def test_a_map_from_after_the_process_names_nothing():
    private_tmp()
    record("file", steps("anon run 0 mine"))
    assert named() == {"mine": {ANONYMOUS}}
    leave_map(perf.samples("perf.data")[-1].pid, age=-1)
    assert named() == {"mine": {AMBIGUOUS}}


@pytest.mark.parametrize("how", ["file", "no-cache"])
def test_an_earlier_process_s_lines_name_nothing_in_a_map_that_was_appended_to(how):
    private_tmp()
    script = 'echo 50000000 100 other >/tmp/perf-$$.map; sleep 0.05; exec "$@"'
    record(how, ["sh", "-c", script, "sh", *steps("anon list 1 unused run 0 mine")])
    assert named() == {"mine": {STALE}}


@pytest.mark.parametrize("written", ["before", "afterwards"])
def test_without_kept_names_a_map_must_date_from_the_recording_if_pids_are_reused(written):
    private_tmp()
    let_file_times_pass()
    process, pid = start(*steps("anon wait run 0 mine wait"))
    read_line(process)
    path = Path(f"/tmp/perf-{pid}.map")
    if written == "before":
        path.write_text("50000000 100 mine\n")
        wait_until(lambda: time.time() > path.stat().st_mtime + 0.05)
    with Recording("-N", "-p", pid):
        if written == "afterwards":
            path.write_text("50000000 100 mine\n")
        tell(process)
        read_line(process)
    finish(process)
    if written == "afterwards":
        os.utime(path, (0, time.time() + 1))
    Path("pid_max").write_text(f"{1 << 40}\n")
    run("mount", "--bind", "pid_max", "/proc/sys/kernel/pid_max")
    assert named() == right("mine")
    Path("pid_max").write_text("1\n")
    assert named() == {"mine": {AMBIGUOUS}}


@pytest.mark.parametrize("options", [[], ["-N"]])
def test_a_map_that_stops_in_mid_line_and_reuses_addresses_names_no_later_sample(options):
    private_tmp()
    let_file_times_pass()
    process, pid = start(*steps("anon list 1 a list 1 b list 0 old wait run 0 new wait"))
    read_line(process)
    path = Path(f"/tmp/perf-{pid}.map")
    with path.open("a") as lines:
        lines.write("5000")
    wait_until(lambda: time.time() > path.stat().st_mtime + 0.05)
    with Recording(*options, "-p", pid):
        tell(process)
        read_line(process)
    assert named() == {"new": {AMBIGUOUS}}
    finish(process)


def test_a_map_on_another_host_names_nothing():
    private_tmp()
    record("no-cache", steps("anon list 0 mine run 0 mine"))
    assert named() == right("mine")
    text = run("unshare", "-u", "sh", "-ec", 'echo elsewhere >/proc/sys/kernel/hostname; exec "$@"',
               "sh", SYNTHTRACE, "report", "-i", "perf.data").stdout
    assert "another host" in text and not re.search(r"mine +//anon", text)


def test_two_programs_with_one_pid_each_keep_their_names():
    private_tmp()
    with Recording("-a") as recording:
        for name in "first", "second":
            recording.catch_up_in_guest()
            forget_files()
            Path("/proc/sys/kernel/ns_last_pid").write_text("4999")
            process, pid = start(*steps(f"anon rewrite 0 {name} run 0 {name} wait"))
            if pid != 5000:
                pytest.skip("a thread of the recorder took the PID")
            wait_until(lambda: len(kept()) == 1 + (name == "second"))
            finish(process)
    assert named() == right("first", "second")


def kept():
    return list(Path.home().glob(".debug/[[]jit]/*/jit"))


@pytest.mark.parametrize("how", ["file", "pipe"])
@pytest.mark.parametrize("where", [list, boxed])
@pytest.mark.parametrize("verb", ["list", "load"])
def test_names_outlive_the_files(how, where, verb):
    private_tmp()
    record(how, where(steps(f"anon {verb} 0 mine run 0 mine run 0 mine")))
    forget_files()
    assert named() == right("mine")


def test_names_reach_a_report_at_the_other_end_of_a_pipe():
    private_tmp()
    text = run("sh", "-c", 'p=$1; shift; "$p" -- "$@" | "$p" report -i - --format folded', "sh",
               SYNTHTRACE, *boxed(steps("anon load 0 mine run 0 mine run 0 mine")))
    assert re.search(r"^mine;.*mine \d+$", text.stdout, re.M)


def test_kept_names_count_towards_the_caches_limit():
    private_tmp()
    for _ in range(3):
        synthtrace("-o", "perf.data", "--buildid-max-size", "4K", "--",
                   *steps(f"anon list 0 mine list 1 {'x' * 3000} run 0 mine"))
    assert len(kept()) == 1


def test_copies_for_perf_do_not_pile_up():
    private_tmp()
    for number in range(300):
        path = Path(f"/tmp/perf-{100000 + number}.map")
        path.write_text("1 1 old\n")
        path.chmod(0o1600 if number else 0o600)
    record("file", boxed(steps("anon list 0 mine run 0 mine run 0 mine")))
    assert len(list(Path("/tmp").glob("perf-*.map"))) == 256 + 1
    assert Path("/tmp/perf-100000.map").exists()
    assert "mine" in {sample.symbol for sample in perf.samples("perf.data")}


@pytest.mark.parametrize("how", RECORDERS)
def test_a_jitdump_names_code_by_time(how):
    private_tmp()
    record(how, steps("anon load 0 old run 0 old move 0 1 run 0 left load 0 new run 0 new "
                      "run 1 old"))
    assert named() == right("old", "new") | {"left": {"no-symbol"}}


@pytest.mark.parametrize("how", ["file", "pipe"])
def test_the_order_of_a_maps_lines_settles_a_reused_address(how):
    private_tmp()
    process, pid = start(*steps("anon list 0 old wait run 0 old wait run 0 old list 0 new "
                                "run 0 new wait run 0 new"))
    read_line(process)
    with Recording("-p", pid):
        tell(process)
        read_line(process)
        wait_until(kept)
        tell(process)
        read_line(process)
        wait_until(lambda: any(b"new" in path.read_bytes() for path in kept()))
        finish(process)
    if how == "pipe":
        run("sh", "-c", '"$1" convert -i perf.data -o - >pipe && mv pipe perf.data', "sh",
            SYNTHTRACE)
    found = named()
    assert {name: names - {AMBIGUOUS} for name, names in found.items()} == right("old", "new")


def test_a_map_that_is_written_anew_keeps_both_versions():
    private_tmp()
    process, pid = start(*steps("anon list 0 old wait run 0 old wait rewrite 1 new run 1 new"))
    read_line(process)
    with Recording("-p", pid):
        tell(process)
        read_line(process)
        wait_until(kept)
        finish(process)
    assert named() == right("old", "new")


@pytest.mark.parametrize("how", RECORDERS)
@pytest.mark.parametrize("verb", ["list", "load"])
def test_a_worker_has_its_parents_names(how, verb):
    private_tmp()
    record(how, steps(f"anon {verb} 0 inherited fork 0 fork 0 run 0 inherited list 1 own "
                      "run 1 own"))
    if how in ("file", "pipe"):
        forget_files()
    assert named() == right("inherited", "own")


@pytest.mark.parametrize("memory, name", [("anon", "before"), ("shared", "after")])
def test_a_worker_gets_its_parents_later_code_only_in_shared_memory(memory, name):
    private_tmp()
    record("file", steps(f"{memory} load 0 before fork 1 load 0 after run 0 {name}"))
    assert named() == right(name)


def test_a_worker_that_was_forked_before_the_recording_has_them_too():
    private_tmp()
    process, parent = start(*steps("anon list 0 inherited fork 0 wait run 0 inherited wait"))
    worker = int(read_line(process).split()[1])
    with Recording("-p", f"{parent},{worker}"):
        tell(process)
        read_line(process)
    finish(process)
    forget_files()
    assert named() == right("inherited")


@pytest.mark.parametrize("how", RECORDERS)
def test_a_map_applies_to_a_file_that_is_not_elf(how):
    private_tmp()
    record(how, steps("file code.bin list 0 first run 0 first fork 0 list 1 second run 1 second"))
    assert named(file="code.bin") == right("first", "second")
    os.unlink("code.bin")
    assert named(file="code.bin") == right("first", "second")


def test_and_to_one_in_a_container():
    private_tmp()
    record("file", boxed(steps("file code.bin list 0 mine run 0 mine run 0 mine")))
    assert named(file="code.bin") == right("mine")


@pytest.mark.guest
def test_and_to_hugetlbfs():
    private_tmp()
    Path("/proc/sys/vm/nr_hugepages").write_text("4")
    os.mkdir("huge")
    run("mount", "-t", "hugetlbfs", "-o", "pagesize=2M", "none", "huge")
    record("file", steps("file huge/code list 0 mine run 0 mine"))
    run("umount", "huge")
    assert named(file="huge/code") == right("mine")


def test_every_file_of_a_long_recording_has_the_names():
    private_tmp()
    with Recording("-a", "--switch-output", "1s"):
        process, _ = start(*steps("anon list 0 mine run 0 mine wait run 0 mine"))
        read_line(process)
        files = len(list(Path().glob("perf.data*")))
        wait_until(lambda: len(list(Path().glob("perf.data*"))) > files)
        finish(process)
    forget_files()
    found = [names for names in map(named, Path().glob("perf.data*")) if names]
    assert len(found) > 1 and all(names == right("mine") for names in found), found


def test_lines_that_cannot_be_parsed_are_counted():
    private_tmp()
    process, pid = start(*steps("anon wait list 0 mine run 0 mine"))
    Path(f"/tmp/perf-{pid}.map").write_text("nonsense\n\n10 zz name\n10 10\n")
    with Recording("-p", pid):
        finish(process)
    assert f"skipped 3 lines of perf-{pid}.map" in report("perf.data").stderr
    assert named() == right("mine")


CHURN = """
for (let i = 0; i < 24; i++) {
    const f = new Function(`return function f${i}(n) { let s = ${i};
        for (let k = 0; k < n; k++) s = (s * 31 + k) | 0; return s }`)();
    process.title = `f${i}`;
    for (let k = 0; k < 200; k++) f(2e4);
    process.title = "node";
    if (i % 4 == 3) gc();
}"""


@pytest.mark.host_only
@pytest.mark.parametrize("flag, least", [("--perf-prof", 0.95), ("--perf-basic-prof", 0.1)])
def test_node_that_makes_and_collects_functions(flag, least):
    private_tmp()
    synthtrace("-o", "perf.data", "--no-javascript", "--", need_program("node"), flag,
               "--expose-gc", "-e", CHURN)
    forget_files()
    hits = Counter()
    for thread, names in seen().items():
        for name, count in names.items():
            function = re.match(r"\w+:\W?(f\d+) ", name)
            assert not function or function[1] == thread, f"{name} while {thread} ran"
            hits[bool(function)] += count
    assert hits[True] > least * hits.total(), hits


@pytest.mark.host_only
@pytest.mark.parametrize("options", [[], ["--no-javascript"]])
def test_node_is_told_its_flag_only_without_javascript_frames(options):
    private_tmp()
    synthtrace("-o", "perf.data", *options, "--", need_program("node"), "-e",
               "for (let i = 0; i < 1e5; i++) /^(a|b)*$/.test('ab'.repeat(99))")
    assert ("--perf-basic-prof" in report("perf.data").stderr) == bool(options)


JAVA = """public class Hot {
    static int spin(int n) { int s = 0; for (int i = 0; i < n; i++) s = s * 31 + i; return s; }
    static int outer() { int s = 0; for (int i = 0; i < 1500; i++) s += spin(100000); return s; }
    public static void main(String[] arguments) throws Exception {
        System.out.println("pid " + ProcessHandle.current().pid());
        while (System.in.read() >= 0)
            System.out.println(outer());
    }
}"""


@pytest.mark.host_only
def test_a_jvm_s_map_names_only_later_samples():
    private_tmp()
    Path("Hot.java").write_text(JAVA)
    run(need_program("javac"), "-J-XX:TieredStopAtLevel=1", "Hot.java")
    process, pid = start(need_program("java"), "-XX:+PreserveFramePointer", "-XX:-Inline",
                         "-Xbatch", "Hot")
    for path in "before.data", "after.data":
        with Recording("-p", pid, "--no-java", output=path):
            tell(process)
            read_line(process)
        if path == "before.data":
            run(need_program("jcmd"), pid, "Compiler.perfmap")
    assert "without --no-java" in report("before.data").stderr
    assert leaves("before.data")["ambiguous"] > 20 and "Hot" not in str(leaves("before.data"))
    assert re.search(r"JavaMain;.*;int Hot.spin\(int\) \d+$|;Interpreter;.*Hot.spin\(int\) \d+$",
                     report("after.data", "--format", "folded").stdout, re.M)
    assert leaves("after.data")["int Hot.spin(int)"] > 20
