"""Python frames on the system's python3, held against the chain that Python itself gives."""
import os
import shutil
import sysconfig
from pathlib import Path

import pytest

from support.harness import (ROOT, SLOWDOWN, SYNTHTRACE_FAULTS, Recording, need_program, read_line,
                             run, spawn, tell, wait_until, workload)
from support.python_stacks import (ALL_SHAPES, SHAPES, SYSTEM_PYTHON, assert_true_stacks, record,
                                   samples_in)

pytestmark = pytest.mark.privileged
JSON = ["--format", "json"]
BURN = 100 * SLOWDOWN  # milliseconds


def test_a_plain_program_has_the_chain_that_python_gives():
    assert_true_stacks(*record(SYSTEM_PYTHON, SHAPES, "plain", "callbacks"), least=30)


@pytest.mark.host_only
def test_every_shape_has_the_chain_that_python_gives():
    whole = assert_true_stacks(*record(SYSTEM_PYTHON, SHAPES, *ALL_SHAPES), least=900)
    names = {frame["name"] for sample in whole for frame in sample["python_stack"]}
    assert {"größe", "処理", "𠀀", "Service.handle.<locals>.inner", "forks"} <= names
    assert sum(name.startswith("made_") for name in names) > 100
    assert sum(len(sample["python_stack"]) > 500 for sample in whole) > 100
    assert all(int(address, 16) < 1 << 56 for sample in whole for address in sample["user_stack"])
    assert "must not be recorded" not in Path("events.json").read_text()


@pytest.mark.host_only
@pytest.mark.parametrize("command", [
    ["./tool"], ["timeout", 60, "nice", "./tool"], ["./wrapper"], ["sh", "wrapper"],
    ["env", "A=1", SYSTEM_PYTHON, SHAPES], ["sh", "-c", f'true;{SYSTEM_PYTHON} "$0" "$1"', SHAPES]],
    ids=["script", "wrapped", "shell-script", "shell-and-script", "env", "shell"])
def test_a_script_of_100_ms_has_its_stacks_from_the_start(command):
    Path("tool").write_text(f"#!{SYSTEM_PYTHON}\n{SHAPES.read_text()}")
    Path("wrapper").write_text(f'#!/bin/sh\nset -e\nexec {SYSTEM_PYTHON} tool "$@"\n')
    run("chmod", "+x", "tool", "wrapper")
    assert_true_stacks(*record(*command, "generators"))


@pytest.mark.host_only
def test_scripts_after_the_first_need_no_hint():
    """Nothing in the command says that it is Python."""
    Path("tool").write_text(f"#!{SYSTEM_PYTHON}\n{SHAPES.read_text()}")
    Path("tool").chmod(0o755)
    script = "./tool warm_up; " + "./tool forks;" * 3
    assert_true_stacks(*record("sh", "-c", script), least=90)


@pytest.mark.host_only
@pytest.mark.parametrize("how", ["embedded", "renamed", "virtual environment", "container"])
def test_python_is_found_however_it_is_run(how):
    command = ["./server"]
    if how == "embedded":
        library = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
        if not library.exists():
            pytest.skip(f"{library} is not installed")
        command = [workload("embeds_python"), library]
    elif how == "renamed":
        shutil.copy(SYSTEM_PYTHON, "server")
    elif how == "virtual environment":
        run(SYSTEM_PYTHON, "-m", "venv", "--without-pip", "--copies", "env")
        command = ["env/bin/python"]
    else:
        os.mkdir("root")
        command = [need_program("unshare"), "-pfm", "--mount-proc", "sh", "-c",
                   f'mount -t tmpfs none root && cp {SYSTEM_PYTHON} root && root/python3 "$@"', "-"]
    assert_true_stacks(*record(*command, SHAPES, "warm_up", "plain", "callbacks"),
                       same_ids=how != "container")


