"""maps, lookup and tree on recordings whose every event is known."""
import re
from pathlib import Path

import pytest

from support import perf
from support import perfdata as pd
from support.harness import synthtrace
from support.reading import (lookup, mapped_names, maps, moment, parse_maps, save, seconds, tree)
from support.script import (ANON, KERNEL, KERNEL_IMAGE, UNCERTAIN, Binary, Script)

BASE = 0x7F0000000000
EVENT = pd.Event()
HOSTILE = [b"<a>&;b", b"'q\" \\", b"two\nlines\t\r", b"\x1b[2J\x9b\x07", b"\xff\xc0\xe2\x80\xae"]


def started(*binaries):
    script = Script()
    script.seed(10, "first", *binaries)
    script.start()
    return script


def unescape(text):
    return re.sub(rb"\\(x..|.)", lambda match: {b"n": b"\n", b"t": b"\t", b"\\": b"\\"}.get(
        match[1]) or bytes.fromhex(match[1][1:].decode()), text.encode())


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_lookup_follows_one_address_through_two_libraries(form):
    alpha, beta = Binary("libbusy.so", BASE), Binary("libbusy-beta.so", BASE)
    address, = alpha.inside("library_alpha")
    script, times = started(), []
    for step in (lambda: script.load(10, alpha), lambda: script.unmap(10, alpha.start, alpha.end),
                 lambda: script.load(10, beta)):
        step()
        times += [script.time - 1, script.time]
    path = script.write(form)
    first, second = ["library_alpha+0x5", alpha.path], ["library_beta+0x5", beta.path]
    assert [lookup(path, 10, time, address) for time in [*times, 10**15, None]] == \
        [["unmapped"], first, first, ["unmapped"], ["unmapped"], second, second, second]


def test_lookup_says_why_it_does_not_know():
    busy = Binary("busy")
    script = started()
    script.map(10, busy.start, busy.end, busy.path, busy.offset, build_id="ab" * 20)
    script.map(10, BASE, BASE + 4096, "/no/such/file", build_id="cd" * 20)
    script.map(10, BASE + 4096, BASE + 8192, "//anon", kind=ANON)
    path = script.write("file")
    answers = [lookup(path, 10, None, at) for at in (*busy.inside("main"), BASE, BASE + 4096)]
    assert [(word, why.split(":")[0]) for word, _, why in answers] == \
        [("unknown", "other-build"), ("unknown", "missing"), ("unknown", "anonymous")]


def test_lookup_names_kernel_code_for_as_long_as_it_is_loaded():
    address = 2**64 - 2**30
    script = started()
    script.map(KERNEL, 2**63, 2**63 + 4096, "[kernel.kallsyms]_text", kind=KERNEL_IMAGE)
    script.ksymbol(address, 64, "bpf_prog_one")
    script.sample(10, kernel=[address])
    loaded = script.time
    script.ksymbol(address, 64, "bpf_prog_one", removed=True)
    path = script.write("file")
    assert lookup(path, 10, loaded, address + 8)[0] == "bpf_prog_one+0x8"
    assert lookup(path, 10, None, address + 8) == ["unmapped"]


def test_maps_has_the_layout_of_proc():
    lines = Path("/proc/self/maps").read_text().splitlines(keepends=True)
    event, records = pd.Event(data_maps=True), []
    for mapping, line in zip(parse_maps("".join(lines)), lines):
        prot = sum(1 << bit for bit in range(3) if mapping.permissions[bit] != "-")
        record = bytearray(event.map(7, 0, mapping.start, mapping.name or "//anon",
                                     mapping.end - mapping.start, mapping.offset,
                                     int(line.split()[4]), prot=prot))
        major, minor = (int(part, 16) for part in line.split()[3].split(":"))
        record[40:48], record[68] = pd.words(minor << 32 | major), 2 - ("s" in mapping.permissions)
        records.append(record)
    assert synthtrace("maps", "-p", 7, "-i", save(pd.file_form([event], records))).stdout == \
        "".join(lines)


