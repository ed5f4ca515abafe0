"""What users stored in the second format opens whole: recordings, archives and the cache."""
import shutil
from collections import Counter

import pytest

from support.harness import ROOT, synthtrace

FOLDER = ROOT / "tests/fixtures/format-2"
EXPECTED = sorted(FOLDER.glob("*.folded"))
assert EXPECTED


def stacks(text, keep=lambda frame: True):
    totals = Counter()
    for stack, count in (line.rsplit(" ", 1) for line in text.splitlines()):
        totals[";".join(filter(keep, stack.split(";")))] += int(count)
    del totals[""]
    return totals


def folded(path, event, *options):
    return synthtrace("report", "-i", path, "-e", event, "--format", "folded", *options).stdout


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda path: path.stem)
def test_a_recording_and_its_cache_give_the_same_stacks(expected):
    name, event = expected.stem.split(".")
    shutil.copytree(FOLDER / "cache", "cache", symlinks=True)
    text = folded(FOLDER / f"{name}.data", event, "--buildid-dir", "cache")
    if name.startswith("python"):
        found = stacks(text, lambda frame: frame.endswith((".py)", ">)")))
    else:
        found = stacks(text)
    assert found == stacks(expected.read_text())


@pytest.mark.parametrize("name, event", [("jit", "cpu-clock"), ("waits", "cpu-clock"),
                                         ("waits", "offcpu-time")])
def test_an_archive_gives_the_same_stacks_with_no_cache(name, event):
    assert stacks(folded(FOLDER / f"{name}.tar.zst", event)) == \
        stacks((FOLDER / f"{name}.{event}.folded").read_text())


def test_python_frames_keep_their_paths_and_lines():
    rows = synthtrace("report", "-i", FOLDER / "python.data", "-s", "line", "--children",
                      "--top", "0").stdout
    for line in 6, 12, 16:
        assert f"app.py:{line}" in rows


def test_python_recordings_can_be_compared():
    table = synthtrace("diff", FOLDER / "python.data", FOLDER / "python-pipe.data", "--top", 0)
    assert "<module>" in table.stdout
