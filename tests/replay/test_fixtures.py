"""Recordings by earlier versions still read, and say what perf and the workload said then."""
from collections import Counter

import pytest

from support.harness import ROOT, synthtrace
from support.reading import decoded, lookup, mapped_names, parse_steps, tree

RECORDINGS = sorted((ROOT / "tests/fixtures").glob("0.1.0/*.data"))
assert RECORDINGS


@pytest.fixture(params=RECORDINGS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def path(request):
    return request.param


def counted(path, key):
    """perf's counts, added up by key(pid, function, file)."""
    totals = Counter()
    for count, pid, *place in map(str.split, path.with_suffix(".counts").read_text().splitlines()):
        totals[key(int(pid), *place)] += int(count)
    return totals


def test_samples_belong_to_the_same_processes_and_files(path):
    def place(pid, _, file):
        return pid, file.startswith(("/tmp/", "/usr/")) and file

    assert Counter(place(sample.pid, None, sample.file) for sample in decoded(path)) == \
        counted(path, place)
    assert sum(row.samples for row in tree(path)) == sum(counted(path, lambda *_: 0).values())


def test_the_report_has_the_same_counts_for_the_workload_s_functions(path):
    folded = synthtrace("report", "-i", path, "--format", "folded", "--buildid-dir",
                        path.parent / "cache").stdout
    ours, theirs = Counter(), counted(path, lambda _, function, file: function)
    for stack, count in (line.rsplit(" ", 1) for line in folded.splitlines()):
        ours[stack.split(";")[-1]] += int(count)
    for function in "library_alpha", "library_beta":
        assert ours[function] == theirs[function] > 0


def test_the_past_is_the_same(path):
    first, closed, second, leaving = parse_steps(path.with_suffix(".steps").read_text())
    answers = [lookup(path, step.pid, step.time, first.address, "--buildid-dir",
                      path.parent / "cache") for step in (first, closed, second)]
    assert answers == [["enter+0x0", first.name], ["unmapped"], ["enter+0x0", second.name]]
    assert "/tmp/fixture/reload" in mapped_names(path, leaving.pid, leaving.time)
    assert "/tmp/fixture/reload" not in mapped_names(path, leaving.pid)
    assert [row.text.split("exec ")[1] for row in tree(path) if "exec " in row.text][-3:] == \
        ["reload (/tmp/fixture/reload)", "sh (/usr/bin/dash)", "true (/usr/bin/true)"]