def test_maps_shows_each_program_in_its_time_and_a_child_keeps_its_own():
    script = started()
    script.map(10, 0x1000, 0x2000, "/old")
    script.fork(11, 10)
    script.fork(10, 10, tid=12)
    script.comm(10, "new", exec=True)
    exec_time = script.time
    script.map(10, 0x5000, 0x6000, "/new")
    script.exit(10)
    path = script.write("file")
    assert mapped_names(path, 10, exec_time - 1) == mapped_names(path, 11) == ["/old"]
    assert mapped_names(path, 12, exec_time - 1) == ["/old"]
    assert mapped_names(path, 10, exec_time) == []
    assert mapped_names(path, 10) == mapped_names(path, 10, 10**15) == ["/new"]
    assert "had exited" in synthtrace("maps", "-i", path, *moment(10, 10**15)).stderr


def test_the_seed_holds_from_time_zero():
    busy = Binary("busy")
    assert mapped_names(started(busy).write("file"), 10, 0) == [busy.path]


def test_a_reused_pid_inherits_nothing():
    script = started()
    script.fork(11, 10)
    born = script.time
    script.map(11, 0x1000, 0x2000, "/one")
    script.exit(11)
    script.fork(11, 10)
    script.map(11, 0x3000, 0x4000, "/two")
    path = script.write("file")
    assert (mapped_names(path, 11, born + 10**6), mapped_names(path, 11)) == (["/one"], ["/two"])
    assert f"started at {seconds(born)}" in \
        synthtrace("maps", "-i", path, *moment(11, born - 1), status=1).stderr
    assert "no process 12" in synthtrace("maps", "-i", path, "-p", 12, status=1).stderr


def test_a_time_copied_from_perf_script_finds_what_it_showed():
    script = started()
    script.time += 777
    script.map(10, 0x1000, 0x2000, "/late")
    path = script.write("file")
    shown, = re.findall(r"(\S+) PERF_RECORD_MMAP2",
                        perf.perf("script", "-i", path, "--show-mmap-events").stdout)
    assert "/late" in synthtrace("maps", "-i", path, "-p", " 10", "--at", shown).stdout


def test_answers_inside_a_span_of_loss_are_uncertain():
    busy = Binary("busy")
    address, = busy.inside("main")
    script = started(busy)
    script.map(10, busy.start, busy.end, "[uncertain]", kind=UNCERTAIN)
    during = script.time
    script.lost(3)
    script.load(10, busy)
    path = script.write("file")
    for at in address, BASE:
        word, _, why = lookup(path, 10, during, at)
        assert word == "unknown" and why.startswith("uncertain")
    result = synthtrace("maps", "-i", path, *moment(10, during))
    assert "[uncertain]" in result.stdout and "uncertain" in result.stderr
    assert "uncertain" in synthtrace("tree", "-i", path).stderr
    for time in during - 1, script.time:
        assert lookup(path, 10, time, address)[0] == "main+0x5"
        assert synthtrace("maps", "-i", path, *moment(10, time)).stderr == ""


def test_a_loss_in_perf_s_file_casts_doubt_on_every_answer():
    path = save(pd.file_form([EVENT], [EVENT.map(7, 1, 0x1000, "/a"), EVENT.lost(5, 2)]))
    assert "uncertain" in synthtrace("maps", "-i", path, "-p", 7).stderr


