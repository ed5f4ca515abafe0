"""`report` on real recordings, perf's and ours, judged by perf and by what a workload calls."""
import functools
import os
import re
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from support import perf
from support.harness import SLOWDOWN, need_program, run, synthtrace, workload
from support.report import (UNKNOWN, assert_as_from_the_file, folded, functions, leaves,
                            perf_functions)

pytestmark = pytest.mark.privileged

CACHED = "--no-no-buildid-cache"
CHAIN = re.compile(r"callers[-\w]*;_start;.*;main;(recurse;){4}realigned;(.*;)?compare;.*;"
                   r"handler;innermost")


def perf_record(*options, command, **run_options):
    perf.perf("record", "-qN", "--no-bpf-event", "-e", "cpu-clock", "-o", "perf.data", *options,
              "--", *command, **run_options)
    return "perf.data"


def perf_pipe(*options, command):
    with open("piped.data", "wb") as output:
        perf_record(*options, "-o", "-", command=command, stdout=output)


def record(*options, command):
    synthtrace("-o", "perf.data", *options, "--", *command)
    return "perf.data"


def need_build_ids_for(options):
    if "--buildid-mmap" in options and "Failed: no support" in perf.perf(
            "record", "-N", "--buildid-mmap", "-o", "/dev/null", "true", status=None).stderr:
        pytest.skip("this kernel puts no build-ids into perf's records")


@functools.cache
def first_aliases():
    """Gives all the names at one address of the kernel or the C library the same one."""
    listings = [Path("/proc/kallsyms").read_text()]
    for library in re.findall(r"/\S+", run("ldd", workload("busy")).stdout):
        build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", library).stdout)[1]
        debug = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        listings.append(run("nm", *([debug] if os.path.exists(debug) else ["-D", library])).stdout)
    same = {}

    def first(name):
        return first(same[name]) if name in same else name
    for listing in listings:
        at = {}
        for address, name in re.findall(r"^0*([1-9a-f]\w*) [TtWwi] ([^@\s]+)", listing, re.M):
            one, other = first(name), first(at.setdefault(address, name))
            if one != other:
                same[one] = other
    return first


def comparable(counts):
    """perf misnames PLT stubs, lets labels run over them, and knows the vDSO only from a cache."""
    merged, first = Counter(), first_aliases()
    for name, count in counts.items():
        name = name.split(" | ")[0]
        doubtful = re.fullmatch(r".*@plt|_init|_fini|__(vdso|kernel)_clock_gettime", name)
        merged[UNKNOWN if doubtful else first(name)] += count
    return merged


@pytest.mark.parametrize("options", [["-g"], [], ["-g", "-e", "page-faults"], ["-g", "-z"],
                                     ["-g", "--buildid-mmap"], ["-g", CACHED]], ids="".join)
def test_each_function_has_as_many_samples_as_in_perf_script(options, perf_cache):
    need_build_ids_for(options)
    script = (f"{workload('busy')} 60 {workload('libbusy.so')}; {workload('busy-beta')} 60; "
              "dd if=/dev/zero of=/dev/null bs=64 count=30000 2>/dev/null")
    path = perf_record("-F", "2000", *options, command=["sh", "-c", script])
    ours, theirs = functions(path), perf_functions(path)
    assert bool(os.listdir(Path.home() / ".debug")) == (CACHED in options)
    assert comparable(ours) == comparable(theirs)
    assert {"busy_alpha", "busy_beta", "library_alpha"} < ours.keys()
    assert any(re.search("sys_|syscall|svc", name) for name in ours), "no kernel function"


@pytest.mark.host_only
@pytest.mark.parametrize("options", [["-g"], ["-z", "-g"], ["--call-graph", "dwarf"]], ids=" ".join)
def test_perfs_pipe_reads_as_a_stream_as_from_a_file(options):
    perf_pipe("-N", *options,
              command=["sh", "-c", "for i in 1 2 3 4 5 6; do seq 300000; done >/dev/null"])
    assert '"seq"' in assert_as_from_the_file("piped.data").stdout


