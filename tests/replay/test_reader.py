"""The reader on every layout of perf.data, judged by perf or by the bytes that were put in."""
import os
import re
import struct
from collections import Counter

import pytest

from support import perf
from support import perfdata as pd
from support.harness import SYNTHTRACE, run, synthtrace, workload
from support.reading import (decoded, mapped_names, maps, perf_record, public_sample, save, tree)

FORMS = pytest.mark.parametrize("form", [pd.file_form, pd.pipe_form])
PUBLIC = {
    "branch-4.14.data": 13, "callgraph-3.8.data": 1768, "group_desc-4.14.data": 13,
    "i686-3.4.data": 703, "lost_samples-4.4.data": 191,
    "piped.header_features_aligned-6.12.data": 9, "piped.target-3.4.data": 1414,
    "remmap-3.2.data": 198, "singleprocess-3.8.data": 13,
}
EVENT = pd.Event()


def assert_agrees_with_perf(path, timed=True):
    """Task, time, address and, outside the kernel, the file of every sample."""
    text = perf.perf("script", "-f", "-i", path, "--ns", "-G", "--no-inline", "-F",
                     "pid,tid,ip,dso" + ",time" * timed).stdout
    rows = re.findall(r"^ *(-?\d+)/(-?\d+) +(?:(\d+\.\d{9}):)? *(\w+) \((.*)\)$", text, re.M)
    samples = decoded(path)
    in_kernel = {sample.ip for sample in samples if sample.in_kernel}

    def file(ip, name):
        return "" if ip in in_kernel or not name.startswith("/") or \
            name.startswith(("//anon", "/tmp/perf-")) else name

    assert rows
    assert Counter((s.pid, s.tid, s.time * timed, s.ip, file(s.ip, s.file)) for s in samples) == \
        Counter((int(pid), int(tid), int(time.replace(".", "") or 0), int(ip, 16),
                 file(int(ip, 16), name)) for pid, tid, time, ip, name in rows)
    return samples


@pytest.mark.parametrize("name", PUBLIC)
def test_public_files_read_as_in_perf(name):
    path = public_sample(name)
    assert sum(row.samples for row in tree(path)) == PUBLIC[name]
    assert_agrees_with_perf(path, timed="aligned" not in name)


@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("options", [
    "-g", "-g -z", "--call-graph dwarf,1024 -z", "-d --sample-cpu -R -W --all-cgroups -I",
    "-e task-clock/call-graph=fp/ -e page-faults/period=9/", "--buildid-mmap",
])
def test_perf_s_own_recordings_read_as_in_perf(options, piped):
    busy = workload("busy")
    command = "sh", "-c", f"{busy} 30; {busy} {workload('libbusy.so')} > /dev/null"
    path = perf_record("own.data", "-e", "cpu-clock", "-F", 999, *options.split(), command=command,
                       piped=piped)
    samples = assert_agrees_with_perf(path)
    assert {sample.comm for sample in samples if sample.file == str(busy)} == {"busy"}
    assert {sample.event.split("/")[0].split(":")[0] for sample in samples} == \
        {"cpu-clock", *re.findall(r"-e ([\w-]+)", options)}


def test_a_directory_from_perf_record_threads_is_one_recording():
    path = perf_record("own.data", "-e", "cpu-clock", "--threads", "-z",
                       command=[workload("busy"), 100])
    assert_agrees_with_perf(path)
    assert "directory" in synthtrace("tree", "-i", "own.data/data", status=1).stderr


def test_a_recording_without_times_goes_by_the_order_of_the_file():
    path = perf_record("own.data", "-e", "cpu-clock", "--per-thread", "--no-timestamp",
                       command=[workload("busy"), 50])
    pid = assert_agrees_with_perf(path, timed=False)[0].pid
    assert "without times" in synthtrace("maps", "-i", path, "-p", pid, "--at", 1, status=1).stderr


