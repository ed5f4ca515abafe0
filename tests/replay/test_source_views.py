"""Inlined frames and lines in each view of a report. The marks in the source are the truth."""
import os
import re
import shutil
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from support import report as reports, source
from support.harness import SYNTHTRACE, need_program, run, spawn, synthtrace, wait_until
from support.report import FORMATS, profile, report
from support.script import Binary

folded = partial(reports.folded, inlined=True)

CODE = r"""#define MARK(name) __asm__ volatile("nop; " #name "%=: nop; nop" ::: "memory")
#define INLINE static inline __attribute__((always_inline))
INLINE void inner(void)
{
    MARK(in_inner); /* hot \ <ESC> */
}
INLINE void middle(void)
{
    MARK(in_middle);
    inner();
}
void work(void)
{
    MARK(in_work);
    middle();
    /* never sampled */
}
void other(void)
{
    inner();
}
""".replace("<ESC>", "\x1b[2J")


class Program:
    def __init__(self, compiler="gcc", flags=("-g",)):
        self.source = os.path.abspath("code.c")
        Path(self.source).write_text(CODE)
        run(need_program(compiler), "-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id",
            *flags, "-o", "lib.so", "code.c")
        self.binary = Binary(os.path.abspath("lib.so"), source.BASE)
        marks = sorted((address, name) for name, address in self.binary.symbols.items()
                       if name.startswith("in_"))
        (work, _), (middle, _), (inner, _), (other, _) = marks
        # The last stack has a return address, which is looked up by the byte before it.
        self.stacks = [[work]] + [[middle]] * 2 + [[inner]] * 8 + [[other, middle + 1]] * 5
        self.inner = inner - source.BASE
        self.data = source.recording(self.binary, self.stacks)


@pytest.fixture
def program():
    return Program()


def rows(path, keys, *fields, options=()):
    return {tuple(row[field] for field in fields): (row["self"], row["total"])
            for row in profile(path, "-s", keys, *options)["events"][0]["rows"]}


def test_stacks_have_marked_inlined_frames_unless_those_are_turned_off(program):
    assert folded(program.data) == {
        ("app", "work"): 1, ("app", "work", "middle_[i]"): 2,
        ("app", "work", "middle_[i]", "inner_[i]"): 8,
        ("app", "work", "middle_[i]", "other", "inner_[i]"): 5}
    assert folded(program.data, "--no-inline") == {("app", "work"): 11, ("app", "work", "other"): 5}
    assert {frame["name"] for frame in profile(program.data)["frames"]
            if frame.get("inlined")} == {"middle", "inner"}
    assert re.search(r'class="inlined[^\n]*inner', report(program.data, "--format", "svg").stdout)
    assert "inner" not in report(program.data, "--format", "svg", "--no-inline").stdout.split(
        "<script")[0]


def test_rows_by_symbol_are_the_same_with_inlined_frames(program):
    assert rows(program.data, "symbol", "symbol") == {("work",): (11, 16), ("other",): (5, 5)}
    assert rows(program.data, "symbol", "symbol", options=["--callers", "other"]) == {
        ("work",): (5, 5)}


def test_rows_by_function_and_by_line(program):
    assert rows(program.data, "function", "function") == {
        ("inner",): (13, 13), ("middle",): (2, 15), ("work",): (1, 16), ("other",): (0, 5)}
    lines = {5: (13, 13), 9: (2, 7), 10: (0, 8), 14: (1, 1), 15: (0, 15), 20: (0, 5)}
    assert rows(program.data, "srcline", "file", "line") == {
        (program.source, line): counts for line, counts in lines.items()}
    pairs = rows(program.data, "symbol,line", "symbol", "line")
    assert (pairs["work", 5], pairs["other", 5]) == ((8, 8), (5, 5))
    assert rows(program.data, "function", "function", options=["--callers", "inner"]) == {
        ("middle",): (8, 8), ("other",): (5, 5)}
    table = report(program.data, "-s", "line").stdout
    assert re.search(rf"81.25% +13 .* {program.source}:5\n", table)


def test_an_inlined_function_has_callers_and_callees_by_default(program):
    assert rows(program.data, "symbol", "symbol", options=["--callers", "inner"]) == {
        ("middle",): (8, 8), ("other",): (5, 5)}
    assert rows(program.data, "symbol", "symbol", options=["--callees", "middle"]) == {
        ("inner",): (8, 8), ("other",): (0, 5)}
    assert "callers of middle" in report(program.data, "--stdio", "--callers", "middle").stdout
    report(program.data, "--callers", "middle", "--no-inline", status=1)


def test_filters_see_inlined_functions_in_a_table_too(program):
    assert rows(program.data, "symbol", "symbol", options=["--focus", "^inner$"]) == {
        ("work",): (8, 13), ("other",): (5, 5)}
    assert "13 samples" in report(program.data, "--focus", "^inner$").stdout
    assert folded(program.data, "--hide", "^(work|other)$") == {
        ("app", "[thread app]"): 1, ("app", "middle"): 2, ("app", "middle", "inner_[i]"): 13}
    assert rows(program.data, "symbol", "symbol", options=["--hide", "^other$"]) == {
        ("work",): (16, 16)}


def test_code_without_lines_has_a_row_for_its_binary():
    program = Program(flags=())
    assert rows(program.data, "line", "file", "line", "binary") == {
        (None, None, program.binary.path): (16, 16)}
    assert "has no line for this code" in annotate(program)


