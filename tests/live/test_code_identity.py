"""Files with different code under one build ID, or with none, each keep their own names."""
import os
import platform
import shutil
import struct
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from support import perf, report
from support.harness import (SYNTHTRACE, Recording, need_program, need_root, read_line, run, spawn,
                             synthtrace, tell, wait_until)
from support.profile import child_of, in_container

pytestmark = [pytest.mark.pidns, pytest.mark.host_only]

ONE_ID = "-Wl,--build-id=0x" + "5a" * 20
NO_ID = "-Wl,--build-id=none"
PRELUDE = """
#include <stdio.h>
#include <time.h>
#define SPIN(name, words) void name(void) { \\
    volatile long frame[words]; \\
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) \\
        for (frame[0] = 0; frame[0] < 300000; frame[0]++); }
"""
WAITING = PRELUDE + 'SPIN(work, 1) int main(void) { puts(""); fflush(0); getchar(); work(); }'


@pytest.fixture(autouse=True)
def can_record():
    need_root()


def build(name, source, *flags):
    run(need_program("cc"), "-O1", "-fno-inline", "-fno-toplevel-reorder", "-fomit-frame-pointer",
        "-Wl,--build-id", "-xc", "-", "-xnone", "-o", name, *flags, input=source)
    return Path(name).absolute()


def program(name, function, *flags, words=16):
    """Whatever the function is called and however large its frame, the layout is the same."""
    return build(name, PRELUDE + f"SPIN({function}, {words}) int main(void) {{ {function}(); }}",
                 *flags)


def record(*command, output="perf.data", flags=()):
    synthtrace("-o", output, *flags, "--", *command)
    return output


def hottest(path, *arguments):
    return report.leaves(path, *arguments).most_common(1)[0][0]


def assert_called_by_main(stacks, function):
    hits = [stack for stack in stacks if stack[-1] == function]
    assert hits and all(stack[-2] == "main" for stack in hits), stacks


def split_debug(path, debug):
    Path(debug).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", path, debug)
    run("strip", path)


def by_id(folder, hexadecimal):
    return Path(folder, ".build-id", hexadecimal[:2], hexadecimal[2:] + ".debug")


def without_identity(path):
    """Makes a recording what version 0.1.0 wrote: no versions, no layouts and no digests."""
    data = bytearray(Path(path).read_bytes())
    at, size = struct.unpack_from("QQ", data, 40)
    end = at + size
    while at < end:
        kind, misc, size = struct.unpack_from("IHH", data, at)
        if kind == 10:
            data[at + size - 4:at + size] = bytes(4)
            if misc & 1 << 14:
                data[at + 41:at + 44] = bytes(3)
        elif kind == 69:
            data[at + 16:at + 24] = bytes(8)
        at += size
    Path(path).write_bytes(data)


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("cached", ["first", "patched alone"])
def test_a_copy_that_patchelf_has_moved_spoils_no_older_recording(old, cached):
    page = "__attribute__((aligned(4096)))"
    original = build("original", PRELUDE + f"{page} SPIN(before, 1) {page} SPIN(work, 2) "
                     f"{page} SPIN(after, 3) int main(void) {{ work(); }}", "-no-pie")
    shutil.copy(original, "patched")
    run(need_program("patchelf"), "--set-rpath", "/opt/app/lib", "patched")
    record(original, output="first.data", flags=() if cached == "first" else ["-N"])
    record("./patched", output="second.data")
    if old:
        without_identity("first.data")
    assert hottest("first.data") == "work"
    os.remove(original)
    os.remove("patched")
    assert hottest("first.data") == ("work" if old or cached == "first" else "missing")
    assert hottest("second.data") == "work"


def test_an_overwrite_that_keeps_the_build_id_the_size_and_the_mtime_is_noticed(home):
    program("app", "alpha", ONE_ID, words=20)
    program("next", "omega", ONE_ID, words=24)
    assert os.path.getsize("app") == os.path.getsize("next")
    with Recording("-a", "--no-python"):
        first = spawn("./app")
        first.wait()
        wait_until(lambda: list(home.glob(".debug/**/app/*/elf")), "the first build's copy")
        run("sh", "-ec", "touch -r app next; cp -p next app")
        second = spawn("./app")
        second.wait()
    samples = perf.samples("perf.data")
    for process, function in (first, "alpha"), (second, "omega"):
        assert hottest("perf.data", "--pid", process.pid) == function
        assert perf.top_symbol([s for s in samples if s.pid == process.pid]) == function


def test_recordings_that_are_added_up_have_the_names_that_each_has_alone():
    """One hands on the symbols that it has read to the next."""
    paths = []
    for function, words in ("alpha", 64), ("gamma", 256):
        program("app", function, ONE_ID, "-g", words=words)
        paths += [record("./app", output=f"{function}{number}.data") for number in range(2)]
        os.rename("app", function)
    assert [hottest(path) for path in paths] == ["alpha", "alpha", "gamma", "gamma"]
    assert report.folded(*paths, inlined=True) == \
        sum((report.folded(path, inlined=True) for path in paths), Counter())


