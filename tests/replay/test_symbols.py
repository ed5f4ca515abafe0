"""Which name an address gets, or why none. binutils and the linker's own layout are the truth."""
import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from support.harness import need_program, run, synthtrace
from support.report import UNKNOWN, folded, leaves
from support.script import ANON, KERNEL, KERNEL_IMAGE, UNCERTAIN, Binary, Script

PID, BASE, JIT = 7, 0x7f0000000000, 0x50000000
TEXT, MODULE = 0xffffffff9a000000, 0xffffffffc0100000
OTHER_ID = "11" * 20

LAYOUT = """
    .text
    .macro function name, size
    .type \\name, %function
\\name: .fill \\size, 1, 0
    .size \\name, \\size
    .endm
    .globl exported, strong
    function exported, 16
    function hidden, 16
    function never_returns, 16
    function next_door, 16
    .fill 16, 1, 0
    .weak weakly
    .set weakly, strong
    function strong, 16
label: .fill 16, 1, 0
    .cfi_startproc
    .fill 16, 1, 0
    .cfi_endproc
    .type outer, %function
outer: .fill 16, 1, 0
    function inner, 16
    .fill 16, 1, 0
    .size outer, 48
    function _ZN5outer5inner3runEi, 16
    function _ZN4core3fmt5write17h0123456789abcdefE, 16
    function _RNvCs1234_7mycrate4main, 16
"""


def build(source, name="lib.so", flags=(), suffix=".s", compiler="gcc"):
    Path("source" + suffix).write_text(source)
    run(need_program(compiler), "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id",
        "-Wl,--eh-frame-hdr", "-o", name, "source" + suffix, *flags)
    return os.path.abspath(name)


@pytest.fixture
def library():
    return Binary(build(LAYOUT), BASE)


def recording(binary, *stacks):
    script = Script()
    script.seed(PID, "app", binary)
    script.start()
    for stack in stacks:
        script.sample(PID, stack)
    return script.write("file")


def lookup(path, *addresses, options=()):
    """SYMBOL+OFFSET, or the reason."""
    lines = synthtrace("lookup", "-i", path, "-p", PID, *options, *map(hex, addresses)).stdout
    return [fields[3].split(":")[0] if fields[1] == "unknown" else fields[1]
            for fields in (line.split("\t") for line in lines.splitlines())]


def name_in(binary, function, *options):
    (name,) = leaves(recording(binary, binary.inside(function)), *options)
    return name


def linked(folder, build_id, ending):
    path = Path(folder, ".build-id", build_id[:2], build_id[2:] + ending)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def test_a_symbol_covers_its_own_bytes_and_no_others(library):
    at = library.symbols
    expected = {
        at["next_door"] + 15: "next_door+0xf", at["next_door"] + 16: "no-symbol",
        at["strong"]: "strong+0x0", at["label"] + 15: "label+0xf", at["label"] + 16: "no-symbol",
        at["outer"] + 1: "outer+0x1", at["inner"]: "inner+0x0", at["inner"] + 16: "outer+0x20"}
    assert dict(zip(expected, lookup(recording(library), *expected))) == expected


def test_cxx_and_rust_names_are_demangled(library):
    mangled = [address for name, address in library.symbols.items() if re.match("_[ZR]", name)]
    assert sorted(lookup(recording(library), *mangled)) == [
        "core::fmt::write+0x0", "mycrate::main+0x0", "outer::inner::run+0x0"]


def at_one_address(*names):
    """A name that starts with "weak " is weak, and one with "local " is local."""
    bindings = [("globl " + name).split()[-2:] for name in names]
    library = Binary(build(".text; .globl start; start: nop; " + "".join(
        f".{binding} {name}; .type {name}, %function; .size {name}, 8; {name}: "
        for binding, name in bindings) + ".skip 8"), BASE)
    return recording(library, library.inside("start"))


