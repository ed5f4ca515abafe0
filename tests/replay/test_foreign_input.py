"""What other recorders write and we do not, and input that is more than one recording."""
import gzip
import os
import random
import struct
from collections import Counter
from pathlib import Path

import pytest

from support import perf
from support import perfdata as pd
from support.harness import SYNTHTRACE, need_program, run, synthtrace, workload
from support.reading import decoded, perf_record, save
from support.report import profile, report

FORMS = pytest.mark.parametrize("form", [pd.file_form, pd.pipe_form])
EVENT = pd.Event()
LOST_SAMPLES, BY_BPF_FILTER = 13, 1 << 15
TIMES, WITH_ID, GROUP, INHERIT = 0b11, 0b100, 0b1000, 0b10


def counting(number, read_format, flags=0):
    event = pd.Event(pd.IP | pd.TID | pd.TIME | pd.ID | pd.READ, ids=(number,))
    event.attr = event.attr[:32] + pd.words(read_format, 1 << 18 | flags) + event.attr[48:]
    return event


def reading(tid, time, *totals):
    return pd.record(pd.SAMPLE, pd.words(0x1000, tid << 32 | 7, time, 1, *totals))


def test_a_group_s_members_get_the_counts_that_perf_gives_them():
    path = perf_record("group.data", "-F", 999, "-e", "{cpu-clock,page-faults}:S",
                       command=[workload("busy"), 100])
    periods, samples = Counter(), Counter()
    for line in perf.perf("script", "-i", path, "-F", "event,period").stdout.splitlines():
        period, name = line.strip(" :").split()
        periods[name] += int(period)
        samples[name] += 1
    events = profile(path)["events"]
    assert len(periods) == 2
    assert {event["name"]: event["period"] for event in events} == periods
    assert {event["name"]: event["samples"] for event in events} == samples


@pytest.mark.parametrize("threads", [1, 3])
def test_a_group_s_totals_carry_over_from_one_megabyte_to_the_next(threads):
    events = [counting(number, GROUP | WITH_ID | TIMES) for number in (1, 2)]
    records = [reading(7, n, 2, 0, 0, 10 * n, 1, n // 1000 * 3, 2) for n in range(1, 25001)]
    samples = decoded(save(pd.file_form(events, records)), threads)
    assert Counter(sample.period for sample in samples) == {10: 25000, 3: 25}


@pytest.mark.parametrize("flags, periods", [(0, [5, 2, 4]), (INHERIT, [5, 7, 6])])
def test_an_inherited_event_has_a_total_for_each_thread(flags, periods):
    records = [reading(tid, total, total, 0, 0, 1) for tid, total in [(7, 5), (8, 7), (7, 11)]]
    path = save(pd.file_form([counting(1, WITH_ID | TIMES, flags)], records))
    assert [sample.period for sample in decoded(path)] == periods


def test_samples_that_a_bpf_filter_dropped_are_not_lost():
    records = [pd.record(LOST_SAMPLES, pd.words(count, 0, 9), misc)
               for count, misc in [(500, BY_BPF_FILTER), (3, 0)]]
    path = save(pd.file_form([EVENT], [EVENT.sample(7, 1, 0x1000), *records]))
    assert "synthtrace: 3 samples were lost" in report(path).stderr


@FORMS
def test_tracing_data_inside_its_record_is_skipped_as_simpleperf_writes_it(form):
    inside = pd.record(pd.TRACING_DATA, struct.pack("<I", 100) + b"\xff" * 100)
    path = save(form([EVENT], [inside, *(EVENT.sample(7, n, 0x1000) for n in range(20))]))
    assert profile(path)["samples"] == 20


def assert_refused(first, second):
    result = run("sh", "-c", 'cat "$1" "$2" | "$0" report -i -', SYNTHTRACE, first, second,
                 status=1)
    with open(first, "rb") as file:
        size = len(file.read())
    assert f"more than one recording (the second starts at byte {size})" in result.stderr
    assert not result.stdout


@FORMS
@pytest.mark.parametrize("features", [None, {pd.ARCH_FEATURE: pd.string("x86_64")}])
def test_two_recordings_in_one_stream_are_refused(form, features):
    path = save(form([EVENT], [EVENT.sample(7, 1, 0x1000)], features))
    assert_refused(path, path)
    synthtrace("report", "-i", path)


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("options", [[], ["-z"]], ids=["plain", "zstd"])
def test_two_of_perf_s_recordings_in_one_stream_are_refused(piped, options):
    path = perf_record("own.data", "-e", "cpu-clock", *options, command=["true"], piped=piped)
    assert_refused(path, path)


def noisy(form):
    """Larger than a block of any compressor, also once it is compressed."""
    draw = random.Random(1)
    return save(form([EVENT], [EVENT.comm(7, 1, "app"), *(
        EVENT.sample(7, time, draw.getrandbits(47)) for time in range(2, 30002))]))


@FORMS
@pytest.mark.parametrize("tool", ["gzip", "zstd", "xz", "bzip2"])
def test_a_compressed_recording_is_read_from_a_file_and_a_pipe(form, tool):
    path = noisy(form)
    packed = run(need_program(tool), "-1", "-c", path, text=False).stdout
    Path("packed").write_bytes(packed)
    assert profile("packed") == profile(path) and profile(path)["samples"] == 30000
    assert b"30000 samples" in report("-", input=packed, text=False).stdout
    assert synthtrace("tree", "-i", "packed").stdout == synthtrace("tree", "-i", path).stdout


def test_a_compressed_recording_that_is_cut_gives_its_start_and_fails():
    packed = gzip.compress(Path(noisy(pd.pipe_form)).read_bytes())
    Path("cut.gz").write_bytes(packed[:len(packed) // 2])
    done = report("cut.gz", status=1)
    assert 10000 < int(done.stdout.split()[0]) < 20000 and "cut.gz is corrupt" in done.stderr
    Path("cut.gz").write_bytes(packed[:20])
    assert "cut.gz is corrupt" in report("cut.gz", status=1).stderr


def test_what_is_no_recording_is_called_by_its_name():
    path = noisy(pd.file_form)
    for name in "cpu.pb.gz", "cpu.folded", "cpu.txt":
        report(path, "-o", name)
    Path("cpu.pb").write_bytes(gzip.decompress(Path("cpu.pb.gz").read_bytes()))
    Path("zeros.gz").write_bytes(gzip.compress(bytes(1 << 20)))
    run("tar", "czf", "all.tar.gz", os.path.relpath(path))
    for name, said in {"cpu.pb.gz": "is a pprof profile", "cpu.pb": "is a pprof profile",
                       "cpu.folded": "holds folded stacks", "cpu.txt": "is not a perf.data",
                       "all.tar.gz": "is a tar archive", "zeros.gz": "is not a perf.data"}.items():
        assert f"{name} {said}" in synthtrace("diff", name, path, status=1).stderr