def test_tree_gives_each_exec_its_times_and_samples():
    records = [
        EVENT.task(pd.FORK, 7, 0), EVENT.comm(7, 0, "make"), EVENT.map(7, 0, 0x1000, "/bin/make"),
        EVENT.task(pd.FORK, 8, 10, 7), EVENT.comm(8, 20, "cc", exec=True),
        EVENT.map(8, 20, 0x1000, "/bin/cc"), EVENT.task(pd.FORK, 8, 21, tid=30),
        EVENT.task(pd.FORK, 9, 25, 8), EVENT.comm(9, 26, "worker"), EVENT.task(pd.EXIT, 9, 27),
        EVENT.task(pd.FORK, 9, 30, 7), *(EVENT.sample(pid, time, 0) for pid, time in (
            (7, 1), (8, 19), (8, 20), (8, 99), (9, 26), (9, 30), (9, 31), (0, 5)))]
    path = save(pd.file_form([EVENT], records))
    assert tree(path) == [
        (7, 1, None, None, 1, 1, "make (/bin/make)"),
        (8, 7, 10, 20, 1, 1, "|- make (/bin/make)"),
        (8, 7, 20, None, 2, 2, "|  exec cc (/bin/cc)"),
        (9, 8, 25, 27, 1, 1, "|  `- cc -> worker (/bin/cc)"),
        (9, 7, 30, None, 2, 1, "`- make (/bin/make)"),
        (None, None, None, None, 1, None, "(idle, or tasks that are not recorded)")]
    assert [row.pid for row in tree(path, "-p", 8)] == [8, 8, 9]


def test_tree_lists_every_process_of_a_deep_chain_or_a_circle():
    chain = [EVENT.task(pd.FORK, pid, pid, pid - 1) for pid in range(10, 50010)]
    circle = [EVENT.task(pd.FORK, pid, 0, parent) for pid, parent in ((2, 3), (3, 2), (4, 4))]
    rows = tree(save(pd.file_form([EVENT], circle + chain)))
    assert sorted(row.pid for row in rows) == [2, 3, 4, *range(10, 50010)]
    assert max(len(row.text) for row in rows) < 120


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_names_stay_on_their_line_and_can_be_told_again(name):
    path = save(pd.file_form([EVENT], [EVENT.comm(7, 1, name, exec=True),
                                       EVENT.map(7, 1, 0x1000, b"/" + name, inline_id=b"id")]))
    shown = [tree(path)[-1].text, maps(path, 7)[0].name, lookup(path, 7, None, 0x1000)[1]]
    assert all(text.isprintable() for text in shown)
    assert list(map(unescape, shown)) == [b"exec %s (/%s)" % (name, name), b"/" + name, b"/" + name]


@pytest.mark.parametrize("address", ["1a2b", "0x1a2b", "0X1A2B", "0000000000001a2b", " 1a2b\r"])
def test_an_address_is_hexadecimal_however_it_is_spelled(address):
    path = save(pd.file_form([EVENT], [EVENT.comm(7, 1, "a")]))
    assert synthtrace("lookup", address, "-i", path, "-p", 7, "2").stdout == \
        "0x1a2b\tunmapped\n0x2\tunmapped\n"


@pytest.mark.parametrize("line, quoted", [
    ("maps", "-p"), ("maps -p x", "'x'"), ("maps -p 1,2", "'1,2'"), ("maps -p 1 -p 2", "'2'"),
    ("maps -p 1 --at 1,5", "'1,5'"), ("maps -p 1 --at -1", "'-1'"), ("maps -p 1 --at", "'--at'"),
    ("tree my.data", "'my.data'"), ("tree --nope", "'--nope'"), ("lookup -p 1", "addresses"),
    ("lookup 10", "-p"), ("lookup -p 1 main", "'main'"), ("lookup -p 1 0x", "'0x'"),
    ("lookup -p 1 10000000000000000", "'10000000000000000'"), ("convert", "-o"),
])
def test_a_bad_command_line_is_quoted(line, quoted):
    result = synthtrace(*line.split(), status=2)
    assert quoted in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("command", ["maps", "lookup", "tree", "convert"])
def test_help_fits_a_screen(command):
    lines = synthtrace(command, "--help").stdout.splitlines()
    assert lines[0].startswith(f"Usage: synthtrace {command}")
    assert len(lines) <= 24 and max(map(len, lines)) <= 80


@pytest.mark.parametrize("command", ["maps -p 7", "lookup -p 7 1000", "tree", "tree --help"])
def test_a_full_disk_under_stdout_is_an_error(command):
    save(pd.file_form([EVENT], [EVENT.map(7, 1, 0x1000, "/a")]), "perf.data")
    with open("/dev/full", "w") as full:
        assert "No space left" in synthtrace(*command.split(), stdout=full, status=1).stderr
