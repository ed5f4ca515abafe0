"""JavaScript frames, held against V8's own backtraces."""
import json
import re
from pathlib import Path

import pytest

from support.harness import Recording, read_line, spawn, synthtrace, tell
from support.javascript_stacks import (assert_true_stacks, every_node, frames_of, record_shapes,
                                       record_warm, shapes_command, true_frames, wait_for_frames)
from support.profile import private_tmp
from support.python_stacks import samples_in
from support.report import folded

pytestmark = [pytest.mark.privileged, pytest.mark.host_only]
SHAPES = ["plain", "inlined", "deep", "classes", "builtins", "through_cpp", "generator", "resumed",
          "names", "module", "addon", "workers"]


@every_node
def test_every_shape_has_its_true_stack(version):
    assert_true_stacks(*record_shapes(version, SHAPES), SHAPES)


@pytest.mark.heavy
@every_node
@pytest.mark.parametrize("flags", [
    "--jitless", "--always-sparkplug --no-opt", "--interpreted-frames-native-stack",
    "--no-short-builtin-calls", "--inspect=127.0.0.1:0"])
def test_the_stacks_are_true_in_every_tier(version, flags):
    assert_true_stacks(*record_shapes(version, SHAPES, flags.split()), SHAPES)


def stacks_of(shapes, flags=()):
    record_warm("system", shapes, flags)
    return [";".join(re.sub(r" \(shapes\.js.*", "", name) for name in stack)
            for stack in folded("perf.data") if any(name.startswith("spin ") for name in stack)]


@pytest.mark.pidns
def test_frames_stand_among_the_native_ones_and_a_perf_map_doubles_none():
    private_tmp()
    stacks = stacks_of(["addon"], ["--perf-basic-prof", "--no-logfile-per-isolate"])
    assert stacks
    for stack in stacks:
        assert re.search(r";main;addon;measure;\(anonymous\);.*addon_through;napi_call_function;"
                         r".*;outer;inner;spin(;|$)", stack)
        assert "shapes.js" not in stack


def test_no_javascript_leaves_the_frames_out():
    synthtrace("--format", "json", "-o", "events.json", "--no-javascript", "--",
               *shapes_command("system", ["plain"]))
    assert samples_in("events.json") and "javascript_stack" not in Path("events.json").read_text()


@pytest.mark.pidns
def test_a_node_that_runs_already_in_a_container_is_read():
    process = spawn("unshare", "-pfm", "--mount-proc",
                    *shapes_command("system", ["pause", "plain", "linger"]))
    read_line(process)
    with Recording("-a", "--format", "json") as recording:
        tell(process)
        truth = json.loads(read_line(process))
        wait_for_frames(recording)
    callers = [frames_of(sample)[1:] for sample in samples_in(recording.path)
               if frames_of(sample) and frames_of(sample)[0][0] == "spin"]
    assert true_frames(truth["chain"])[1:] in [[frame for frame in frames if frame[1]]
                                               for frames in callers]


@every_node
@pytest.mark.parametrize("ends", [True, False])
def test_a_wait_has_its_frames(version, ends):
    process = spawn(*shapes_command(version, ["pause", "wait", "linger"]))
    read_line(process)
    with Recording("--off-cpu", "--format", "json", "-p", process.pid) as recording:
        if ends:
            tell(process)
            wait_for_frames(recording)
    events = map(json.loads, recording.path.read_text().splitlines())
    names = [[frame[0] for frame in frames_of(event) if frame[1].endswith("shapes.js")]
             for event in events if "javascript_stack" in event]
    assert (["wait", "wait", "main"] if ends else ["pause", "main", "(anonymous)"]) in [
        stack[:3] for stack in names]
