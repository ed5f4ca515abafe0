"""Java frames, held against the JVM's own stack traces."""
import os
import re
from pathlib import Path

import pytest

from support.harness import Recording, read_line, run, tell, workload
from support.java_stacks import (assert_true_stacks, every_jdk, frames_of, java, record_shapes,
                                 start)
from support.python_stacks import samples_in

pytestmark = [pytest.mark.privileged, pytest.mark.host_only]
SHAPES = ["plain", "compiled", "deoptimized", "deep", "library", "jni", "overloads", "names",
          "initializer", "thread"]


@every_jdk
def test_every_shape_has_its_true_stack(jdk):
    assert_true_stacks(*record_shapes(java(jdk, "-Xbatch"), SHAPES), SHAPES)


@pytest.mark.heavy
@every_jdk
@pytest.mark.parametrize("option", [
    "-Xint", "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation", "-XX:+PreserveFramePointer",
    "-XX:-UsePerfData", "-XX:+DebugNonSafepoints", "-XX:+UseParallelGC", "-XX:+UseG1GC",
    "-XX:+UseZGC", "-XX:+UseShenandoahGC"])
def test_the_stacks_are_true_with_any_compiler_and_collector(jdk, option):
    assert_true_stacks(*record_shapes(java(jdk, option, "-Xbatch"), SHAPES), SHAPES)


@pytest.mark.heavy
@pytest.mark.parametrize("jdk", ["21", "25"])
def test_a_virtual_thread_shows_its_own_frames(jdk):
    assert_true_stacks(*record_shapes(java(jdk, "-Xbatch"), ["virtual"]), ["virtual"])
    samples, _ = record_shapes(java(jdk), ["resumed"])
    spinning = [sample for sample in samples
                if "Shapes.spin" in (frame[0] for frame in frames_of(sample))]
    assert spinning
    for sample in spinning:
        names = [frame[0] for frame in frames_of(sample)]
        assert "truncated" in sample or names.count("Shapes.yieldAt") == 6
    assert any(sample.get("truncated") == "frames_on_heap" for sample in spinning)


def test_a_deeper_stack_is_marked_unless_max_stack_allows_it():
    command = java("system", "-XX:MaxJavaStackTraceDepth=0")
    samples, _ = record_shapes(command, ["deeper"])
    deep = [sample for sample in samples if len(frames_of(sample)) > 1000]
    assert deep and max(len(frames_of(sample)) for sample in deep) <= 1024
    assert any(sample.get("truncated") == "depth_limit" for sample in deep)
    assert_true_stacks(*record_shapes(command, ["deeper"], "--max-stack", 2000), ["deeper"])


@pytest.mark.pidns
def test_a_jvm_that_runs_already_in_a_container_is_read():
    process, _ = start("unshare", "-pfm", "--mount-proc", *java(), "Shapes", 50, "pause", "plain",
                       "pause")
    with Recording("-a", "--format", "json"):
        tell(process)
        printed = read_line(process)
    assert_true_stacks(samples_in("perf.data"), printed, ["plain"])


@every_jdk
@pytest.mark.parametrize("compiler", ["-XX:-TieredCompilation", "-XX:TieredStopAtLevel=3"])
def test_the_walk_is_true_at_every_instruction(jdk, compiler):
    """Only the few instructions that pass an exception on to another frame may be cut."""
    apart = [f"-XX:CompileCommand=dontinline,Steps*::step{n}" for n in (2, 4, 5, 6)]
    no_safepoints = ["-XX:+IgnoreUnrecognizedVMOptions", "-XX:-UseBiasedLocking",
                     "-XX:GuaranteedSafepointInterval=0"]
    process, _ = start(*java(jdk, *no_safepoints), compiler, "-XX:CompileCommand=quiet", *apart,
                       "-XX:CompileThreshold=1000", "-XX:CompileCommand=exclude,Steps*::*i",
                       "-Xbatch", "Steps")
    # The launcher's first thread only waits for this one.
    main = next(tid for tid in os.listdir(f"/proc/{process.pid}/task") if int(tid) != process.pid
                and Path(f"/proc/{process.pid}/task/{tid}/comm").read_text() == "java\n")
    result = run(workload("java_stepper"), process.pid, main, 5000, "stored").stdout
    whole, cut, wrong = map(int, result.splitlines()[-1].split()[::2])
    assert cut < 0.15 * whole and not wrong, result
    assert not re.search(r"^cut at \w+: (Steps|.*subtype|.*arraycopy)", result, re.M), result