@pytest.mark.pidns
@pytest.mark.host_only
@pytest.mark.parametrize("target", ["-p", "-a"])
def test_a_running_process_and_its_workers_have_their_stacks(target):
    process = spawn(SYSTEM_PYTHON, SHAPES, "wait", "warm_up", "forks", "threads", "wait")
    read_line(process)
    with Recording(*JSON, *(["-p", process.pid] if target == "-p" else ["-a"])) as recording:
        printed = process.communicate("\n\n")[0]
    assert_true_stacks(samples_in(recording.path), printed, least=100)


def test_files_are_read_while_the_program_for_python_loads(home, monkeypatch):
    monkeypatch.setenv("SYNTHTRACE_HOLD_RUNTIMES", "go")
    shell = spawn("sh", "-c", 'echo; read x; "$0" -c pass; "$1" 100 wait', SYSTEM_PYTHON,
                  workload("busy"))
    read_line(shell)
    with Recording("-p", shell.pid, program=SYNTHTRACE_FAULTS):
        tell(shell)
        wait_until(lambda: any(home.glob(".debug/**/busy")), "the copy")
        Path("go").touch()


@pytest.mark.guest
def test_a_cgroups_processes_have_their_stacks(cgroup):
    process = spawn(SYSTEM_PYTHON, SHAPES, "wait", "warm_up", "forks", "threads", "wait")
    read_line(process)
    (cgroup / "cgroup.procs").write_text(str(process.pid))
    with Recording(*JSON, "-G", cgroup) as recording:
        printed = process.communicate("\n\n")[0]
    assert_true_stacks(samples_in(recording.path), printed, least=100)


def test_no_python_gives_native_stacks():
    samples, _ = record(SYSTEM_PYTHON, SHAPES, "forks", options=["--no-python"])
    assert samples and not any("python_stack" in sample for sample in samples)


@pytest.mark.host_only
def test_corrupt_frames_give_no_names_but_those_of_real_code():
    samples, printed = record(SYSTEM_PYTHON, SHAPES, "corrupt", "plain")
    assert_true_stacks(samples, printed)
    looped = [sample for sample in samples if len(sample.get("python_stack", [])) > 1000]
    assert looped and all(sample["truncated"] == "depth_limit" for sample in looped)
    assert {frame["name"] for sample in looped for frame in sample["python_stack"]} == {"corrupt"}
    assert "must not be recorded" not in Path("events.json").read_text()


def test_the_callers_of_a_frame_that_cannot_be_read_do_not_pass_for_the_whole_stack():
    """The function is so long that it has pages of its own."""
    script = f"""if True:
        import ctypes
        busy = ctypes.CDLL({str(workload("libhide.so"))!r}).busy_without_page
        busy.argtypes = ctypes.c_size_t, ctypes.c_long
        exec("def inner(x):" + "x += 1;" * 20000 + "return busy(id(inner.__code__), {BURN})")
        assert list(map(inner, [0])) == [0]"""
    samples, _ = record(SYSTEM_PYTHON, "-c", script)
    hidden = [sample for sample in samples if "libhide" in str(sample.get("path"))]
    assert len(hidden) > 20 and sum("python_stack" in sample for sample in hidden) == 0


def test_a_program_that_only_looks_like_python_gets_native_stacks():
    shutil.copy(workload("python_lookalike"), "python3")
    samples, _ = record("./python3")
    assert len(samples) > 100 / SLOWDOWN and not any("python_stack" in s for s in samples)
    assert "private" not in Path("events.json").read_text()


@pytest.mark.host_only
def test_the_thread_s_state_is_found_among_musl_s_keys():
    """No Python on musl is packaged, so this program only has the objects and the exports."""
    run(need_program("musl-gcc"), "-DEXPORTS", "-O1", "-rdynamic", f"-I{ROOT}", "-idirafter",
        "/usr/include", "-idirafter", f"/usr/include/{os.uname().machine}-linux-gnu",
        ROOT / "tests/workloads/python_lookalike.c", "-o", "python3")
    samples, _ = record("./python3")
    names = [[frame["name"] for frame in sample.get("python_stack", [])] for sample in samples]
    assert names.count(["private"]) >= 0.8 * len(names) > 50