@FORMS
def test_every_field_of_a_sample_is_found_or_stepped_over(form):
    full = pd.Event(pd.EVERY_FIELD, (1, 2))
    bare = pd.Event(pd.IP | pd.TID | pd.TIME | pd.IDENTIFIER, (3,))
    chain = pd.IN_KERNEL, 2**63 + 1, 2**63 + 2, pd.IN_USER, 0x1001, 0x1002, 0x1003
    first, second = decoded(save(form([full, bare], [
        bare.cgroup(9, "/box"), full.map(7, 5, 0x1000, "/late"), bare.map(7, 4, 0x1000, "/early"),
        full.sample(7, 6, 2**63 + 1, chain, pd.KERNEL_MODE, b"twelve bytes", period=42, cgroup=9),
        bare.sample(7, 4, 0x1004)])))
    assert (first.pid, first.time, first.cpu, first.period, first.cgroup) == (7, 6, 3, 42, "/box")
    assert (first.kernel, first.user) == (list(chain[1:3]), list(chain[4:]))
    assert (first.regs, first.stack, first.stack_size) == ([11, 12, 13], [21], 16)
    assert (second.ip, second.period, second.file, second.user) == (0x1004, 1000, "/early", [])


@FORMS
@pytest.mark.parametrize("size", [64, 72, 96, 136, 256])
def test_attrs_of_any_age_read(form, size):
    event = pd.Event(size=size)
    path = save(form([event], [event.map(7, 1, 0x1000, "/a", old=True),
                               event.sample(7, 2, 0x1000)]))
    assert [sample.file for sample in decoded(path)] == ["/a"]


@FORMS
def test_without_sample_id_all_maps_hold_from_their_place_in_the_file(form):
    event = pd.Event(sample_id_all=False)
    path = save(form([event], [event.map(7, 0, 0x1000, "/a"), event.sample(7, 9, 0x1000),
                               event.map(7, 0, 0x1000, "/b"), event.sample(7, 8, 0x1000)]))
    assert [sample.file for sample in decoded(path)] == ["/a", "/b"]


@FORMS
def test_unknown_records_and_payloads_are_stepped_over(form):
    decoy = EVENT.sample(7, 1, 0xBAD)
    path = save(form([EVENT], [
        pd.record(pd.TRACING_DATA, pd.words(len(decoy))) + decoy, EVENT.sample(7, 1, 1),
        pd.record(pd.AUXTRACE, pd.words(len(decoy), 0, 0, 0, 0)) + decoy, pd.record(40, decoy),
        pd.record(32769, b"odd"), EVENT.sample(7, 2, 2)]))
    assert [sample.ip for sample in decoded(path)] == [1, 2]


@FORMS
@pytest.mark.parametrize("kind", [pd.COMPRESSED, pd.COMPRESSED2])
def test_records_may_straddle_compressed_ones(form, kind):
    records = [EVENT.map(7, 1, 0x1000, "/a")] + [EVENT.sample(7, 2, 0x1000 + i) for i in range(99)]
    path = save(form([EVENT], pd.compressed(records, 61, kind)))
    assert [(s.ip, s.file) for s in decoded(path)] == [(0x1000 + i, "/a") for i in range(99)]


def test_threads_are_not_misled_by_samples_that_hold_records():
    event = pd.Event(pd.IP | pd.TID | pd.TIME | pd.RAW)
    decoys = b"pad." + (event.sample(7, 1, 0xBAD) + event.map(7, 1, 0, "/decoy")) * 200
    records = [event.sample(7, 2, i, raw=decoys) for i in range(200)]
    records.insert(90, pd.record(pd.AUXTRACE, pd.words(len(decoys) * 99)) + decoys * 99)
    path = save(pd.file_form([event], records))
    assert os.path.getsize(path) > 6 << 20
    for threads in 1, 4:
        assert [(s.ip, s.file) for s in decoded(path, threads)] == [(i, "") for i in range(200)]


