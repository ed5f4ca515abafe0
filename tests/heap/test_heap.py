"""--heap, judged by what the workloads are known to allocate."""
import json
import os
import re
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from support import perf, strict
from support.harness import (BUILD, IN_GUEST, SYNTHTRACE, TIMEOUT, Recording, need_program,
                             read_line, run, spawn, synthtrace, tell, wait_until, workload)
from support.push import Push
from support.report import assert_as_from_the_file, folded, report
from support.store import Store

pytestmark = pytest.mark.privileged

HERE = Path(__file__).parent
LIBRARY = BUILD / "libsynthtrace-heap.so"
MIB = 1 << 20
BIG = 16 * MIB  # the workload's blocks of this size are sampled for certain
ALLOCATORS = ["glibc", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"]
RATE = ("-F", 199) if IN_GUEST else ()


def preloading(*libraries):
    return {**os.environ, "LD_PRELOAD": ":".join(map(str, libraries))}


def record(*command, options=("--heap",), allocator="glibc"):
    done = synthtrace(*options, *RATE, "-o", "perf.data", "--", *command,
                      env=preloading(*{allocator} - {"glibc"}))
    assert "cannot be preloaded" not in done.stderr
    strict.assert_well_formed("perf.data")
    return done


def record_steps(*steps, **options):
    return record(workload("heap_user"), *steps, **options)


def by_step(*arguments, event="heap-live", path="perf.data"):
    """Whole MiB, by the function that main() or a thread called. Stray samples are left out."""
    found = Counter()
    for stack, weight in folded(path, "-e", event, *arguments).items():
        for caller in {"main", "run_family"} & set(stack[:-1]):
            found[stack[stack.index(caller) + 1]] += weight
    return {name: round(weight / MIB) for name, weight in found.items() if weight > BIG / 2}


def first_row(event):
    lines = report("perf.data", "-e", event).stdout.splitlines()
    _, weight, _, _, name, *_ = lines[4].split()
    return name, int(weight)


def service(*steps):
    process = spawn(workload("heap_user"), "ask", *steps, env=preloading(LIBRARY))
    read_line(process)
    return process


def advance(process):
    """To its next "ask". Returns the time of that."""
    tell(process)
    return read_line(process).strip()


def program(language):
    if language == "c":
        return [workload("heap_user"), "leak"]
    if language == "python":
        return ["/usr/bin/python3", HERE / "leak.py"]
    compiler = need_program("g++" if language == "cc" else "/usr/bin/rustc")
    run(compiler, "-O", "-o", "leak", HERE / f"leak.{language}")
    return ["./leak"]


@pytest.mark.host_only
@pytest.mark.parametrize("language, allocator", [("rs", "glibc"), ("python", "glibc")] + [
    (language, allocator) for language in ("c", "cc") for allocator in ALLOCATORS])
def test_a_leak_is_first_and_has_its_size_among_ten_times_as_much(language, allocator):
    # At this distance, 15% is six standard deviations.
    done = record(*program(language), options=["--heap=128K", "--buffer", "64M"],
                  allocator=allocator)
    assert "PYTHONMALLOC=malloc" in done.stderr and "without the heap library" not in done.stderr
    assert first_row("heap-live") == ("leaker", pytest.approx(200 * MIB, rel=0.15))
    assert first_row("heap-allocated") == ("churner", pytest.approx(2000 * MIB, rel=0.15))


@pytest.mark.parametrize("allocator", ALLOCATORS[:1] if IN_GUEST else ALLOCATORS)
def test_each_function_of_the_family_counts_once_and_the_allocators_maps_do_not(allocator):
    record_steps("family", "release", "keep", "family", allocator=allocator)
    assert by_step() == {"family": 9 * 16, "keep": 16}
    assert by_step(event="heap-allocated") == {"family": 18 * 16, "keep": 16}
    assert by_step(event="heap-freed") == {"family": 9 * 16}


def test_maps_count_while_they_are_writable_and_there():
    record_steps("trim", "reserve", "grow")
    assert by_step() == {"map_and_trim": 32, "reserve": 48, "grow_map": 16}
    assert by_step(event="heap-allocated")["reserve"] == 64


def test_a_block_outlives_its_thread_and_another_may_free_it():
    record_steps("thread", "release", "thread", "keep")
    assert by_step("-c", "worker") == {"family": 9 * 16}


@pytest.mark.host_only
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_racing_threads_and_forks_leave_nothing_live(allocator):
    record_steps("race", allocator=allocator, options=["--heap", "--buffer", "64M"])
    allocated, live = (
        sum(weight for stack, weight in folded("perf.data", "-e", event).items()
            if stack[-1] == "swap_blocks") for event in ("heap-allocated", "heap-live"))
    assert allocated == pytest.approx(4 * 200 * 1000 * 4096, rel=0.25) and not live


def test_a_child_frees_only_its_copies_and_an_exec_counts_as_an_exit():
    record_steps("family", "child", "keep", "again", "grow")
    assert by_step() == {"family": 9 * 16, "keep": 16, "grow_map": 16}
    assert by_step("--peak") == {"family": 9 * 16, "keep": 16}


def test_what_exit_handlers_free_counts_as_it_was_before():
    record_steps("family", "atexit")
    assert by_step() == {"family": 9 * 16}


@pytest.mark.parametrize("how", ["fp", "none", "dwarf"])
def test_every_kind_of_call_graph_finds_the_caller(how):
    record_steps("keep", options=["--heap", "--call-graph", how])
    assert first_row("heap-live") == ("keep", BIG)


def test_perf_shows_the_same_bytes_and_a_stream_reads_as_the_file():
    synthtrace("--heap", *RATE, "-o", "perf.data", "--", workload("heap_user"), "family",
               "release", "keep")
    text = perf.perf("script", "-i", "perf.data", "-G", "-F", "event,period,ip,sym").stdout
    found = Counter()
    for period, event, symbol in re.findall(r"(\d+) +(heap-\w+): +\w+ (\S+)", text):
        found[event, symbol] += int(period)
    assert found["heap-live", "keep"] == BIG and not found["heap-live", "family"]
    assert found["heap-allocated", "family"] >= 8 * BIG
    Path("pipe.data").write_bytes(synthtrace(
        "--heap", *RATE, "-o", "-", "--", workload("heap_user"), "keep", text=False).stdout)
    assert_as_from_the_file("pipe.data", "-e", "heap-live")
    assert by_step("--peak", path="pipe.data") == {"keep": 16}


@pytest.mark.host_only
def test_a_c_program_loads_a_plugin_in_cxx_whose_code_is_not_misnamed_once_it_is_gone():
    run(need_program("g++"), "-O", "-shared", "-fPIC", "-o", "first.so", HERE / "leak.cc")
    shutil.copy("first.so", "second.so")
    record_steps("plugin", "./first.so", "plugin", "./second.so")

    def callees(event):
        return {stack[stack.index("plugin") + 1] for stack, weight in
                folded("perf.data", "-e", event).items() if weight >= BIG}

    assert callees("heap-allocated") == {"run_plugin"}
    assert callees("heap-live") == {"[unloaded first.so]", "[unloaded second.so]"}


@pytest.mark.pidns
@pytest.mark.parametrize("target", ["-p", "-a"])
def test_attaching_counts_only_what_is_allocated_from_then_on(target):
    process = service("family", "ask", "release", "keep", "ask")
    advance(process)
    with Recording("--heap=64K", *RATE, target, *([process.pid] if target == "-p" else [])) as one:
        advance(process)
    assert by_step() == by_step(event="heap-allocated") == {"keep": 16}
    assert "SYNTHTRACE_HEAP_BYTES=65536" in one.stderr and "LD_PRELOAD" not in one.stderr


def test_time_and_peak_pick_the_moment_also_among_rotated_files():
    process = service("keep", "ask", "family", "ask", "release", "grow", "ask")
    with Recording("--heap", *RATE, "--switch-output", "signal", "-p", process.pid) as recording:
        times = []
        for count in 1, 2:
            times.append(advance(process))
            recording.process.send_signal(signal.SIGUSR2)
            wait_until(lambda: len(list(Path().glob("perf.data.2*"))) == count)
        advance(process)
    most, end = {"keep": 16, "family": 9 * 16}, {"keep": 16, "grow_map": 16}
    files = sorted(Path().glob("perf.data.2*"))
    assert [by_step(path=file) for file in files] == [{"keep": 16}, most, end]
    assert by_step(path="perf.data.2*") == end
    assert by_step("-i", files[1], "-i", files[0], path=files[2]) == end
    assert re.search(r"\s0\.00%\s.* keep\b", synthtrace(
        "diff", "-e", "heap-live", files[1], "perf.data.2*").stdout)
    assert by_step("--peak", path="perf.data.2*") == by_step("--peak", path=files[2]) == most
    assert [by_step("--time", f",{time}", path="perf.data.2*") for time in times] == \
        [{"keep": 16}, most]


def test_the_recent_past_has_each_live_block_once():
    process = service("keep", "ask")
    with Recording("--heap", *RATE, "--keep-last", 30, "-p", process.pid) as recording:
        advance(process)
        recording.process.send_signal(signal.SIGUSR2)
        wait_until(lambda: list(Path().glob("perf.data.2*")))
    assert [by_step(path=file) for file in Path().glob("perf.data.2*")] == [{"keep": 16}] * 2


@pytest.mark.parametrize("options, span", [(("--keep-last", 0.5), ()), ((), ("--time=-0.3s,",))])
def test_blocks_stay_live_while_their_process_is_idle(options, span):
    process = service("keep", "ask")
    with Recording("--heap", *RATE, *options, "-p", process.pid):
        advance(process)
        time.sleep(1)
    assert by_step(*span, path="perf.data*") == {"keep": 16}


@pytest.mark.host_only
def test_a_lost_release_does_not_look_like_a_leak():
    process = service("family", "ask", "storm", "release", "ask")
    with Recording("--heap", "--buffer", "32K", "-p", process.pid) as recording:
        advance(process)
        recording.process.send_signal(signal.SIGSTOP)
        advance(process)
        recording.process.send_signal(signal.SIGCONT)
    assert not by_step()
    assert by_step(event="heap-uncertain")["family"] >= 16
    assert "-e heap-uncertain" in report("perf.data").stderr


@pytest.mark.host_only
def test_a_loop_over_a_large_buffer_is_thinned_and_keeps_its_bytes():
    record_steps("storm", options=["--heap", "--buffer", "64M"])
    assert by_step(event="heap-allocated")["storm"] == pytest.approx(4 * 10**6, rel=0.5)
    assert not by_step()


def test_the_program_keeps_its_errno_and_outlives_the_recorder():
    process = service("errno", "ask", "errno", "leak" if not IN_GUEST else "keep")
    recording = Recording("--heap", *RATE, "-p", process.pid)
    advance(process)
    recording.process.kill()
    recording.wait(status=None)
    tell(process)
    assert process.wait() == 0


@pytest.mark.host_only
@pytest.mark.parametrize("compiler", [["musl-gcc"], ["gcc", "-fsanitize=address"]])
def test_programs_with_another_c_library_or_a_sanitizer_run(compiler):
    Path("a.c").write_text("#include <stdlib.h>\nint main() { free(malloc(16 << 20)); }")
    run(need_program(compiler[0]), *compiler[1:], "-fno-builtin", "a.c")
    record("./a.out")
    assert first_row("heap-allocated") == ("main", BIG)


def test_a_target_without_the_library_is_told_what_to_do():
    assert re.search("'callers-static' ran without the heap library.* dynamically linked",
                     record(workload("callers-static"), 1).stderr)
    process = spawn(workload("heap_user"), "ask")
    read_line(process)
    said = synthtrace("--heap", "-p", process.pid, "--duration", 0.1, "-o", "perf.data").stderr
    assert re.search(f"process {process.pid} .* lacks .* LD_PRELOAD=/.*{LIBRARY.name}", said)
    assert "record with --heap" in report("perf.data", "--peak", status=1).stderr


@pytest.mark.parametrize("options", [["--heap=0"], ["--heap=2G"], ["--heap=x"],
                                     ["--heap", "-F", 0], ["--heap", "-C", 0]])
def test_senseless_options_are_refused(options):
    assert "--heap" in synthtrace(*options, "-o", "perf.data", "--", "true", status=2).stderr


@pytest.mark.host_only
def test_pprof_diff_and_annotate_weigh_in_bytes():
    record_steps("keep")
    os.rename("perf.data", "before.data")
    record_steps("keep", "family", "release", "family")
    report("perf.data", "-o", "heap.pb.gz")
    for index, mib in ("inuse_space", 9 * 16), ("alloc_space", 18 * 16):
        top = run(need_program("go"), "tool", "pprof", "-top", "-unit=mb", f"-{index}",
                  "heap.pb.gz").stdout
        assert re.search(rf" {mib}MB +\S+ +family\n", top), top
    assert re.search(r"\+.* family\b",
                     synthtrace("diff", "-e", "heap-live", "before.data", "perf.data").stdout)
    assert re.search(r"%.* kept = malloc\(BIG\)",
                     synthtrace("annotate", "-e", "heap-live", "keep").stdout)


@pytest.mark.host_only
def test_each_interval_of_top_shows_what_is_live_at_its_end():
    top = spawn(SYNTHTRACE, "top", "--heap", "--format", "json", "--interval", 0.05, "--",
                workload("heap_user"), "family", "ask", "release", "keep", "ask")

    def live():
        event, = (event for event in json.loads(top.stdout.readline())["events"]
                  if event["name"] == "heap-live")
        return sum(stack["period"] for stack in event["stacks"]) // BIG

    for blocks in 9, 1:
        wait_until(lambda: live() == blocks)
        assert [live(), live()] == [blocks] * 2
        tell(top)


@pytest.mark.host_only
@pytest.mark.parametrize("kind", ["pyroscope", "parca"])
def test_push_sends_each_event_under_its_usual_name(kind):
    with Store() as store:
        Push(store.url, "--finish-timeout", TIMEOUT, "--store", kind, "--heap", "--interval", 1000,
             "--", workload("heap_user"), "family", "release", "keep").wait()
    assert not store.refusals
    sent = {profile.types[0]: profile for profile in store.profiles}
    for name, blocks in ("inuse_space", 1), ("alloc_space", 10):
        profile = sent[name, "bytes"]
        assert profile.types[1:] == [("space", "bytes")] and profile.samples // BIG == blocks


@pytest.mark.guest
def test_a_cgroup_is_sampled_without_what_is_beside_it(cgroup):
    member, outsider = service("keep", "ask"), service("family", "ask")
    (cgroup / "cgroup.procs").write_text(str(member.pid))
    with Recording("--heap", *RATE, "-G", cgroup):
        advance(member)
        advance(outsider)
    assert by_step() == {"keep": 16}
