"""Each version of CPython, as conda-forge builds it. `make pythons` fetches them."""
import json
import re
from pathlib import Path

import pytest

from support.harness import ROOT, run, synthtrace
from support.python_stacks import (ALL_SHAPES, SHAPES, SYSTEM_PYTHON, assert_short_calls_are_whole,
                                   assert_true_stacks, record)
from support.report import folded
from tools import pythons

pytestmark = [pytest.mark.privileged, pytest.mark.host_only, pytest.mark.heavy]
each_version = pytest.mark.parametrize("version", pythons.SUPPORTED)


def python(version):
    return pythons.interpreter(version) or pytest.skip(f"no Python {version}: run make pythons")


@each_version
def test_every_shape_has_the_chain_that_python_gives(version):
    assert_true_stacks(*record(python(version), SHAPES, "warm_up", *ALL_SHAPES), least=900)


@each_version
def test_a_stack_is_whole_while_the_loop_is_entered_and_left(version):
    assert_short_calls_are_whole(python(version))


@each_version
@pytest.mark.parametrize("stripped", [False, True])
def test_frames_take_the_place_of_the_loop_around_a_callback(version, stripped):
    program, home = python(version), python(version).parent.parent
    if stripped:
        run("strip", "-o", "python", program)
        program = "./python"
    synthtrace("-o", "perf.data", "--", "env", f"PYTHONHOME={home}", f"LD_LIBRARY_PATH={home}/lib",
               program, SHAPES, "warm_up", "callbacks")
    stacks = [";".join(stack) for stack in folded("perf.data")]
    stacks = [stack for stack in stacks if "qsort" in stack and "burn (" in stack]
    assert stacks
    for stack in stacks:
        assert re.search(r"PyEval_EvalCode;(.*;)?<module> \(shapes.py\);"
                         r"(.*;)?callbacks \(shapes.py\);"
                         r".*qsort.*;.*<lambda> \(shapes.py(:\d+)?\);(.*;)?burn \(shapes.py\)",
                         stack)
        assert "_PyEval_EvalFrameDefault" not in stack


def test_an_exec_goes_from_each_version_into_the_next():
    steps = [word for version in pythons.SUPPORTED for word in ("exec", python(version), "plain")]
    assert_true_stacks(*record(SYSTEM_PYTHON, SHAPES, "warm_up", *steps), least=600)


def test_an_older_version_gets_native_stacks_and_one_message():
    result = synthtrace("--format", "json", "-o", "events.json", "--", python("3.8"), SHAPES,
                        "plain", "forks")
    assert result.stderr.count("native stacks only") == 1 and "an older Python" in result.stderr
    assert "python_stack" not in Path("events.json").read_text()


@each_version
def test_the_offsets_are_those_of_the_headers(version):
    root = python(version).parent.parent
    run("cc", "-w", f"-I{root}/include/python{version}", f"-I{ROOT}",
        ROOT / "tests/python/layout_check.c", "-o", "check")
    sizes = run(python(version), "-c", "import types; print(types.CodeType.__basicsize__, "
                "types.FrameType.__basicsize__)").stdout.split()
    run("./check", *sizes)


HOT_LOOP = """
import sys, time
def crunch():
    total = 0
    for i in range(100000):
        total = (total * 3 + i) & 0xFFFF
def run():
    until = time.process_time() + 0.6
    while time.process_time() < until:
        list(map(lambda _: crunch(), [1]))
"""
CALLERS = ["<module> (app.py)", "run (app.py)", "run.<locals>.<lambda> (app.py)", "crunch (app.py)"]


def assert_crunch_is_whole(callers, *command):
    synthtrace("-o", "perf.data", "--", *command)
    stacks = {stack: count for stack, count in folded("perf.data", "--no-inline").items()
              if callers[-1] in stack}
    right = sum(count for stack, count in stacks.items()
                if stack[1] == "_start" and [name for name in stack if name in callers] == callers
                and not any(name.startswith(("py::", "[unknown")) for name in stack))
    assert right >= 0.98 * sum(stacks.values()) > 300, str(stacks)[:2000]


@pytest.mark.parametrize("version", ["3.13", "3.14", "3.15"])
def test_compiled_code_has_its_callers(version):
    Path("app.py").write_text(HOT_LOOP + "assert sys.version_info < (3, 14) or "
                              "sys._jit.is_enabled()\nrun()")
    assert_crunch_is_whole(CALLERS, "env", "PYTHON_JIT=1", python(version), "app.py")


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14", "3.15"])
def test_perf_trampolines_double_no_frame(version):
    Path("app.py").write_text(HOT_LOOP + "run()\nimport os\nprint(os.getpid(), "
                              "file=open('pid', 'w'), end='', flush=True)")
    try:
        assert_crunch_is_whole(CALLERS, python(version), "-X", "perf", "app.py")
    finally:
        Path(f"/tmp/perf-{Path('pid').read_text()}.map").unlink()


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14", "3.14t", "3.15"])
def test_a_subinterpreter_has_the_frames_that_entered_it(version):
    module = "_xxsubinterpreters" if version == "3.12" else "_interpreters"
    Path("app.py").write_text(f"""
import {module} as interpreters
def plugin():
    other = interpreters.create()
    interpreters.run_string(other, {HOT_LOOP + "run()"!r})
    interpreters.destroy(other)
plugin()
""")
    inner = "<string>" if version < "3.14" else "<script>"
    assert_crunch_is_whole(["<module> (app.py)", "plugin (app.py)", f"run ({inner})",
                            f"crunch ({inner})"], python(version), "app.py")


def test_the_top_ten_functions_have_the_shares_that_py_spy_gives():
    """Both watch the same run of flake8. py-spy counts waits for a CPU too, hence the nice."""
    spy = pythons.py_spy() or pytest.skip("no py-spy: run make pythons")
    synthtrace("--format", "json", "-o", "events.json", "--", "nice", "-n", -15, spy, "record",
               "-r", 400, "-f", "raw", "-o", "spy.txt", "--nolineno", "--full-filenames", "--",
               *pythons.REAL_PROGRAM, status=None)
    theirs, ours = {}, {}
    for line in Path("spy.txt").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        if name := stack.split(";")[-1]:
            theirs[name] = theirs.get(name, 0) + int(count)
    for line in Path("events.json").read_text().splitlines():
        for frame in json.loads(line).get("python_stack", [])[:1]:
            name = f"{frame['name'].split('.')[-1]} ({frame['file']})"
            ours[name] = ours.get(name, 0) + 1
    assert sum(theirs.values()) > 1000
    for name in {name for side in (ours, theirs) for name in sorted(side, key=side.get)[-10:]}:
        shares = [100 * side.get(name, 0) / sum(side.values()) for side in (ours, theirs)]
        print(f"{shares[0]:5.1f} {shares[1]:5.1f} {name}")
        assert abs(shares[0] - shares[1]) <= 3, name
