"""What a sample can carry beside its address: a stack to unwind, a cgroup, and the right time."""
import os
import time
from pathlib import Path

import pytest

from support import perf
from support.harness import SYNTHTRACE, Recording, run, synthtrace, workload
from support.profile import assert_ran, finish, hide_kcore, start

pytestmark = pytest.mark.pidns


def chains():
    return [sample.symbols[:3] for sample in perf.samples("perf.data")
            if sample.symbol == "busy_alpha"]


def test_dwarf_stacks_unwind_a_deleted_program_without_frame_pointers():
    run("cp", workload("busy-nofp"), "app")
    synthtrace("-o", "perf.data", "--call-graph", "dwarf", "--", "./app", 150)
    os.unlink("app")
    found = chains()
    assert found.count(["busy_alpha", "caller", "main"]) > 0.9 * len(found) > 0


def test_dwarf_stacks_hold_neither_arguments_nor_environment():
    # Lazy binding saves the vector registers on the stack, and they may still hold an argument.
    made_up = {"HOME": os.environ["HOME"], "CANARY": "made-up-variable", "LD_BIND_NOW": "1"}
    program, pid = start(workload("busy-nofp"), "say", "wait", "100made-up-argument", env=made_up)
    with Recording("-p", pid, "--call-graph", "dwarf,65000"):
        finish(program)
    assert ["busy_alpha", "caller", "main"] in chains()
    assert b"made-up-" not in Path("perf.data").read_bytes()


@pytest.fixture
def cgroups():
    """Two new cgroups below the test's own."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    top = next((words[1] for words in mounts if words[2] == "cgroup2"), None)
    if not top or not os.access(top, os.W_OK):
        pytest.skip("no cgroup2 hierarchy can be written here")
    own = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    made = [Path(f"{top}{own}", f"synthtrace-{os.getpid()}-{name}") for name in ("old", "new")]
    yield made
    for path in made:
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)


def test_a_units_name_finds_its_cgroup(cgroups):
    name = f"synthtrace-test-{os.urandom(4).hex()}"
    first, second = (parent / f"{name}.service" for parent in cgroups)
    assert "no unit named" in synthtrace("-G", name, "-o", "perf.data", status=1).stderr
    first.mkdir(parents=True)
    for spelling in name, first.name:
        with Recording("-G", spelling):
            run("sh", "-c", '"$2" 50; echo $$ > "$1/cgroup.procs"; exec "$3" 100', "sh", first,
                workload("busy"), workload("busy-beta"))
        found = {sample.symbol for sample in perf.samples("perf.data")}
        assert found & {"busy_alpha", "busy_beta"} == {"busy_beta"}
    second.mkdir(parents=True)
    said = synthtrace("-G", first.name, "-o", "perf.data", status=1).stderr
    assert all(f"{path.parent.name}/{path.name}" in said for path in (first, second))


def test_perf_splits_samples_by_cgroup(cgroups):
    def burn_in(cgroup, program):
        run("sh", "-c", 'echo $$ > "$1/cgroup.procs"; exec "$2" 150', "sh", cgroup,
            workload(program))

    old, new = cgroups
    old.mkdir()
    with Recording("-a", "--all-cgroups"):
        new.mkdir()
        burn_in(old, "busy")
        burn_in(new, "busy-beta")
    report = perf.perf("report", "-i", "perf.data", "--stdio", "--no-children", "-g", "none",
                       "--sort", "cgroup,sym")
    rows = {(Path(line.split()[1]).name, line.split()[-1]) for line in report.stdout.splitlines()
            if "busy_" in line}
    assert rows == {(old.name, "busy_alpha"), (new.name, "busy_beta")}


@pytest.mark.parametrize("shift", [1000000, -2])
def test_a_tracer_in_a_time_namespace_keeps_its_events_on_one_clock(shift):
    inside = ["unshare", "-fT", "--monotonic", shift, "--boottime", shift]
    if run(*inside, "true", status=None).returncode:
        pytest.skip("this kernel has no time namespaces")
    hide_kcore()
    began = time.monotonic_ns()
    said = run(*inside, SYNTHTRACE, "-o", "perf.data", "--", "sh", "-c",
               '"$1" say 100; "$2" say 100; "$3"', "sh", workload("busy"),
               workload("busy-beta"), workload("filtered")).stdout.split()
    ended = time.monotonic_ns()
    samples = perf.samples("perf.data")
    assert_ran(samples, int(said[1]), "busy_alpha")
    assert_ran(samples, int(said[3]), "busy_beta")
    assert any(sample.symbol.endswith("slow_filter") for sample in samples)
    times = [event.time for event in samples + perf.records("perf.data") if event.time]
    assert max(times) - min(times) < ended - began