@pytest.mark.parametrize("names, shown", [
    (["__libc_free", "free", "local __GI___libc_free", "local __free"], "free"),
    (["weak lseek64", "weak lseek", "__lseek"], "lseek"),
    (["weak strtoq", "strtol", "weak strtoimax"], "strtol"),
    (["strfromf64", "strfromd"], "strfromd"),
    (["work", "local work.localalias"], "work"),
    (["_ZN1aC1Ev", "_ZN1aC2Ev"], "a::a"),
    (["local sum", "local sum64"], "sum | sum64"),
    (["parse", "local parse_header", "local _scan"], "parse | parse_header | _scan"),
    (["weak _ZN1a3getEv", "weak _ZN1b3getEv", "weak _ZN1b3getEi"], "a::get | b::get"),
    ([f"f{letter}" for letter in "abcdefg"], "fa | fb | fc | 4 more")])
def test_aliases_have_one_name_and_shared_code_has_all(names, shown):
    assert leaves(at_one_address(*names)) == {shown: 1}


@pytest.mark.parametrize("name, found", [("fa", True), ("ns::last", True), ("ns::last(int)", True),
                                         ("f", False), ("2 more", False)])
def test_callers_finds_shared_code_by_any_of_its_names(name, found):
    path = at_one_address("fa", "fb", "fc", "fd", "_ZN2ns4lastEi")
    shown = synthtrace("report", "-i", path, "--callers", name, status=int(not found)).stdout
    assert ("100.00%" in shown) == found


@pytest.mark.parametrize("flags", ["-O2", "-O1 -ffunction-sections -fuse-ld=lld -Wl,--icf=all"])
def test_functions_that_were_folded_are_all_named(flags):
    need_program("ld.lld")
    names = ["audit", "checksum", "verify"]
    source = "volatile long sum;" + "".join(
        f"static __attribute__((noinline)) void {name}(long n) {{ while (n--) sum += n; }}"
        for name in names) + "void all(long n) {" + "".join(f"{name}(n);" for name in names) + "}"
    library = Binary(build(source, flags=["-g", *flags.split()], suffix=".c"), BASE)
    assert len({library.symbols[name] for name in names}) == 1
    assert name_in(library, "checksum") == "audit | verify | checksum"
    assert "share this code" in synthtrace("annotate", "-i", "script.file", "checksum").stdout


@pytest.mark.parametrize("stripped", [False, True])
def test_an_obsolete_version_does_not_give_a_function_its_name(stripped):
    Path("versions").write_text("OLD { global: cfree; release; local: *; };")
    library = Binary(build(".globl release, old; .type release, %function; .type old, %function\n"
                           "release: old: .skip 8; .size release, 8; .size old, 8\n"
                           ".symver old, cfree@OLD, remove",
                           flags=["-Wl,--version-script=versions"]), BASE)
    if stripped:
        run("strip", library.path)
    assert name_in(library, "release") == "release"


@pytest.mark.parametrize("mangled, name", [
    ("_Z8scrambleITkSt8integraljEvRSt6vectorIT_SaIS1_EE", "scramble<unsigned int>"),
    ("_Z8scrambleITkSt8integraljEvT_.cold", "scramble<unsigned int>"),
    ("_Z4workIiQ5SmallIT_EEvS0_", "work<int>"),
    ("_ZZ4workITkSt8integraliEvT_EN5Local3runE_0v", "void work<int>(int)::Local::run"),
    ("_ZNH5Shape4areaERS_", "Shape::area")])
def test_names_with_constraints_are_demangled(mangled, name):
    assert leaves(at_one_address(mangled)) == {name: 1}


def test_a_call_that_ends_its_function_is_not_given_to_the_next(library):
    path = recording(library, [library.symbols["exported"], library.symbols["next_door"]])
    assert folded(path) == {("app", "never_returns", "exported"): 1}


def test_a_broken_chain_is_one_unknown_frame(library):
    path = recording(library, [*library.inside("exported"), 0x10, 0x20, 0x30])
    assert folded(path) == {("app", UNKNOWN, "exported"): 1}


def test_a_stripped_file_names_only_its_dynamic_symbols(library):
    run("strip", library.path)
    assert (name_in(library, "exported"), name_in(library, "hidden")) == ("exported", "stripped")


