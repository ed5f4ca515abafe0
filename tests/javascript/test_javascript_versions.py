"""What takes several versions of Node, or tsc. `make nodes` fetches them."""
import json
from collections import Counter
from pathlib import Path

import pytest

from support.harness import synthtrace
from support.javascript_stacks import every_node, frames_of, node, shapes_command, true_frames
from support.python_stacks import samples_in
from tools import nodes

pytestmark = [pytest.mark.privileged, pytest.mark.host_only, pytest.mark.heavy]
JSON = ["--format", "json", "-o", "events.json"]


def test_an_unknown_version_gets_native_stacks_and_one_message():
    result = synthtrace(*JSON, "--", *shapes_command(nodes.UNSUPPORTED, ["plain", "workers"]))
    assert result.stderr.count("no JavaScript frames") == 1 and "runs V8 14.1," in result.stderr
    assert "javascript_stack" not in Path("events.json").read_text()


def test_an_exec_from_one_version_into_another_leaves_no_name_behind():
    steps = [("22", "plain"), ("24", "classes"), ("26", "generator"), ("18", "plain")]
    command = [word for version, shape in steps
               for word in shapes_command(version, [shape, "exec"])][:-1]
    truths = list(map(json.loads, synthtrace(*JSON, "--", *command).stdout.splitlines()))
    samples, found = samples_in("events.json"), 0
    assert len(truths) == len(steps) and len({truth["tid"] for truth in truths}) == 1
    for truth in truths:
        expected = [frame[0] for frame in true_frames(truth["chain"])]
        for sample in samples:
            names = [frame[0] for frame in frames_of(sample) if frame[1].endswith("shapes.js")]
            if truth["start"] < sample["time"] < truth["end"] and names[:1] == ["spin"]:
                assert set(names) <= set(expected)
                found += 1
    assert found > 20


def shares(counts):
    return Counter({name: count / counts.total() for name, count in counts.items()})


@every_node
def test_tsc_s_hottest_functions_have_the_shares_that_cpu_prof_gives(version):
    """Both profile the same run. V8's profiler gives the collector's time to no function."""
    tsc = nodes.tsc() or pytest.skip("tsc is not there: run make nodes")
    Path("x.ts").write_text("let x: number = 1\n")
    synthtrace("-o", "events.json", "--format", "json", "--", node(version), "--cpu-prof",
               "--cpu-prof-name=theirs", tsc, "--noEmit", "--lib", "es2020,dom", "x.ts")
    profile = json.loads(Path("theirs").read_text())
    frames = {entry["id"]: entry["callFrame"] for entry in profile["nodes"]}
    theirs = shares(Counter(frames[id]["functionName"] or "(anonymous)" for id in profile["samples"]
                            if frames[id]["url"].endswith("tsc.js")))
    leaves = (next((frame for frame in frames_of(sample) if frame[1]), None)
              for sample in samples_in("events.json"))
    ours = shares(Counter(leaf[0] for leaf in leaves if leaf and leaf[1].endswith("tsc.js")))
    for name, _ in theirs.most_common(10) + ours.most_common(10):
        print(f"{name}: {ours[name]:.1%} and {theirs[name]:.1%}")
        assert abs(ours[name] - theirs[name]) < 0.03, name
