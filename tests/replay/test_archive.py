"""`synthtrace archive`: debug files, tar's view of it, and archives that are damaged or hostile."""
import os
import random
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import source
from support.archives import ARCHIVE, answers, frames, pack
from support.harness import SYNTHTRACE, need_program, run, spawn, synthtrace, wait_until, workload
from support.report import folded, report
from support.script import Binary, Script

pytestmark = pytest.mark.host_only


@pytest.fixture
def packed():
    """An archive, and its report. The binary is gone."""
    binary = Binary(shutil.copy(workload("libbusy.so"), os.path.abspath("lib.so")), source.BASE)
    path = source.recording(binary, [[address] for address in binary.symbols.values()])
    before = folded(path)
    assert any(stack[-1] in binary.symbols for stack in before)
    pack(path)
    os.remove(binary.path)
    assert folded(path) != before
    return before


def refused(data, **options):
    Path("bad.tar.zst").write_bytes(data)
    result = report("bad.tar.zst", status=1, **options)
    assert result.stdout == "" and result.stderr.count("\n") == 1 and "bad.tar.zst" in result.stderr
    return result.stderr


def compressed(data):
    return run(need_program("zstd"), input=data, text=False).stdout


def header(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member.tobuf(tarfile.GNU_FORMAT)


def plain():
    return run(need_program("zstd"), "-dc", ARCHIVE, text=False).stdout


@pytest.mark.parametrize("kind", ["strip-all", "strip-debug", "dwz", "dwo", "dwp"])
def test_lines_and_inlined_frames_need_no_file_but_the_archive(kind, monkeypatch):
    os.mkdir("work")
    with monkeypatch.context() as inside:
        inside.chdir("work")
        path = source.build(*["-gdwarf-4", "-gsplit-dwarf"] * (kind in ("dwo", "dwp")))
        binary, addresses = Binary(path, source.BASE), source.code_addresses(path, 100)
        if kind == "dwz":
            shutil.copy(path, "other.so")
            run(need_program("dwz"), "-m", "common.debug", "lib.so", "other.so")
        if kind in ("strip-all", "strip-debug", "dwz"):
            run("objcopy", "--only-keep-debug", path, "lib.dbg")
            run("objcopy", "--strip-debug" if kind == "strip-debug" else "--strip-all",
                "--add-gnu-debuglink=lib.dbg", path)
        if kind == "dwp":
            run(need_program("llvm-dwp"), "one.dwo", "two.dwo", "-o", "lib.so.dwp")
            run("rm", "one.dwo", "two.dwo")
    data = source.recording(binary, [[source.BASE + address] for address in addresses])

    def looked_up(path):
        return synthtrace("lookup", "-i", path, "-p", source.PID, "--lines",
                          *(hex(source.BASE + address) for address in addresses)).stdout

    before = answers(data), looked_up(data)
    assert "\ttwice\t" in before[1] and any(frame.get("line") for frame in frames(before[0]))
    pack(data)
    shutil.rmtree("work")
    assert (answers(ARCHIVE), looked_up(ARCHIVE)) == before


def test_it_is_read_from_a_pipe_packed_again_and_converted(packed):
    piped = run("sh", "-c", f'cat {ARCHIVE} | "$0" archive -i - -o - >again', SYNTHTRACE)
    assert folded("again") == packed, piped.stderr
    with open(ARCHIVE, "rb") as stream:
        assert folded("-", stdin=stream) == packed
    synthtrace("convert", "-i", ARCHIVE, "-o", "plain.data")
    assert synthtrace("maps", "-i", "plain.data", "-p", source.PID).stdout == synthtrace(
        "maps", "-i", ARCHIVE, "-p", source.PID).stdout != ""


def test_tar_unpacks_a_cache_and_can_pack_it_again(packed):
    os.mkdir("out")
    run("tar", "--zstd", "-xf", ARCHIVE, "-C", "out")
    assert Path("out/perf.data").read_bytes() == Path("script.file").read_bytes()
    assert folded("out/perf.data", "--buildid-dir", "out/.debug") == packed
    run("tar", "--zstd", "-cf", "again.tar.zst", "-C", "out", ".")
    assert folded("again.tar.zst") == packed


@pytest.mark.parametrize("name", ["/../../lib.so", "/.build-id/lib.so", "/" + "x" * 300,
                                  "/a\n\udcff/" + "long/" * 60 + "lib.so"])
def test_any_recorded_name_stays_inside_the_cache(name):
    binary, script = Binary("libbusy.so", source.BASE), Script()
    cached = Path(f"cache/.build-id/{binary.build_id[:2]}/{binary.build_id[2:]}")
    cached.mkdir(parents=True)
    shutil.copy(binary.path, cached / "elf")
    binary.path = name
    script.seed(1, "app", binary)
    script.start()
    for address in binary.symbols.values():
        script.sample(1, [address])
    before = folded(script.write("file"), "--buildid-dir", "cache")
    assert folded(pack("script.file", "--buildid-dir", "cache")) == before
    os.mkdir("out")
    run("tar", "--zstd", "-xf", ARCHIVE, "-C", "out")
    assert folded("out/perf.data", "--buildid-dir", "out/.debug") == before != folded("script.file")


def test_a_cut_or_a_changed_bit_is_noticed(packed):
    data, chance = Path(ARCHIVE).read_bytes(), random.Random(1)
    for size in 5, 20, len(data) // 2, len(data) - 4, len(data) - 1:
        assert "damaged archive: it is cut short" in refused(data[:size])
    for at in len(data) - 1, *chance.sample(range(8, len(data)), 10):
        assert "damaged archive" in refused(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1:])
    assert "damaged archive" in refused(compressed(plain()[:3000]))


