"""No frame gets the name of other code that came to lie in its place."""
import bisect
import re
import signal

import pytest

from support.harness import Recording, read_line, tell, wait_until, workload
from support.java_stacks import every_jdk, frames_of, java, start
from support.python_stacks import samples_in

pytestmark = [pytest.mark.privileged, pytest.mark.host_only]
ROUNDS = 50
COMPILED = ["-Xmx32m", "-Xbatch", "-XX:ReservedCodeCacheSize=2500k", "-XX:TieredStopAtLevel=1"]


def heavy(*options):
    return pytest.param(2, [*COMPILED, *options],
                        marks=pytest.mark.heavy, id=options[0])


def record_rounds(command, mode, names):
    """The recorder is stopped again and again, so that it reads long after the samples."""
    process, _ = start(*command, "Reuse", mode, ROUNDS, names)
    lines = []
    with Recording("--format", "json", "-p", process.pid) as recording:
        tell(process)
        while len(lines) < ROUNDS:
            if len(lines) % 5 == 0:
                recording.process.send_signal(signal.SIGSTOP if len(lines) % 10 else signal.SIGCONT)
            lines.append(read_line(process))
        recording.process.send_signal(signal.SIGCONT)
        size = recording.path.stat().st_size
        wait_until(lambda: recording.path.read_bytes().count(b"Copy00001.java", size) > 50,
                   "names in the last round")
        tell(process)
        lines.append(read_line(process))
    return samples_in(recording.path), [tuple(map(int, line.split())) for line in lines]


def assert_each_copy_is_named_only_in_its_round(samples, rounds):
    starts = [start for _, start, _ in rounds]
    for sample in samples:
        number, _, end = rounds[bisect.bisect(starts, sample["time"]) - 1]
        for name, file, _ in frames_of(sample):
            if copy := re.fullmatch(r"Copy(\d+)\.java", file):
                assert int(copy[1]) == number and sample["time"] < end, (name, file, number)


@every_jdk
@pytest.mark.parametrize("names, options", [
    pytest.param(99999, COMPILED, id="compiled"),
    pytest.param(2, ["-Xmx32m", "-Xint"], id="interpreted"),
    heavy("-XX:-UsePerfData"), heavy("-XX:+UseG1GC", "-XX:+ExplicitGCInvokesConcurrent"),
    heavy("-XX:+UseZGC", "-XX:-UsePerfData", "-Xmx256m"),
    heavy("-XX:+UseShenandoahGC", "-XX:-UsePerfData"),
    heavy("-XX:+UseConcMarkSweepGC", "-XX:+ExplicitGCInvokesConcurrent", "-XX:-UsePerfData")])
def test_unloaded_classes_keep_their_names_or_have_none(jdk, names, options):
    assert_each_copy_is_named_only_in_its_round(
        *record_rounds(java(jdk, *options), "unload", names))


@every_jdk
def test_redefined_methods_keep_their_names_or_have_none(jdk):
    command = java(jdk, *COMPILED, f"-javaagent:{workload('java/agent.jar')}")
    assert_each_copy_is_named_only_in_its_round(*record_rounds(command, "redefine", 3))
