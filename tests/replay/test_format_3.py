"""What users stored in the third format opens whole, with none of its programs at hand."""
import json

import pytest

from support.harness import ROOT, synthtrace

FOLDER = ROOT / "tests/fixtures/format-3"
EXPECTED = sorted(FOLDER.glob("*.folded"))
assert EXPECTED


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda path: path.stem)
def test_a_recording_gives_the_same_script_stacks(expected):
    name, event = expected.stem.split(".")
    assert synthtrace("report", "-i", FOLDER / f"{name}.data", "-e", event, "--frames", "script",
                      "--format", "folded").stdout == expected.read_text()


def test_an_archive_gives_the_same_waker_and_path():
    archive = FOLDER / "wakers.tar.zst"
    wait, *_ = json.loads(synthtrace("waits", archive, "--focus", "victim_waits", "--format",
                                     "json").stdout)["waits"]
    assert wait["waker"]["comm"] == "server" and "serve" in wait["waker"]["stack"]
    assert synthtrace("critical-path", archive, "--format", "folded").stdout == \
        (FOLDER / "wakers.path").read_text()