@pytest.mark.parametrize("binary_is_gone", [False, True])
def test_a_debug_file_is_found_by_build_id(library, binary_is_gone):
    debug = linked("debug", library.build_id, ".debug")
    run("objcopy", "--only-keep-debug", library.path, debug)
    run("rm" if binary_is_gone else "strip", library.path)
    assert name_in(library, "hidden", "--debug-dir", "debug") == "hidden"
    (found,) = lookup(recording(library), *library.inside("hidden"), options=["--debug-dir=debug"])
    assert found.startswith("hidden+")
    run("objcopy", "--only-keep-debug", build(LAYOUT.replace("hidden", "x") + "nop", "o.so"), debug)
    assert name_in(library, "hidden", "--debug-dir", "debug") == \
        ("missing" if binary_is_gone else "stripped")


@pytest.mark.parametrize("folder", [".", ".debug"])
def test_a_debug_link_is_followed(library, folder):
    os.makedirs(folder, exist_ok=True)
    run("objcopy", "--only-keep-debug", library.path, f"{folder}/lib.dbg")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={folder}/lib.dbg", library.path)
    assert name_in(library, "hidden") == "hidden"


def test_perfs_cache_outlives_the_file(library, home):
    run(need_program("perf"), "buildid-cache", "--add", library.path)
    os.unlink(library.path)
    assert name_in(library, "hidden") == "hidden"
    (home / ".debug").rename("elsewhere")
    assert name_in(library, "hidden") == "missing"
    assert name_in(library, "hidden", "--buildid-dir", "elsewhere") == "hidden"


def test_another_build_is_refused_at_the_path_and_in_the_cache(library, home):
    build(LAYOUT.replace("hidden", "impostor") + "nop")
    shutil.copy(library.path, linked(home / ".debug", library.build_id, "/elf"))
    assert name_in(library, "hidden") == "other-build"


def test_a_short_build_id_matches_when_it_was_padded():
    library = Binary(build(LAYOUT, flags=["-Wl,--build-id=md5"]), BASE)
    library.build_id += "00" * 4
    assert name_in(library, "hidden") == "hidden"


@pytest.mark.parametrize("build_id, reason", [("", "unidentified"),
                                              (b"synthtrace-unreached".hex(), "out-of-reach")])
def test_a_path_alone_is_not_trusted(library, build_id, reason):
    library.build_id = build_id
    assert name_in(library, "hidden") == reason


@pytest.mark.parametrize("replace, reason", [
    (os.mkfifo, "missing"), (os.mkdir, "missing"),
    (lambda path: os.symlink("/dev/zero", path), "missing"),
    (lambda path: Path(path).write_text("text"), "malformed")])
def test_what_is_no_elf_file_is_not_waited_for(library, replace, reason):
    os.unlink(library.path)
    replace(library.path)
    assert name_in(library, "hidden") == reason


def test_a_file_cut_anywhere_gives_the_right_name_or_none(library):
    whole, path = Path(library.path).read_bytes(), recording(library, library.inside("hidden"))
    for size in range(0, len(whole), len(whole) // 20):
        Path(library.path).write_bytes(whole[:size])
        assert leaves(path).keys() < {"hidden", "malformed", "other-build", "stripped", "no-symbol"}


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("gcc", "-Wl,-z,now"), ("gcc", "-fcf-protection -Wl,-z,ibtplt"), ("gcc", "-m32"),
    ("gcc", "-m32 -fcf-protection -Wl,-z,ibtplt"), ("clang", "-fuse-ld=lld"),
    ("clang", "--target=aarch64-linux-gnu -fuse-ld=lld"),
    ("clang", "--target=aarch64-linux-gnu -fuse-ld=lld -mbranch-protection=standard")])
