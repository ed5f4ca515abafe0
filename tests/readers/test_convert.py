"""convert keeps every record, and gives a file that other readers open."""
import os
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from support import perf, readers
from support import perfdata as pd
from support.harness import SYNTHTRACE, run, spawn, synthtrace, wait_until, workload
from support.reading import decoded, perf_record, public_sample, save
from support.script import Binary, Script

EVENT = pd.Event()
MOVED_TO_THE_HEADER = pd.ATTR, pd.FEATURE, pd.TRACING_DATA, pd.BUILD_ID


def convert(path, **options):
    run("sh", "-c", 'cat "$1" | "$0" convert -i - -o out.data', SYNTHTRACE, path, **options)
    assert Path("out.data").read_bytes()[8] == 104
    return "out.data"


def records(path):
    return [one for one in pd.split(Path(path).read_bytes())
            if pd.kind_of(one) not in MOVED_TO_THE_HEADER]


def build_ids(path):
    lines = perf.perf("buildid-list", "-i", path).stdout.splitlines()
    return sorted(tuple(line.split(None, 1))[::-1] for line in lines)


def our_pipe():
    busy, hit = Binary("busy"), Binary("libbusy.so", 1 << 40)
    script = Script()
    script.seed(10, "busy", busy, hit, Binary("libbusy-beta.so", 1 << 41))
    script.start()
    script.sample(10, hit.inside("library_alpha") + busy.inside("main"), count=7)
    return script.write("pipe"), busy, hit


def perf_s_pipe(*options, program=None):
    return perf_record("own.pipe", "-e", "cpu-clock", *options, piped=True,
                       command=[program or workload("busy"), 60])


def test_our_pipe_keeps_its_records_and_gains_the_ids_of_sampled_binaries():
    path, busy, library = our_pipe()
    assert records(convert(path)) == records(path)
    assert build_ids("out.data") == sorted((one.path, one.build_id) for one in (busy, library))
    assert readers.perf_script("out.data") == [["library_alpha", "main"]] * 7
    assert readers.perf_json("out.data") == [["library_alpha", "main"]] * 7


@pytest.mark.parametrize("options", ["-g", "-e page-faults/call-graph=fp/", "-z"])
def test_perf_s_pipe_reads_the_same_as_a_file(options):
    path, busy = perf_s_pipe(*options.split()), Binary("busy")
    assert perf.samples(convert(path)) == perf.samples(path)
    assert options == "-z" or records("out.data") == records(path)
    assert (busy.path, busy.build_id) in build_ids("out.data")


@pytest.mark.parametrize("name", [
    "piped.target-3.4.data", "piped.header_features_aligned-6.12.data", "group_desc-4.14.data",
    "i686-3.4.data",
])
def test_public_files_keep_their_records(name):
    path = public_sample(name)
    assert records(convert(path)) == records(path)
    listing = ["script", "-f", "-G", "-F", "tid,ip,dso", "-i"]
    assert perf.perf(*listing, "out.data").stdout == perf.perf(*listing, path).stdout


def test_payloads_unknown_records_and_listed_ids_are_kept():
    trace = os.urandom(700000)
    path = save(pd.pipe_form([EVENT], [
        pd.record(pd.TRACING_DATA, pd.words(16)) + b"tracing formats.",
        pd.build_id("/a", b"\xaa" * 20, kind=pd.BUILD_ID), EVENT.map(7, 1, 0x1000, "/a"),
        pd.record(pd.AUXTRACE, pd.words(len(trace), 0, 0, 0, 0)) + trace, pd.record(50, bytes(8)),
        EVENT.sample(7, 2, 0x1000)]))
    assert records(convert(path)) == records(path)
    assert b"tracing formats." in Path("out.data").read_bytes()
    assert decoded("out.data")[0].build_id == "aa" * 20


def test_a_binary_rebuilt_since_perf_s_recording_is_not_vouched_for():
    program = os.path.abspath(shutil.copy(workload("busy"), "program"))
    path = perf_s_pipe(program=program)
    shutil.copyfile(workload("busy-beta"), program)
    os.utime(program, ns=(0, os.stat(path).st_mtime_ns + 1))
    synthtrace("convert", "-i", path, "-o", "out.data")
    assert (program, Binary("busy-beta").build_id) not in build_ids("out.data")
    assert "busy_beta" not in {sample.symbol for sample in perf.samples("out.data")}


def test_a_cut_pipe_becomes_a_whole_file():
    path, *_ = our_pipe()
    data = Path(path).read_bytes()
    last = [one for one in pd.split(data) if pd.kind_of(one) == pd.SAMPLE][-1]
    result = synthtrace("convert", "-i", save(data[:data.index(last) + 9]), "-o", "out.data")
    assert "in.data is cut short" in result.stderr
    assert len(perf.samples("out.data")) == 6
    assert synthtrace("tree", "-i", "out.data").stderr == ""


def test_ctrl_c_ends_the_recorder_and_not_the_conversion():
    data = Path(our_pipe()[0]).read_bytes()
    process = spawn(SYNTHTRACE, "convert", "-i", "-", "-o", "out.data", text=False,
                    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def catches_interrupts():
        caught = Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0]
        return int(caught, 16) >> signal.SIGINT - 1 & 1

    wait_until(catches_interrupts)
    process.send_signal(signal.SIGINT)
    process.communicate(data)
    assert process.returncode == 0 and len(perf.samples("out.data")) == 7


def test_a_file_converts_onto_itself():
    path, *_ = our_pipe()
    before = Path(path).read_bytes()
    synthtrace("convert", "-i", path, "-o", path)
    assert Path(path + ".old").read_bytes() == before
    assert records(path) == records(path + ".old")


@pytest.mark.parametrize("limit, data, cause", [
    ("unlimited", b"junk", "not a perf.data"),
    (8, pd.pipe_form([EVENT], [EVENT.sample(7, 1, 1)] * 9999), "File too large"),
], ids=["reading", "writing"])
def test_a_failure_leaves_an_existing_output_as_it_was(limit, data, cause):
    save(data), save(b"precious", "out.data")
    result = run("sh", "-c", f'ulimit -f {limit}; exec "$0" convert -i in.data -o out.data',
                 SYNTHTRACE, status=1)
    assert cause in result.stderr
    assert Path("out.data").read_bytes() == b"precious"
    assert sorted(os.listdir()) == ["home", "in.data", "out.data"]


def test_an_output_that_cannot_seek_is_refused():
    result = synthtrace("convert", "-i", our_pipe()[0], "-o", "-", status=1)
    assert result.stdout == "" and "needs a file" in result.stderr


@pytest.mark.heavy
def test_samply_opens_what_was_our_pipe():
    assert readers.samply(convert(our_pipe()[0])) == [["library_alpha", "main"]] * 7


@pytest.mark.heavy
@pytest.mark.parametrize("options", ["-g", "-z"])
def test_samply_opens_what_was_perf_s_pipe(options):
    path = perf_s_pipe(options)
    stacks = readers.samply(convert(path))
    assert len(stacks) == len(decoded(path))
    assert Counter(stack[0] for stack in stacks).most_common(1)[0][0] == "busy_alpha"
