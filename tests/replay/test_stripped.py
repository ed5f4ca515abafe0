"""What is left to name code by once the symbol table is gone. nm on the whole file is the truth."""
import lzma
import os
import re
import shutil
from pathlib import Path

import pytest

from support.harness import need_program, run, synthtrace
from support.report import UNKNOWN, folded, leaves, profile, report
from support.script import Binary
from support.stripped import BASE, PID, build_library, recording


@pytest.fixture
def library():
    binary = build_library()
    shutil.copy(binary.path, "whole.so")
    run("strip", binary.path)
    return binary


def label(library, function):
    return f"[lib.so+{library.symbols[function] - BASE:#x}]"


def three_samples(library):
    second = library.symbols["second"]
    return recording(library, library.inside("first", "exported"), [second], [second + 7])


def test_stripped_functions_are_told_apart_by_their_starts(library):
    path, first, second = three_samples(library), label(library, "first"), label(library, "second")
    assert folded(path) == {("app", "exported", first): 1, ("app", second): 2}
    assert re.search(rf"66.67% +2 .* {re.escape(second)}", report(path).stdout)
    assert first in report(path, "--format", "svg").stdout
    assert "exported" in report(path, "--callers", first).stdout
    line = synthtrace("lookup", "-i", path, "-p", PID, hex(library.symbols["second"] + 7)).stdout
    assert re.fullmatch(rf"\w+\tunknown\t\S+\tstripped: .*\t{re.escape(second)}\+0x7\n", line)


def test_they_stay_unknown_in_json(library):
    path = three_samples(library)
    (event,) = profile(path)["events"]
    assert leaves(path) == {"stripped": 3} and event["unknown_samples"] == 3
    assert event["unknown"] == [{"reason": "stripped", "binary": library.path,
                                 "build_id": library.build_id, "samples": 3}]
    assert [(row["symbol"], row["label"], row["self"]) for row in event["rows"][:2]] == [
        (UNKNOWN, label(library, "second"), 2), (UNKNOWN, label(library, "first"), 1)]


def test_code_between_the_bounds_is_given_to_no_function(library):
    assert folded(recording(library, library.inside("no_frame_record"))) == {("app", UNKNOWN): 1}


def test_functions_that_start_at_one_address_keep_their_own_samples():
    Path("lib.s").write_text("""
        .globl outer, inner; .type outer, %function; .type inner, %function
        outer: inner: .cfi_startproc
        .skip 16; .size inner, 16
        .skip 16; .size outer, 32
        .skip 16; .cfi_endproc
    """)
    run(need_program("cc"), "-shared", "-nostdlib", "-Wl,--build-id", "lib.s", "-o", "lib.so")
    library = Binary(os.path.abspath("lib.so"), BASE)
    start = library.symbols["outer"]
    path = recording(library, *([start + offset] for offset in (4, 20, 36, 8, 24, 40)))
    assert folded(path) == {("app", name): 2
                            for name in ("inner", "outer", label(library, "outer"))}


def add_mini_debug_info(library, damage=lambda packed: packed):
    """By the recipe in gdb's manual, which Fedora follows."""
    run("objcopy", "--only-keep-debug", "whole.so", "debug")
    run("objcopy", "-S", "--remove-section=.comment", "-Kfirst", "-Ksecond", "debug", "mini")
    Path("mini.xz").write_bytes(damage(lzma.compress(Path("mini").read_bytes())))
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", library.path)


def test_mini_debug_info_adds_to_the_dynamic_symbols(library):
    add_mini_debug_info(library)
    assert folded(three_samples(library)) == {("app", "exported", "first"): 1, ("app", "second"): 2}


@pytest.mark.parametrize("damage", [
    lambda packed: packed[:-30], lambda packed: packed[:99] + b"xx" + packed[101:],
    lambda packed: lzma.compress(b"no ELF file"), lambda packed: lzma.compress(b"")])
def test_damaged_mini_debug_info_costs_only_its_names(library, damage):
    add_mini_debug_info(library, damage)
    assert ("app", "exported", label(library, "first")) in folded(three_samples(library))


@pytest.mark.parametrize("named, advised", [(9, True), (10, False)])
def test_a_tenth_unnamed_gets_advice(library, named, advised):
    path = recording(library, library.inside("first"), *[library.inside("exported")] * named)
    advice = f"10.0%  {library.path}, build ID {library.build_id}\n          install its debug"
    assert advice.replace("10.0", f"{100 / (named + 1):.1f}") in report(path, "-v").stdout
    assert "DEBUGINFOD_URLS" in report(path, "-v", "--format", "folded").stderr
    for text in report(path).stdout.split("\n\n")[-1], report(path, "--format", "folded").stderr:
        assert "stayed unknown: the file is stripped" in text and text.count("\n") == 1 + advised
        assert ("For lib.so, install its debug package" in text) == advised


def test_a_missing_file_gets_other_advice(library):
    path = three_samples(library)
    Path(library.path).unlink()
    assert re.search(r"100.0%  \S+lib.so, build ID \w+\n +give --buildid-dir",
                     report(path, "-v").stdout)
