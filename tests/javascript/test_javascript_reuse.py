"""No frame gets the name of other code that came to lie in its place."""
import bisect
import re
import signal

import pytest

from support.harness import Recording, read_line, spawn, tell
from support.javascript_stacks import FOLDER, every_node, frames_of, node, wait_for_frames
from support.python_stacks import samples_in

pytestmark = [pytest.mark.privileged, pytest.mark.host_only]
ROUNDS = 40
EAGER = ["--no-concurrent-recompilation", "--no-compilation-cache"]


@every_node
@pytest.mark.parametrize("flags", [
    pytest.param([*EAGER, "--compact-on-every-full-gc"], id="moved"),
    pytest.param(EAGER, id="freed", marks=pytest.mark.heavy),
    pytest.param(["--jitless", "--stress-compaction"], id="interpreted", marks=pytest.mark.heavy)])
def test_functions_that_are_made_and_collected_keep_their_names(version, flags):
    """The recorder is stopped again and again, so that it reads long after the samples."""
    process = spawn(node(version), "--expose-gc", *flags, FOLDER / "reuse.js", ROUNDS)
    starts = []
    read_line(process)
    with Recording("--format", "json", "-p", process.pid) as recording:
        tell(process)
        while (line := read_line(process).split()) != ["done"]:
            starts.append(int(line[1]))
            if len(starts) % 5 == 0:
                recording.process.send_signal(signal.SIGCONT if len(starts) % 10 == 0
                                              else signal.SIGSTOP)
        wait_for_frames(recording, b"outer%04d" % (ROUNDS - 1))
    named = set()
    for sample in samples_in(recording.path):
        number = bisect.bisect(starts, sample["time"]) - 1
        for name, file, _ in frames_of(sample):
            for found in re.findall(r"(?:inner|outer|round)(\d{4})", f"{name} {file}"):
                assert int(found) == number, (name, file, number)
                named.add(number)
    assert len(named) >= ROUNDS / 2
