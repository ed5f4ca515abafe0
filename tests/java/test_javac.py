"""A real program, held against the JVM's own flight recorder."""
import json
from collections import Counter
from pathlib import Path

import pytest

from support.harness import ROOT, need_program, run
from support.python_stacks import record

pytestmark = [pytest.mark.privileged, pytest.mark.host_only, pytest.mark.heavy]
PHASES = {f"com.sun.tools.javac.main.JavaCompiler.{name}"
          for name in ("parseFiles", "enterTrees", "attribute", "flow", "desugar", "generate")}


def jfr_name(frame):
    return f"{frame['method']['type']['name']}.{frame['method']['name']}".replace("/", ".")


def shares(stacks):
    """Of each phase of the compiler."""
    counts = Counter(phase for stack in stacks for phase in PHASES & set(stack))
    return {phase: counts[phase] / sum(counts.values()) for phase in PHASES}


def test_javac_s_stacks_are_whole_and_named_and_share_the_time_as_in_jfr():
    source = (ROOT / "tests/java/Shapes.java").read_text()
    for i in range(200):
        Path(f"Shapes{i}.java").write_text(source.replace("Shapes", f"Shapes{i}"))
    samples, _ = record(
        need_program("javac"), "-J-XX:FlightRecorderOptions=stackdepth=512",
        "-J-XX:StartFlightRecording=filename=a.jfr,settings=profile,"
        "jdk.ExecutionSample#period=2ms", *Path().glob("*.java"))
    samples = [sample for sample in samples if "java_stack" in sample]
    names = [frame["name"] for sample in samples for frame in sample["java_stack"]]
    assert sum("truncated" in sample for sample in samples) < 0.01 * len(samples)
    assert names.count("[unknown]") < 0.005 * len(names)

    printed = run(need_program("jfr"), "print", "--json", "--stack-depth", 512, "--events",
                  "jdk.ExecutionSample", "a.jfr").stdout
    theirs = shares(map(jfr_name, event["values"]["stackTrace"]["frames"])
                    for event in json.loads(printed)["recording"]["events"])
    # JFR samples only threads that are running Java code.
    ours = shares([frame["name"] for frame in sample["java_stack"]] for sample in samples
                  if not sample["java_stack"][0]["user_frame"] and not sample["kernel"])
    assert all(abs(ours[phase] - theirs[phase]) < 0.1 for phase in PHASES), (ours, theirs)