@pytest.mark.parametrize("form", ["file", "pipe"])
@pytest.mark.parametrize("identity", [ONE_ID, NO_ID])
def test_two_programs_with_one_layout_and_one_path_keep_their_names_and_rules(form, identity):
    program("one", "alpha", identity, words=64)
    program("two", "gamma", identity, words=256)
    command = ["sh", "-ec", "cp one app; ./app; rm app; cp two app; ./app"]
    if form == "file":
        record(*command)
    else:
        Path("perf.data").write_bytes(synthtrace("-o", "-", "--", *command, text=False).stdout)
    for name in ("one", "two", "app"):
        os.remove(name)
    if form == "file":
        stacks = report.folded("perf.data")
    else:
        lines = run("sh", "-c", 'cat perf.data | "$0" report -i - --format folded', SYNTHTRACE)
        stacks = [line.rsplit(" ", 1)[0].split(";") for line in lines.stdout.splitlines()]
    assert_called_by_main(stacks, "alpha")
    assert_called_by_main(stacks, "gamma")


@pytest.mark.parametrize("identity", [ONE_ID, NO_ID])
@pytest.mark.parametrize("flags, expected", [((), "alpha"), (["-N"], "other-build")])
def test_a_rebuild_does_not_rename_what_was_recorded(identity, flags, expected):
    record(program("app", "alpha", identity, words=64), output="first.data", flags=flags)
    record(program("app", "gamma", identity, words=256), output="second.data")
    assert hottest("first.data") == expected
    assert hottest("second.data") == "gamma"


def test_a_stripped_copy_and_its_whole_file_are_one_build():
    whole = program("whole", "work")
    run("strip", "-o", "stripped", whole)
    record("./stripped", output="first.data")
    assert hottest("first.data") == "stripped"
    record(whole)
    os.remove(whole)
    assert hottest("first.data") == "work"
    assert report.perf_functions("first.data").most_common(1)[0][0] == "work"


def test_programs_with_one_id_and_the_same_code_keep_their_own_names():
    recordings = {name: record(program(name + ".app", name, ONE_ID), output=name + ".data")
                  for name in ("first", "other")}
    assert {hottest(path): path for path in recordings.values()} == recordings


def test_a_deleted_program_without_an_id_is_named_and_unwound():
    process = spawn(build("app", WAITING, NO_ID))
    read_line(process)
    os.remove("app")
    recording = Recording("-p", process.pid)
    tell(process)
    assert_called_by_main(report.folded(recording.wait()), "work")


def test_perfs_recording_of_a_chroot_is_not_named_from_the_hosts_program(perf_cache):
    inside = Path(f"jail{Path.cwd()}")
    inside.mkdir(parents=True)
    program(inside / "app", "work", "-static")
    host = program("app", "host_only", "-static")
    perf.perf("record", "-e", "cpu-clock", "-o", "perf.data", "--", "chroot", "jail", host)
    assert hottest("perf.data") in ("work", "unidentified")


def test_a_debug_file_of_other_code_is_not_used():
    other = build("other", PRELUDE + "SPIN(decoy, 1) SPIN(more, 2) int main(void) {}", ONE_ID)
    split_debug(other, by_id("debug", "5a" * 20))
    run("strip", program("app", "work", ONE_ID))
    assert hottest(record("./app"), "--debug-dir", "debug") == "stripped"
    text = report.report("perf.data", "-v", "--debug-dir", "debug").stdout
    assert f"build ID {'5a' * 20}" in text
    assert f"Looked in {Path.home()}/.debug, at and beside each path, and in debug and" in text


@pytest.mark.parametrize("identity", [ONE_ID, NO_ID])
def test_a_linked_debug_file_is_kept_with_the_copy(identity):
    split_debug(program("app", "work", "-g", identity), "app.debug")
    run("objcopy", "--add-gnu-debuglink=app.debug", "app")
    record("./app")
    os.remove("app")
    os.remove("app.debug")
    assert hottest("perf.data") == "work"


def test_a_debug_file_inside_a_container_is_kept_with_the_copy():
    if not os.path.isdir("/usr/lib/debug"):
        pytest.skip("there is no /usr/lib/debug to mount over")
    split_debug(build("app", WAITING, ONE_ID), by_id("debug", "5a" * 20))
    process = spawn(*in_container("mount --bind debug /usr/lib/debug; exec ./app"))
    read_line(process)
    recording = Recording("-p", child_of(process))
    tell(process)
    assert hottest(recording.wait()) == "work"


@pytest.mark.parametrize("gone", [False, True])
@pytest.mark.parametrize("identity, place", [("5a" * 32, by_id("debug", "5a" * 32)),
                                             ("5a" * 20, "debug/any-name")])
