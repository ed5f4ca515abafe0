"""Recordings that are empty, cut or corrupt: the file and the cause are named, the rest is read."""
import gzip
import os
import struct

import pytest

from support import perfdata as pd
from support.harness import SYNTHTRACE, SYNTHTRACE_ASAN, run, synthtrace
from support.reading import parse_tree, save

FORMS = pytest.mark.parametrize("form", [pd.file_form, pd.pipe_form])
EVENT = pd.Event(pd.IP | pd.TID | pd.TIME | pd.CALLCHAIN, ids=(5,))
SAMPLE = EVENT.sample(7, 2, 0x1000, (pd.IN_USER, 0x1000))
RECORDS = [EVENT.comm(7, 1, "a"), *[SAMPLE] * 3]
FEATURES = {pd.BUILD_ID_FEATURE: pd.build_id("/a", b"id"), pd.ARCH_FEATURE: pd.string("x86_64")}
COMMANDS = [["tree"], ["maps", "-p", 7], ["lookup", "-p", 7, "1000"], ["convert", "-o", "out"]]


def read(data, status):
    """The number of samples reported, and the one line of stderr."""
    result = run(SYNTHTRACE_ASAN if SYNTHTRACE_ASAN.exists() else SYNTHTRACE, "tree", "-i",
                 save(data, "bad.data"), status=status)
    assert result.stderr.count("\n") == 1 and "bad.data" in result.stderr
    return sum(row.samples for row in parse_tree(result.stdout)), result.stderr


def patched(data, offset, value):
    return data[:offset] + pd.words(value) + data[offset + 8:]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize("data, cause", [
    (None, "No such file"), (b"", "is empty"), (b"hello, world\n" * 20, "not a perf.data"),
    (b"2ELIFREP" + bytes(200), "byte order"), (b"PERFFILE" + bytes(200), "older"),
    (gzip.compress(b"PERFILE2", mtime=0), "cut short"), (b"PERF", "cut short"),
], ids=["missing", "empty", "text", "swapped", "ancient", "gzip", "short"])
def test_what_is_no_recording_is_refused_in_one_line(command, data, cause):
    if data is not None:
        save(data, "bad.data")
    result = synthtrace(*command, "-i", "bad.data", status=1)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert "bad.data" in result.stderr and cause in result.stderr
    assert not os.path.exists("out")


def test_endless_input_a_folder_and_a_terminal_are_refused_at_once():
    assert "not a perf.data" in synthtrace("tree", "-i", "/dev/zero", status=1).stderr
    assert "Is a directory" in synthtrace("tree", "-i", ".", status=1).stderr
    master, terminal = os.openpty()
    with open(master), open(terminal):
        assert "terminal" in synthtrace("tree", "-i", "-", stdin=terminal, status=1).stderr


@FORMS
def test_a_cut_anywhere_reports_what_is_whole_before_it(form):
    data = form([EVENT], RECORDS, FEATURES)
    first = data.index(SAMPLE)
    readable = data.index(EVENT.attr) + len(EVENT.attr) + (16 if form is pd.file_form else 8)
    between_records = {sum(map(len, pd.split(data)[:count])) + 16 for count in range(1, 9)}
    for size in range(1, len(data), 3):
        if form is pd.pipe_form and size in between_records:
            continue
        result = synthtrace("tree", "-i", save(data[:size], "cut.data"),
                            status=int(size < readable))
        assert "cut.data is cut short" in result.stderr and result.stderr.count("\n") == 1
        assert sum(row.samples for row in parse_tree(result.stdout)) == \
            min(max(size - first, 0) // len(SAMPLE), 3)


def test_a_file_that_is_cut_before_the_name_of_its_event_still_names_a_generic_one():
    data = pd.file_form([EVENT], RECORDS, FEATURES)
    cut = save(data[:data.rindex(SAMPLE)], "cut.data")
    assert "samples of cpu-clock" in synthtrace("report", "-i", cut).stdout


def test_a_cut_inside_compressed_data_reports_what_is_whole():
    records = pd.compressed(RECORDS, len(b"".join(RECORDS)) - 10)
    samples, message = read(pd.pipe_form([EVENT], records[:2]), 0)
    assert samples == 2 and "cut short" in message


@FORMS
@pytest.mark.parametrize("bad", [
    bytes(8), struct.pack("<IHH", pd.SAMPLE, 0, 4), b"\xff" * 8,
    pd.record(pd.COMPRESSED, b"not zstd"), pd.record(pd.COMPRESSED2, pd.words(2**60)),
    b"".join(pd.compressed([bytes(64)], 64)),
], ids=["zeros", "small", "ones", "zstd", "zstd-size", "zstd-contents"])
def test_reading_stops_at_a_record_that_cannot_be_stepped_over(form, bad):
    data = form([EVENT], [*RECORDS, bad, SAMPLE])
    samples, message = read(data, 1)
    assert samples == 3 and "is corrupt" in message
    assert f"byte {data.rindex(SAMPLE) - len(bad)}" in message


@FORMS
@pytest.mark.parametrize("bad", [
    patched(SAMPLE, 32, 2**61), pd.record(pd.SAMPLE, bytes(8)), pd.record(pd.MMAP2, bytes(40)),
    pd.record(pd.COMM, b"x" * 48), pd.record(pd.FORK, bytes(24)), pd.record(pd.LOST),
    pd.record(pd.BUILD_ID, b"x" * 40),
], ids=["chain", "sample", "map", "name", "fork", "lost", "build-id"])
def test_a_malformed_record_is_left_out_and_named(form, bad):
    data = form([EVENT], [*RECORDS, bad, SAMPLE])
    samples, message = read(data, 1)
    assert samples == 4 and f"byte {data.rindex(SAMPLE) - len(bad)} is malformed" in message


@pytest.mark.parametrize("value", [2**31, 2**63, 2**64 - 8, 2**64 - 1])
def test_no_size_or_offset_of_a_file_is_believed(value):
    data = pd.file_form([EVENT], RECORDS, FEATURES)
    ids, table = data.index(EVENT.attr) + 128, data.rindex(SAMPLE) + len(SAMPLE)
    for offset in 8, 16, 24, 32, 40, 48, ids, ids + 8, table, table + 8, table + 16, table + 24:
        result = synthtrace("tree", "-i", save(patched(data, offset, value), "bad.data"),
                            status=None)
        assert result.returncode in (0, 1), offset
        assert "bad.data is corrupt" in result.stderr or "bad.data is cut" in result.stderr, offset


def test_a_malformed_feature_spares_the_samples():
    samples, message = read(pd.file_form([EVENT], RECORDS, {pd.ARCH_FEATURE: b"\xff" * 12}), 1)
    assert samples == 3 and "architecture is malformed" in message


def test_a_spool_that_cannot_be_written_names_the_place():
    result = synthtrace("tree", "-i", "-", input=pd.pipe_form([EVENT], RECORDS), text=False,
                        env={"TMPDIR": "/nonexistent"}, status=1)
    assert b"/nonexistent" in result.stderr and b"TMPDIR" in result.stderr
