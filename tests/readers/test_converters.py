"""
What perf.data converters need, on every kind of recording. pprof's perf_to_profile has no package,
so a strict reader stands in for it. Where it is on the PATH, it is run too.
"""
import gzip
import shutil
from pathlib import Path

import pytest

from support import strict
from support.harness import ROOT, SLOWDOWN, Recording, read_line, run, spawn, workload
from support.python_stacks import SHAPES, SYSTEM_PYTHON

pytestmark = pytest.mark.pidns
OPTIONS = {
    "default": [],
    "waits": ["--off-cpu"],
    "dwarf": ["--call-graph", "dwarf"],
    "others": ["--call-graph", "fp", "-d", "--all-cgroups", "-e", "cpu-clock,task-clock"],
}
SCRIPT = """
import sys, time
def spin():
    while time.process_time() < 0.2:
        for i in range(100000): pass
print(flush=True)
sys.stdin.readline()
spin()
"""


def record(target, form, options):
    """Of a Python that is there before the attach, and under -a of programs that come later."""
    process = spawn(SYSTEM_PYTHON, "-c", SCRIPT)
    read_line(process)
    output = "perf.data"
    if form == "pipe":
        output = "fifo"
        run("mkfifo", output)
        copier = spawn("sh", "-c", "cat fifo >perf.data")
    recording = Recording(*(["-a"] if target == "-a" else ["-p", process.pid]), *options,
                          "-F", 997 // SLOWDOWN, output=output)
    process.communicate("\n")
    if target == "-a":
        run(workload("busy"), 30)
        run(SYSTEM_PYTHON, SHAPES, "names")
    recording.stop(status=None)
    if form == "pipe":
        copier.wait()
    return recording.stats


def varints(data):
    value = shift = 0
    for index, byte in enumerate(data):
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield value, index + 1
            value = shift = 0


def fields(message, wanted):
    """The packed or nested fields of a protocol buffer that have this number."""
    message = memoryview(message)
    while message:
        numbers = varints(message)
        (key, _), (value, end) = next(numbers), next(numbers)
        size = value if key & 7 == 2 else 0
        if key >> 3 == wanted:
            yield message[end:end + size]
        message = message[end + size:]


def converted_samples():
    """Each event has two values in a pprof sample: the count, and the sum of periods."""
    run("perf_to_profile", "-i", "perf.data", "-o", "profile.pb", "-f")
    profile = Path("profile.pb").read_bytes()
    profile = gzip.decompress(profile) if profile[:2] == b"\x1f\x8b" else profile
    return sum(count for sample in fields(profile, 2) for values in fields(sample, 2)
               for count, _ in list(varints(values))[::2])


@pytest.mark.parametrize("target, form, kind", [
    *((target, form, kind) for target in ("-p", "-a") for form in ("file", "pipe")
      for kind in ("default", "waits")),
    ("-p", "file", "dwarf"), ("-p", "pipe", "others")])
def test_every_sample_is_well_formed_mapped_and_counted(target, form, kind):
    stats = record(target, form, OPTIONS[kind])
    checked = strict.check("perf.data")
    lines = run("perf", "script", "-i", "perf.data", "-F", "tid,time", "-G").stdout.splitlines()
    assert checked.samples == len(lines) >= max(stats["samples"], 10)
    assert checked.mapped >= 0.95 * checked.samples
    # It takes no sample with registers, from perf either.
    if shutil.which("perf_to_profile") and kind != "dwarf":
        assert converted_samples() == checked.samples + checked.lost


@pytest.mark.parametrize("name", ["busy-pipe.data", "python.data"])
def test_the_strict_reader_refuses_what_converters_refused(name):
    with pytest.raises(AssertionError, match="the record of type (17|69) "):
        strict.check(ROOT / "tests/fixtures/format-2" / name)