def test_a_debug_file_is_found_by_a_long_id_and_as_a_plain_file(identity, place, gone):
    split_debug(program("app", "work", f"-Wl,--build-id=0x{identity}"), place)
    record("./app", flags=["-N"])
    if gone:
        os.remove("app")
    assert hottest("perf.data", "--debug-dir", "debug") == "work"


def test_each_library_inside_a_zip_has_its_own_names_and_rules():
    page, calls = os.sysconf("SC_PAGE_SIZE"), ""
    with zipfile.ZipFile("app.apk", "w") as archive:
        for function, words in (("alpha", 64), ("gamma", 256)):
            library = build("library.so", PRELUDE + f"void {function}(void) {{ volatile long "
                            f"i[{words}]; for (*i = 0; *i < 50000000; ++*i); }}",
                            "-shared", "-fPIC")
            member = zipfile.ZipInfo(function)
            padding = -(archive.fp.tell() + 30 + len(function) + 4) % page
            member.extra = struct.pack("<HH", 0xd935, padding) + bytes(padding)
            start = archive.fp.tell() + 30 + len(function) + len(member.extra)
            archive.writestr(member, library.read_bytes())
            address = run("sh", "-c", f"nm library.so | grep ' {function}$'").stdout.split()[0]
            calls += (f"((void (*)(void))((char *)mmap(0, 0x{address} + 256, PROT_EXEC, "
                      f'MAP_PRIVATE, open("app.apk", 0), {start}) + 0x{address}))();')
    build("app", f"#include <fcntl.h>\n#include <sys/mman.h>\nint main(void) {{ {calls} }}")
    record("./app")
    os.remove("app.apk")
    for function in ("alpha", "gamma"):
        assert_called_by_main(report.folded("perf.data"), function)


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_a_library_without_section_headers_has_names_and_rules(style):
    library = build("library.so", PRELUDE + "SPIN(one, 1) SPIN(work, 64) SPIN(two, 2)", "-shared",
                    "-fPIC", f"-Wl,--hash-style={style}")
    build("app", "void one(void), work(void), two(void); int main(void) { one(); work(); two(); }",
          library)
    data = bytearray(library.read_bytes())
    data[40:48], data[60:64] = bytes(8), bytes(4)  # e_shoff; e_shnum and e_shstrndx
    library.write_bytes(data)
    stacks = report.folded(record("./app"))
    for function in ("one", "work", "two"):
        assert_called_by_main(stacks, function)


TRAMPOLINES = PRELUDE + """
#include <signal.h>
#include <ucontext.h>
SPIN(handler, 1) SPIN(coroutine, 2)
int main(void) {
    static char stack[65536];
    static ucontext_t back, own;
    signal(SIGUSR1, (void (*)(int))handler);
    raise(SIGUSR1);
    getcontext(&own);
    own.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    own.uc_link = &back;
    makecontext(&own, coroutine, 0);
    swapcontext(&back, &own);
}
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the names are those of x86-64")
@pytest.mark.parametrize("chains", ["fp", "auto"])
@pytest.mark.parametrize("flags", [[], ["-s"]])
def test_trampolines_are_named_with_and_without_symbols(chains, flags):
    build("app", TRAMPOLINES, "-static", "-fno-omit-frame-pointer", *flags)
    stacks = report.folded(record("./app", flags=["--call-graph", chains]))
    for trampoline in ("__restore_rt", "__start_context"):
        assert any(trampoline in stack[:-1] for stack in stacks), stacks


def test_call_frame_information_that_zstd_compressed_is_used():
    program("app", "work", "-g", "-fno-asynchronous-unwind-tables", words=64)
    if run("objcopy", "--compress-debug-sections=zstd", "app", status=None).returncode:
        pytest.skip("this objcopy has no zstd")
    record("./app", flags=["--call-graph", "dwarf"])
    assert_called_by_main(report.folded("perf.data"), "work")


LOW_VDSO = """
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <time.h>
int main(void) {
    char line[512], *from = 0, *to = 0, *low = (char *)0x10000000;
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof(line), maps);)
        if (strstr(line, "[vdso]"))
            sscanf(line, "%p-%p", &from, &to);
    if (mremap(from, to - from, to - from, MREMAP_FIXED | MREMAP_MAYMOVE, low) != low)
        return puts("sealed"), 0;
    puts("moved"), fflush(0), getchar();
}
"""


def test_a_64_bit_vdso_below_4_gib_keeps_its_identity():
    def vdsos(path):
        lines = perf.script(path, "-F", "pid", "--show-mmap-events", status=None).splitlines()
        return {line.split("<")[1].split(">")[0] for line in lines if line.endswith("[vdso]")}

    process = spawn(build("app", LOW_VDSO))
    if read_line(process) != "moved":
        pytest.skip("this kernel does not let the vDSO move")
    recording = Recording("-p", process.pid)
    tell(process)
    assert vdsos(recording.wait()) == vdsos(record("true", output="usual.data")) != set()