def test_each_plt_stub_is_named_after_what_it_calls(compiler, flags):
    need_program("ld.lld" if compiler == "clang" else "ld")
    names = ["zulu", "alpha", "_ZN1a1bEv", "taken"]
    source = "void *address(void);" + "".join(f"void {name}(void);" for name in names) + \
        "void caller(void) {" + "".join(f"{name}();" for name in names) + "}" \
        "void *address(void) { return taken; }"
    library = Binary(build(source, flags=flags.split(), suffix=".c", compiler=compiler), JIT)
    code = run(need_program("llvm-objdump"), "--disassemble-symbols=caller", library.path).stdout
    stubs = [JIT + int(at, 16) for at in re.findall(r"(?:call[lq]|bl)\s+0x(\w+)", code)][-4:]
    assert lookup(recording(library), *stubs) == [
        "zulu@plt+0x0", "alpha@plt+0x0", "a::b@plt+0x0", "taken@plt+0x0"]


def test_the_vdso_is_named_if_it_is_this_kernels():
    start, end = (int(word, 16) for word in re.search(
        r"(\w+)-(\w+) .*\[vdso]", Path("/proc/self/maps").read_text()).groups())
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        Path("vdso").write_bytes(os.pread(memory.fileno(), end - start, start))
    symbols = run("nm", "-D", "vdso").stdout
    address = BASE + int(re.search(r"(\w+) T __\w+_clock_getres", symbols)[1], 16)
    own = re.search(r"Build ID: (\w+)", run("readelf", "-n", "vdso").stdout)[1]
    for build_id, expected in (own, "_clock_getres+0x0"), (OTHER_ID, "other-kernel"):
        script = Script()
        script.seed(PID, "app")
        script.map(PID, BASE, BASE + end - start, "[vdso]", kind=3, build_id=build_id)
        assert lookup(script.write("file"), address)[0].endswith(expected)


@pytest.fixture
def jit():
    """A process with anonymous code, whose pid no other process here has."""
    pid, script = os.getpid(), Script()
    path = Path(f"/tmp/perf-{pid}.map")
    script.seed(pid, "jit")
    script.map(pid, JIT, JIT + 0x1000, "//anon", kind=ANON)
    script.start()
    yield pid, script, path
    path.unlink(missing_ok=True)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_perf_map_names_what_only_one_entry_claims(jit, newline):
    pid, script, path = jit
    for offset in 0x0f, 0x10, 0x28, 0x38, 0x48, 0x58:
        script.sample(pid, [JIT + offset])
    assert leaves(script.write("file")) == {"anonymous": 6}
    path.write_text(f"{JIT:x} 10 JS:*first a.js:1\nnonsense\n0x{JIT + 0x20:x} 0x20 old\n"
                    f"{JIT + 0x30:x} 20 new\n{JIT + 0x50:x} 10 half-writ", newline=newline)
    assert leaves("script.file") == {"JS:*first a.js:1": 1, "old": 1, "new": 1, "ambiguous": 1,
                                     "no-symbol": 2}


def test_a_perf_map_is_not_applied_to_an_earlier_owner_of_the_pid(jit):
    pid, script, path = jit
    script.sample(pid, [JIT], count=2)
    script.exit(pid)
    script.fork(pid, 1)
    script.map(pid, JIT, JIT + 0x1000, "//anon", kind=ANON)
    script.sample(pid, [JIT])
    path.write_text(f"{JIT:x} 10 later\n")
    assert leaves(script.write("file")) == {"ambiguous": 2, "later": 1}


def with_kernel(build_id=OTHER_ID):
    script = Script()
    script.map(KERNEL, TEXT, TEXT + 0x4000000, "[kernel.kallsyms]_text", TEXT, kind=KERNEL_IMAGE,
               build_id=build_id)
    script.seed(PID, "app")
    return script


def test_cached_kallsyms_of_another_boot_are_relocated(home):
    script = with_kernel()
    script.start()
    script.sample(PID, kernel=[TEXT + 0x110, TEXT + 0x200])
    script.sample(PID, kernel=[TEXT + 0x110, TEXT + 0x310, TEXT + 0x200])
    script.sample(PID, kernel=[TEXT + 0x2000])
    assert leaves(script.write("file")) == {"other-kernel": 3}
    linked(home / ".debug", OTHER_ID, "/kallsyms").write_text(
        "ffffffff81000000 T _text\nffffffff81000100 t first\nffffffff81000200 T second\n"
        "ffffffff81000300 T asm_exc_page_fault\nffffffff82000000 D data\n")
    assert folded("script.file") == {
        ("app", "first", "first"): 1, ("app", "second", "asm_exc_page_fault", "first"): 1,
        ("app", UNKNOWN): 1}