@pytest.mark.parametrize("name, fields, cause", [
    ("../escaped", {}, "leads outside"),
    (".debug/../../escaped", {}, "leads outside"),
    ("{here}/escaped", {}, "leads outside"),
    ("null", {"type": tarfile.CHRTYPE, "devmajor": 1, "devminor": 3}, "not a regular file"),
    ("fifo", {"type": tarfile.FIFOTYPE}, "not a regular file"),
    ("hard", {"type": tarfile.LNKTYPE, "linkname": "script.file"}, "not a regular file"),
    ("perf.data", {}, "twice"),
    (".debug/x/ab/elf", {"size": 17 << 30}, "too large"),
    ("synthtrace.index", {"size": 1 << 30}, "too large"),
    ("perf.data", {"size": 1 << 50}, "larger than the room")])
def test_a_hostile_member_is_refused(packed, name, fields, cause):
    data = compressed(header(name.format(here=os.getcwd()), **fields) + plain())
    os.mkdir("tmp")
    assert cause in refused(data, env=dict(os.environ, TMPDIR="tmp"))
    assert not os.listdir("tmp") and not os.path.exists("escaped")


def test_a_link_is_never_followed(packed):
    os.mkdir("outside")
    Path("linked").write_bytes(compressed(
        header("way", type=tarfile.SYMTYPE, linkname=os.path.abspath("outside")) +
        header("way/escaped") + plain()))
    assert folded("linked") == packed and not os.listdir("outside")
    link = header("perf.data", type=tarfile.SYMTYPE, linkname=os.path.abspath("script.file"))
    assert "no file perf.data" in refused(
        compressed(link + header("synthtrace.index") + bytes(1024)))


def test_other_compressed_files_are_told_apart(packed):
    assert "neither a perf.data file nor a tar" in refused(compressed(b"some text" * 100))
    assert "not from `synthtrace archive`" in refused(compressed(header("a") + bytes(1024)))
    for old, new, cause in (b"archive 1", b"archive 2", "format"), (b" - - 0", b" z - 0", "index"):
        assert cause in refused(compressed(plain().replace(old, new)))


@pytest.mark.parametrize("command", [["report"], ["archive", "-o", "tmp/out"]])
def test_a_killed_command_leaves_no_file(packed, command):
    os.mkdir("tmp")
    process = spawn(SYNTHTRACE, *command, "-i", "-", text=False, stdin=subprocess.PIPE,
                    env=dict(os.environ, TMPDIR="tmp"))
    process.stdin.write(Path(ARCHIVE).read_bytes())
    process.stdin.flush()

    def has_temporary_files():
        listing = run("ls", "-l", f"/proc/{process.pid}/fd", status=None).stdout
        return listing.count(os.path.abspath("tmp") + "/") >= 2

    wait_until(has_temporary_files)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert os.listdir("tmp") == []


def test_a_failure_keeps_the_old_archive(packed):
    old = Path(ARCHIVE).read_bytes()
    synthtrace("archive", "-i", "missing", "-o", ARCHIVE, status=1)
    synthtrace("archive", "-i", ARCHIVE, "-o", ARCHIVE, status=2)
    assert Path(ARCHIVE).read_bytes() == old
    assert "No space left" in synthtrace("archive", "-i", ARCHIVE, "-o", "/dev/full",
                                         status=1).stderr
