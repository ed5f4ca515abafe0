"""Runs the programs of tests/java, and holds their recorded frames against what they print."""
import bisect
import json
import re

import pytest

from support.harness import Recording, need_program, read_line, run, spawn, wait_until, workload
from support.python_stacks import samples_in
from tools import jdks

# Each test runs on the system's JDK, and with --heavy on the others too.
every_jdk = pytest.mark.parametrize("jdk", [
    "system", *(pytest.param(version, marks=pytest.mark.heavy) for version in jdks.FETCHED)])
UNLOCK = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+UnlockExperimentalVMOptions"]
# The JVM's stack traces leave these out.
HIDDEN = re.compile(r"\$\$Lambda|^java\.lang\.invoke\.|^jdk\.internal\.vm\.Continuation\.enter"
                    r"|\.runWith$|DirectMethodHandleAccessor\.invokeImpl|VThreadContinuation\$")


def java(jdk="system", *options):
    """The start of a command that runs one of the programs."""
    if jdk == "system":
        program = need_program("java")
    else:
        program = jdks.java(jdk) or pytest.skip(f"JDK {jdk} is not there: run make jdks")
    need_program("javac")
    for collector in (option for option in options if re.fullmatch(r"-XX:\+Use\w+GC", option)):
        if run(program, *UNLOCK, collector, "-version", status=None).returncode:
            pytest.skip(f"this JDK does not take {collector}")
    classes = workload("java")
    return [program, *UNLOCK, *options, "-cp", classes, f"-Dlibrary={classes}/libthrough.so"]


def start(*command, **options):
    """Returns the JVM once it has printed a line, and that line."""
    process = spawn(*command, **options)
    return process, read_line(process)


def record_shapes(command, shapes, *options):
    """Returns the samples and what was printed. The JVM lives until all of them are written."""
    with Recording("--format", "json", *options, "--", *command, "Shapes", 30, *shapes,
                   "linger") as recording:
        wait_until(lambda: b"Shapes.linger" in recording.path.read_bytes(), "the last shape")
        printed, _ = recording.process.communicate(b"\n")
    return samples_in(recording.path), printed.decode()


def frames_of(sample):
    return [[frame["name"], frame["file"].rpartition("/")[2], frame["line"]]
            for frame in sample.get("java_stack", [])]


def shown(frames):
    """As in a stack trace. A stub has no file, and is left out."""
    return [frame for frame in frames
            if not HIDDEN.search(frame[0]) and (frame[1] or frame[0] == "[unknown]")]


def assert_true_stacks(samples, printed, shapes):
    """Every sample in spin() has the true callers, and nearly all have the whole stack."""
    times = [sample["time"] for sample in samples]
    truths = [truth for truth in map(json.loads, printed.splitlines()) if truth]
    whole, others = [], 0
    assert len(truths) >= len(shapes)
    for truth in truths:
        expected, before = shown(truth["chain"]), len(whole)
        for sample in samples[bisect.bisect(times, truth["start"]):
                              bisect.bisect(times, truth["end"])]:
            found = shown(frames_of(sample))
            names = [frame[0] for frame in found]
            if "[unknown]" in names or (found and "truncated" in sample):
                others += sample.get("truncated") != "recorder_behind"
            if "Shapes.spin" not in names:
                continue
            callers = found[names.index("Shapes.spin") + 1:]
            if "[unknown]" in names:
                assert all(frame in expected or frame[0] == "[unknown]" for frame in callers)
            elif "truncated" in sample:
                assert callers[:len(expected)] == expected[:len(callers)]
            else:
                assert callers[:len(expected)] == expected
                # A virtual thread's own frames are followed by its carrier's.
                assert len(callers) == len(expected) or "VirtualThread" in expected[-1][0]
                whole.append(sample)
        assert len(whole) > before, expected
    assert others <= 3 + 0.02 * len(whole), (others, len(whole))
    return whole
