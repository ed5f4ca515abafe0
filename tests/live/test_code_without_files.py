"""Code that no file maps: moved text, compiled code, the vDSO and the kernel."""
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import perf
from support.harness import (BUILD, Recording, need_program, read_line, run, spawn, synthtrace,
                             tell, workload)
from support.profile import (assert_ran, assert_unknown, child_of, finish, hide_kcore,
                             in_container, listed_builds, names, private_tmp, record_moved_text,
                             start)

pytestmark = pytest.mark.pidns

SCRIPT = """function hot_script(n) { let s = 0; for (let i = 0; i < n; i++) s = (s * 31 + i) | 0;
return s } for (const end = process.cpuUsage().user + 6e5; process.cpuUsage().user < end;)
hot_script(3e6)"""


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("how", ["whole", "part", "refill"])
def test_text_that_was_moved_to_anonymous_memory_resolves_to_its_file(how, when):
    assert_ran(*record_moved_text(how, when), "moved_code")


@pytest.mark.parametrize("when", ["before", "after"])
def test_other_code_in_the_place_of_text_does_not(when):
    assert_unknown(*record_moved_text("altered", when), never=["moved_code"])


def test_nor_does_it_once_the_file_is_back_before_the_tracer_has_looked():
    program, pid = start(workload("remap"), "say", "wait", "altered", "burn", "restore", "say",
                         "wait")
    with Recording("-p", pid) as recording:
        recording.process.send_signal(signal.SIGSTOP)
        tell(program)
        read_line(program)
        recording.process.send_signal(signal.SIGCONT)
    finish(program)
    assert_unknown(perf.samples("perf.data"), pid, never=["moved_code"])


@pytest.mark.parametrize("kind", ["anon", "named", "shared", "memfd", "memfd-private", "zero"])
def test_compiled_code_resolves_through_its_map(kind):
    private_tmp()
    seeded = spawn(workload("jit"), kind, "seeded_code")
    if read_line(seeded) == "unsupported":
        pytest.skip("this kernel cannot name anonymous memory")
    with Recording("-a") as recording:
        live, _ = start(workload("jit"), kind, "live_code")
        recording.catch_up_in_guest()
        finish(seeded)
        finish(live)
    samples = perf.samples("perf.data")
    assert_ran(samples, seeded.pid, "seeded_code")
    assert_ran(samples, live.pid, "live_code")


def boxed_jit(*arguments):
    script = 'exec 3< "$1"; shift; mount -t tmpfs none /tmp; exec /proc/self/fd/3 anon "$@"'
    box, _ = start(*in_container(script, workload("jit"), *arguments))
    return box, child_of(box)


def test_compiled_code_resolves_after_its_containers_have_gone():
    private_tmp()
    with Recording("-a") as recording:
        boxes = {"early_map": boxed_jit("early_map"), "late_map": boxed_jit("late_map", "last")}
        recording.catch_up_in_guest()
        for box, _ in boxes.values():
            finish(box)
    samples = perf.samples("perf.data")
    for name, (_, pid) in boxes.items():
        assert_ran(samples, pid, name)
        assert not os.stat(f"/tmp/perf-{pid}.map").st_mode & 0o077


def test_a_containers_map_is_never_written_through_a_link():
    private_tmp()
    Path("precious").write_text("kept")
    with Recording("-a"):
        box, pid = boxed_jit("code")
        os.symlink(Path("precious").absolute(), f"/tmp/perf-{pid}.map")
        finish(box)
    assert Path("precious").read_text() == "kept"


def test_an_old_map_of_the_same_pid_gives_way_to_the_containers():
    private_tmp()
    with Recording("-a") as recording:
        box, pid = boxed_jit("new_code")
        recording.catch_up_in_guest()
        Path(f"/tmp/perf-{pid}.map").write_text("0 ffffffffffff old_code\n")
        os.utime(f"/tmp/perf-{pid}.map", (0, 0))
        finish(box)
    assert_ran(perf.samples("perf.data"), pid, "new_code")