def test_a_stream_and_several_inputs_give_the_same_frames(program):
    expected = folded(program.data)
    with open(source.recording(program.binary, program.stacks, "pipe"), "rb") as stream:
        assert folded("-", stdin=stream) == expected
    shutil.copy(program.data, "again")
    assert folded(program.data, "-i", "again") == expected + expected


def test_every_format_is_the_same_for_any_number_of_threads(program):
    data = source.recording(program.binary, program.stacks * 2000)
    for form in FORMATS:
        for jobs in 1, 3:
            report(data, "-s", "function,line", "--format", form, "-j", jobs, "-o", jobs)
        assert Path("1").read_bytes() == Path("3").read_bytes()


def test_pprof_lists_the_source_and_has_the_addresses(program):
    report(program.data, "-o", "cpu.pb.gz")
    pprof = [need_program("go"), "tool", "pprof"]
    listed = run(*pprof, "-list", "inner|middle", "cpu.pb.gz").stdout
    assert re.search(r" 13 +13 +5:\s+MARK\(in_inner\)", listed)
    assert re.search(r" \. +8 +10:\s+inner\(\)", listed)
    assert re.search(rf": {program.inner:#x} M=1 inner \S+code.c:5 s=3.*\n"
                     r" +middle \S+:10 s=7.*\n +work \S+:15 s=12",
                     run(*pprof, "-raw", "cpu.pb.gz").stdout)


def annotate(program, *options, function="work"):
    return synthtrace("annotate", "-i", program.data, *options, function).stdout


def own_samples(text):
    return Counter({int(line): int(count) for count, line in
                    re.findall(r"^ {0,2}[\d.]+% +(\d+) +[\d.]+% +\d+ +(\d+)", text, re.M)})


def test_annotate_shows_the_function_and_what_was_inlined_into_it(program):
    text = annotate(program)
    assert own_samples(text) == {14: 1, 9: 2, 5: 8}
    assert re.findall(r"^(?:inlined: )?(\w+) at ", text, re.M) == ["work", "middle", "inner"]
    assert re.search(r"50.00% +8 +5 +MARK\(in_inner\); /\* hot \\ \\x1b\[2J", text)
    assert "never sampled" in text and "void other" not in text
    assert own_samples(annotate(program, "--no-inline")) == {14: 1, 15: 10}
    assert own_samples(annotate(program, function="inner")) == {5: 13}
    refused = synthtrace("annotate", "-i", program.data, "wor", status=1)
    assert "'work'" in refused.stderr


def test_annotate_includes_the_parts_that_the_compiler_made_of_a_function(program):
    run("objcopy", "--redefine-sym", "other=work.cold", "lib.so")
    assert own_samples(annotate(program))[9] == 2
    assert "work.cold at" in annotate(program)


def test_a_huge_debug_file_that_shrinks_during_a_report_loses_only_its_lines(program):
    run("objcopy", "--dump-section", ".debug_str=names", "lib.so")
    os.truncate("names", 8 << 20)
    run("objcopy", "--update-section", ".debug_str=names", "lib.so")
    assert folded(program.data)["app", "work", "middle_[i]", "inner_[i]"] == 8
    # Only past some hundred distinct stacks does a stream name them as they come.
    (work,), (inner,) = program.stacks[0], program.stacks[3]
    stacks = [[work] + [work + (number >> bit & 1) for bit in range(13)] for number in range(8192)]
    stream = Path(source.recording(program.binary, stacks + [[inner]], "pipe")).read_bytes()
    reader = spawn(SYNTHTRACE, "report", "-i", "-", "--format", "folded", text=False)
    reader.stdin.write(stream[:-1000])
    reader.stdin.flush()
    wait_until(lambda: program.binary.path in Path(f"/proc/{reader.pid}/maps").read_text())
    os.truncate("lib.so", 0)
    lines = reader.communicate(stream[-1000:])[0].splitlines()
    assert reader.returncode == 0 and sum(int(line.split()[-1]) for line in lines) == 8193


@pytest.mark.parametrize("compiler, change, says", [
    ("gcc", "removed", "is missing"), ("gcc", "edited", "it changed later"),
    ("gcc", "rebuilt", "has been rebuilt"), ("gcc", "backdated", "it changed later"),
    ("gcc", "cut", "too short"), ("clang", "backdated", "checksum")])
def test_annotate_gives_only_numbers_for_source_that_is_not_what_was_built(compiler, change, says):
    program = Program(compiler)
    os.mkdir("kept")
    shutil.move(program.source, "kept")
    if change != "removed":
        Path(program.source).write_text("MARK\n" if change == "cut" else "\n" + CODE)
        os.utime(program.source, (0, 4e9 if change == "edited" else 1))
    if change == "backdated":
        wait_until(lambda: os.utime(program.source, (0, 1)) or
                   os.stat(program.source).st_ctime_ns > os.stat("lib.so").st_ctime_ns)
    if change == "rebuilt":
        run(need_program("perf"), "buildid-cache", "--add", program.binary.path)
        os.unlink("lib.so")
        run(compiler, "-g", "-shared", "-nostdlib", "-Wl,--build-id", "-o", "lib.so", "code.c")
    text = annotate(program, *["--source-dir", "."] * (change == "cut"))
    assert says in text and "MARK" not in text and own_samples(text) == {14: 1, 9: 2, 5: 8}
    assert "MARK(in_inner)" in annotate(program, "--source-dir", "kept")