def test_the_table_names_a_build_only_where_the_path_held_one_file():
    table = b"".join(pd.build_id(name, b"\xaa" * 20)
                     for name in ("/one", "/two", "/inline", "/dup"))
    table += pd.build_id("/dup", b"\xbb" * 20) + pd.build_id("/old", b"\xcc" * 16, pd.USER_MODE)
    cases = [("/one", 1, b"", "aa" * 20), ("/one", 1, b"", "aa" * 20), ("/two", 2, b"", ""),
             ("/two", 3, b"", ""), ("/inline", 0, b"\xdd" * 8, "dd" * 8), ("/inline", 4, b"", ""),
             ("/dup", 5, b"", ""), ("/old", 6, b"", "cc" * 16)]
    records = [one for time, (name, inode, inline, _) in enumerate(cases, 1) for one in (
        EVENT.map(7, time, 0x1000, name, inode=inode, inline_id=inline),
        EVENT.sample(7, time, 0x1000))]
    path = save(pd.file_form([EVENT], records, {pd.BUILD_ID_FEATURE: table}))
    assert [sample.build_id for sample in decoded(path)] == [case[3] for case in cases]


def test_a_guest_s_addresses_are_not_looked_up_in_the_host():
    path = save(pd.file_form([EVENT], [
        EVENT.map(-1, 0, 2**63, "[kernel.kallsyms]_text", misc=pd.KERNEL_MODE),
        EVENT.map(-1, 0, 2**63, "[guest.kernel.kallsyms]_text", misc=pd.GUEST_KERNEL_MODE),
        EVENT.sample(7, 1, 2**63, mode=pd.KERNEL_MODE),
        EVENT.sample(7, 2, 2**63, mode=pd.GUEST_KERNEL_MODE)]))
    assert [sample.file for sample in decoded(path)] == ["[kernel.kallsyms]_text", ""]


@pytest.mark.parametrize("data_maps, left", [(False, ["r-xp"]), (True, ["r--p", "r-xp"])])
def test_code_that_becomes_data_leaves_a_recording_of_code(data_maps, left):
    event = pd.Event(data_maps=data_maps)
    path = save(pd.file_form([event], [
        event.map(7, 1, 0x1000, "/a", 0x2000),
        event.map(7, 2, 0x1000, "/a", prot=1, misc=pd.USER_MODE | pd.DATA_OR_EXEC)]))
    assert [mapping.permissions for mapping in maps(path, 7)] == left
    assert maps(path, 7)[-1].offset == 0x1000


def test_a_process_outlives_its_leader_in_perf_s_files():
    path = save(pd.file_form([EVENT], [
        EVENT.task(pd.FORK, 7, 1), EVENT.map(7, 2, 0x1000, "/a"), EVENT.task(pd.FORK, 7, 3, tid=8),
        EVENT.task(pd.EXIT, 7, 4), EVENT.map(7, 5, 0x2000, "/b"),
        EVENT.task(pd.EXIT, 7, 6, tid=8)]))
    assert mapped_names(path, 7) == ["/a", "/b"]
    assert [(row.start, row.end, row.threads) for row in tree(path)] == [(1, 6, 2)]


@FORMS
def test_standard_input_reads_as_a_pipe_and_as_a_file(form, tmp_path):
    path = save(form([EVENT], pd.story(EVENT)))
    expected = synthtrace("tree", "-i", path).stdout
    (tmp_path / "spool").mkdir()
    for command in 'cat "$1" | "$0" tree -i -', '"$0" tree -i - < "$1"', '"$0" tree -i <(cat "$1")':
        result = run("env", "TMPDIR=spool", "bash", "-c", command, SYNTHTRACE, path)
        assert result.stdout == expected
    assert not os.listdir("spool")


def test_a_file_that_perf_never_finished_reads_to_its_end():
    data = bytearray(pd.file_form([EVENT], [EVENT.sample(7, 1, 1)] * 3))
    struct.pack_into("<Q", data, 48, 0)
    result = synthtrace("tree", "-i", save(data))
    assert "in.data is cut short" in result.stderr and "did not finish" in result.stderr
    assert len(decoded("in.data")) == 3
