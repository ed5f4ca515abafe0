"""Runs the programs of tests/javascript, and holds their frames against what they print."""
import json
import os
from pathlib import Path
from urllib.parse import unquote

import pytest

from support.harness import ROOT, Recording, need_program, run, wait_until, workload
from support.python_stacks import samples_in
from tools import nodes

FOLDER = ROOT / "tests/javascript"
FIELDS_INITIALIZER = "<instance_members_initializer>"
# Each test runs on the system's Node, and with --heavy on the others too.
every_node = pytest.mark.parametrize("version", [
    "system", *(pytest.param(version, marks=pytest.mark.heavy) for version in nodes.SUPPORTED)])


def node(version="system"):
    if version == "system":
        return need_program("node")
    return nodes.node(version) or pytest.skip(f"Node {version} is not there: run make nodes")


def shapes_command(version, shapes, flags=()):
    os.environ["ADDON"] = str(workload("addon.node"))
    major = int(run(node(version), "--version").stdout[1:].split(".")[0])
    # In 24, Maglev records no positions, so what it inlines cannot be seen. Later, it takes the
    # place of the compiler that --no-opt turns off.
    if major == 24 or (major > 24 and "--no-opt" in flags):
        flags = [*flags, "--no-maglev"]
    return [node(version), *flags, FOLDER / "shapes.js", 60, *shapes]


def wait_for_frames(recording, name=b"lingering"):
    wait_until(lambda: name in recording.path.read_bytes(), "the last samples")


def record_warm(version, shapes, flags=(), options=()):
    """Node starts once its frames are copied, lives until all are written, and prints this."""
    command = shapes_command(version, ["warm_up", *shapes, "linger"], flags)
    with Recording(*options, "--", *command) as recording:
        wait_for_frames(recording, b"warming")
        Path("warm").touch()
        wait_for_frames(recording)
        return recording.process.communicate(b"\n")[0].decode()


def record_shapes(version, shapes, flags=(), options=()):
    """Returns the samples and what was printed."""
    printed = record_warm(version, shapes, flags, ["--format", "json", *options])
    return samples_in("perf.data"), printed


def frames_of(sample):
    return [[frame["name"], frame["file"], frame["line"]]
            for frame in sample.get("javascript_stack", [])]


def true_frames(chain):
    """V8's backtraces also have some functions of C++. Like those built in, they have no file."""
    # A computed name belongs to one closure, and V8's profiler does not show it either.
    return [["(anonymous)" if not name or name.startswith("[") else name,
             unquote(file.removeprefix("file://")), line] for name, file, line in chain if file]


def same_functions(found, expected):
    """Newer versions keep the class's name for the function that sets its fields."""
    return len(found) == len(expected) and all(
        file == other[1] and other[0] in (name, name == "Fields" and FIELDS_INITIALIZER)
        for (name, file, _), other in zip(found, expected))


def assert_true_stacks(samples, printed, shapes):
    """Every sample in spin() has the true callers, and nearly all are whole, with true lines."""
    truths = [truth for truth in map(json.loads, printed.splitlines()) if truth]
    whole, incomplete, inexact = [], [], []
    assert len(truths) >= len(shapes)
    for truth in truths:
        expected, before = true_frames(truth["chain"])[1:], len(whole)
        for sample in samples:
            if sample["tid"] != truth["tid"] or not truth["start"] < sample["time"] < truth["end"]:
                continue
            found = [frame for frame in frames_of(sample) if frame[1] or frame[0] == "[unknown]"]
            names = [frame[0] for frame in found]
            callers = found[names.index("spin") + 1:] if "spin" in names else None
            if "truncated" in sample or "[unknown]" in names or not found:
                incomplete.append(sample)
            elif callers is not None and not same_functions(callers, expected):
                # Where the code has been replaced, the functions that it had inlined are missing.
                rest = iter(expected)
                assert all(any(same_functions([frame], [other]) for other in rest)
                           for frame in callers), (callers, expected)
                incomplete.append(sample)
            elif callers is not None:
                whole.append(sample)
                if [frame[2] for frame in callers] != [frame[2] for frame in expected]:
                    inexact.append((callers, expected))
        assert len(whole) > before, truth["name"]
    assert len(incomplete) <= 3 + 0.01 * len(whole), (len(incomplete), incomplete[-1])
    assert len(inexact) <= 3 + 0.05 * len(whole), (len(inexact), inexact[-1])
    return whole