def test_perfs_pipe_resolves_by_inode_until_the_file_changes():
    program = shutil.copy(workload("busy"), Path("app").absolute())
    perf_pipe("-g", command=[program, 100 * SLOWDOWN])
    with open("piped.data", "rb") as piped:
        assert leaves("-", stdin=piped).most_common(1)[0][0] == "busy_alpha"
    shutil.copyfile(workload("busy-beta"), program)
    found = leaves("piped.data")
    assert found.most_common(1)[0][0] == "other-build" and "busy_beta" not in found


@pytest.mark.parametrize("options, expected",
                         [([], "other-build"), (["--buildid-mmap"], "busy_alpha")])
def test_after_a_new_hard_link_only_a_build_id_identifies_a_file(options, expected):
    need_build_ids_for(options)
    program = shutil.copy(workload("busy"), Path("app").absolute())
    perf_pipe(*options, command=[program, 100 * SLOWDOWN])
    time.sleep(0.02)  # a ctime moves by whole ticks
    os.link(program, "link")
    assert leaves("piped.data").most_common(1)[0][0] == expected


def test_two_builds_at_one_path_keep_their_own_rows_after_both_are_gone():
    path = record(command=["sh", "-c", f"cp {workload('busy')} app; ./app 200; rm app; "
                                       f"cp {workload('busy-beta')} app; ./app 200; rm app"])
    found = leaves(path)
    assert found["busy_alpha"] > 20 and found["busy_beta"] > 20
    table = synthtrace("report", "-s", "binary").stdout
    assert len(set(re.findall(r"/app \(build (\w{8})\)", table))) == 2


def test_our_stacks_are_those_that_perf_reads():
    path = record(command=[workload("busy"), 150, workload("libbusy.so")])
    own = {"main", "caller", "load", "enter", "busy_alpha", "library_alpha"}
    theirs, ours = Counter(), Counter()
    for sample in perf.samples(path):
        theirs[tuple(name for name in reversed(sample.symbols) if name in own)] += 1
    for stack, count in folded(path).items():
        ours[tuple(name for name in stack if name in own)] += count
    assert ours == theirs and ours["main", "caller", "busy_alpha"] > 20


@pytest.mark.parametrize("recorder, program", [
    (record, "callers"), (record, "callers-static"), (record, "callers-32"),
    (perf_record, "callers"), (perf_record, "callers-static")])
def test_dwarf_stacks_are_unwound_through_libc_and_a_signal(recorder, program):
    path = recorder("--call-graph", "dwarf,32768", command=[workload(program), 150])
    stacks = {";".join(stack): count for stack, count in folded(path).items()
              if stack[-1] == "innermost"}
    assert stacks and [stack for stack in stacks if not CHAIN.fullmatch(stack)] == []


def test_a_stack_that_was_cut_short_ends_where_its_copy_does():
    path = record("--call-graph", "dwarf,256", command=[workload("callers"), 100])
    stacks = [stack for stack in folded(path) if stack[-1] == "innermost"]
    assert stacks and all(stack[-2] == "handler" and "main" not in stack for stack in stacks)


@pytest.mark.host_only
def test_a_real_jit_is_named_from_its_map_file():
    source = "function spin(n){let s=0;for(let i=0;i<n;i++)s=(s+i)|0;return s}" \
             "for(let i=0;i<3000;i++)spin(1e5);console.log(process.pid)"
    pid = synthtrace("-o", "perf.data", "--no-javascript", "--", need_program("node"),
                     "--perf-basic-prof", "-e", source).stdout.strip()
    try:
        assert any("spin" in name and count > 20 for name, count in leaves("perf.data").items())
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink()


@pytest.mark.guest
def test_a_modules_functions_are_named_while_it_is_loaded_and_after():
    run("modprobe", "wp512")
    source = "import socket\ns = socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)\n" \
             "s.bind(('hash', 'wp512'))\nh = s.accept()[0]\n" \
             "for _ in range(200): h.sendall(bytes(65536)); h.recv(64)"
    path = record(command=[sys.executable, "-c", source])
    named = {name: count for name, count in functions(path).items() if "wp512" in name}
    assert sum(named.values()) > 20
    assert named == {name: count for name, count in perf_functions(path).items() if "wp512" in name}
    run("modprobe", "-r", "wp512")
    after = {name: count for name, count in functions(path).items() if "wp512" in name}
    assert after == named or not after and leaves(path)["other-kernel"] >= sum(named.values())