def test_kernel_functions_that_share_code_are_all_named_and_packed(home):
    script = with_kernel()
    script.start()
    for offset in 0, 0x100, 0x200:
        script.sample(PID, kernel=[TEXT + offset])
    kallsyms = linked(home / ".debug", OTHER_ID, "/kallsyms")
    kallsyms.write_text("".join(f"{0xffffffff81000000 + offset:x} T {name}\n" for offset, names in [
        (0, "startup _stext _text"), (0x100, "__do_sys_sync __x64_sys_sync __ia32_sys_sync"),
        (0x200, "a b c d e __sched_text_start"), (0x300, "end")] for name in names.split()))
    expected = {"startup": 1, "__x64_sys_sync": 1, "a | b | c | 2 more": 1}
    assert leaves(script.write("file")) == expected
    synthtrace("archive", "-i", "script.file", "-o", "all.tar.zst")
    kallsyms.unlink()
    assert leaves("all.tar.zst") == expected


def test_the_running_kernel_is_used_if_it_is_the_same_build():
    notes = Path("/sys/kernel/notes").read_bytes()
    symbols = dict(line.split()[2::-2] for line in Path("/proc/kallsyms").read_text().splitlines())
    if not int(symbols.get("_text", "0"), 16):
        pytest.skip("the kernel's addresses are hidden")
    script = with_kernel(notes.split(struct.pack("III", 4, 20, 3) + b"GNU\0")[1][:20].hex())
    address = TEXT + int(symbols["do_exit"], 16) - int(symbols["_text"], 16) + 3
    assert lookup(script.write("file"), address) == ["do_exit+0x3"]


def test_a_module_is_named_from_its_file_wherever_it_was_loaded():
    Path("m.s").write_text(
        '.text\n.fill 32,1,0\n.type hot,%function\nhot: .fill 8,1,0\n.size hot,8\n'
        '.section .init.text,"ax"\n.type init,%function\ninit: .fill 64,1,0\n.size init,64\n'
        '.section .text.unlikely,"ax"\n.balign 16\n.type cold,%function\ncold: nop\n.size cold,1\n')
    run("gcc", "-r", "-nostdlib", "-Wl,--build-id", "-o", "m.ko", "m.s")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", "m.ko").stdout)[1]
    script = with_kernel()
    script.start()
    for base in MODULE, MODULE + 0x10000:
        script.map(KERNEL, base, base + 0x1000, os.path.abspath("m.ko"), kind=KERNEL_IMAGE,
                   build_id=build_id)
        for offset in 0, 32, 48:
            script.sample(PID, kernel=[base + offset])
    assert leaves(script.write("file")) == {"no-symbol": 2, "hot": 2, "cold": 2}


def test_bpf_programs_are_named_by_time():
    script = with_kernel()
    script.start()
    for name, count in ("bpf_prog_first", 1), ("bpf_prog_second", 2):
        script.ksymbol(MODULE, 64, name)
        script.sample(PID, kernel=[MODULE + 8], count=count)
        script.ksymbol(MODULE, 64, name, removed=True)
        script.sample(PID, kernel=[MODULE + 8], count=4)
    assert leaves(script.write("file")) == {
        "bpf_prog_first": 1, "bpf_prog_second": 2, "unmapped": 8}


def test_samples_after_a_loss_are_uncertain_until_the_repair():
    busy, script = Binary("busy"), Script()
    script.seed(PID, "app", busy)
    script.start()
    script.map(PID, busy.start, busy.end, "[uncertain]", kind=UNCERTAIN, prot=0)
    script.lost(5)
    script.sample(PID, busy.inside("busy_alpha"), count=2)
    script.sample(PID, [BASE])
    script.load(PID, busy)
    script.sample(PID, busy.inside("busy_alpha"))
    assert leaves(script.write("file")) == {"uncertain": 3, "busy_alpha": 1}