def hottest(recording):
    return names(perf.samples(recording)).most_common(1)[0][0]


@pytest.mark.host_only
@pytest.mark.parametrize("where", ["host", "container"])
def test_node_resolves_through_its_map(where):
    private_tmp()
    command = [need_program("node"), "--perf-basic-prof", "--no-turbo-inlining", "-e", SCRIPT]
    if where == "container":
        command = in_container('mount -t tmpfs none /tmp; cd /tmp; exec "$@"', *command)
    synthtrace("-o", "perf.data", "--no-javascript", "--", *command)
    assert "hot_script" in hottest("perf.data")


@pytest.mark.host_only
def test_perf_inject_adds_nodes_compiled_code():
    synthtrace("-o", "perf.data", "--no-javascript", "--", need_program("node"), "--perf-prof",
               "--no-turbo-inlining", "-e", SCRIPT)
    perf.perf(*perf.NO_CACHE, "inject", "--jit", "-i", "perf.data", "-o", "jitted.data")
    assert "hot_script" not in hottest("perf.data")
    assert "hot_script" in hottest("jitted.data")


def in_vdso(recording, comm):
    return names(sample for sample in perf.samples(recording)
                 if sample.comm == comm and sample.frames[0].file.startswith("[vdso"))


def need_32_bit():
    if not (BUILD / "workloads/clocks-32").exists():
        pytest.skip("32-bit programs are built only on x86-64")


def test_the_vdso_is_kept_and_resolves(home):
    synthtrace("-o", "perf.data", "--", workload("clocks"))
    identity, = (key for key, name in listed_builds("perf.data").items() if name == "[vdso]")
    assert (home / ".debug/[vdso]" / identity / "vdso").read_bytes().startswith(b"\x7fELF")
    assert in_vdso("perf.data", "clocks")
    if os.uname().machine == "x86_64":
        assert "time" in in_vdso("perf.data", "clocks").most_common(1)[0][0]


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_programs_of_both_widths_get_their_own_vdso(form):
    need_32_bit()
    script = '"$1"; "$2"'
    command = ["--", "sh", "-c", script, "sh", workload("clocks"), workload("clocks-32")]
    if form == "file":
        synthtrace("-o", "perf.data", *command)
    else:
        Path("perf.data").write_bytes(synthtrace(*command, text=False).stdout)
    for comm, function in ("clocks", "(__vdso_)?time"), ("clocks-32", "__vdso_clock_gettime64"):
        found = in_vdso("perf.data", comm)
        del found["[unknown]"]
        assert re.fullmatch(function, found.most_common(1)[0][0]), found


def test_a_32_bit_program_resolves_with_its_callers():
    need_32_bit()
    synthtrace("-o", "perf.data", "--", shutil.copy(workload("busy-32"), "./app"), 150)
    os.unlink("app")
    samples = perf.samples("perf.data")
    assert_ran(samples, None, "busy_alpha")
    assert ["busy_alpha", "caller", "main"] in [sample.symbols[:3] for sample in samples]


def test_kernel_and_bpf_frames_have_names(home):
    hide_kcore()
    synthtrace("-o", "perf.data", "--", workload("filtered"))
    kernel = [frame for sample in perf.samples("perf.data", kernel=True) for frame in sample.frames
              if frame.address >> 63]
    named = [frame.symbol for frame in kernel if frame.symbol != "[unknown]"]
    assert len(named) > 0.95 * len(kernel)
    assert any(re.fullmatch("bpf_prog_[0-9a-f]{16}_slow_filter", name) for name in named)
    kept, = home.glob(".debug/[[]kernel.kallsyms]/*/kallsyms")
    own = [line for line in run("cat", "/proc/kallsyms").stdout.splitlines() if "\t" not in line]
    assert kept.read_text().splitlines() == own
