"""`report` weighs, names and adds up samples so that no row misleads, and drops no input."""
import os
import re
import struct
from datetime import datetime
from pathlib import Path

import pytest

from support import perfdata
from support.harness import need_program, run, synthtrace
from support.reading import lookup, save
from support.report import FORMATS, UNKNOWN, folded, profile, report
from support.script import ANON, SECOND, Binary, Script

CPU_CLOCK, PAGE_FAULTS = 0, 2
KERNEL_CODE = 2**64 - 2**30
DATE = 1_700_000_000 * SECOND


def event_of(config=CPU_CLOCK, max_stack=0):
    event = perfdata.Event(perfdata.IP | perfdata.TID | perfdata.TIME | perfdata.PERIOD |
                           perfdata.CALLCHAIN)
    attr = bytearray(event.attr)
    struct.pack_into("<Q", attr, 8, config)
    struct.pack_into("<H", attr, 108, max_stack)
    event.attr = bytes(attr)
    return event


def two_programs(config, periods, name="in.data", host="web1"):
    """From 10 s on, `few` is sampled once and `many` three times, a second apart."""
    event = event_of(config)
    clock = struct.pack("<IIQQ", 1, 1, DATE, 4 * SECOND)
    return save(perfdata.file_form([event], [
        event.comm(7, 1, "few"), event.comm(8, 1, "many"),
        *(event.sample(8 if index else 7, (10 + index) * SECOND, 1, period=period)
          for index, period in enumerate(periods))], {3: perfdata.string(host), 29: clock}), name)


def pprof(path, *arguments):
    report(path, "-o", "out.pb.gz")
    return run(need_program("go"), "tool", "pprof", *arguments, "out.pb.gz",
               env={**os.environ, "TZ": "UTC"}).stdout


def sampled(source_files, pattern, *flags):
    """Builds a library, and samples its matching functions 1, 2, 3... times by address."""
    for name, text in source_files.items():
        Path(name).write_text(text)
    run("gcc", "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id", "-o", "lib.so", *flags,
        *source_files)
    binary, script = Binary(os.path.abspath("lib.so"), 0x10000000), Script()
    script.seed(7, "app", binary)
    script.start()
    found = re.findall(rf"^(\w+) [Tt] \S*{pattern}", run("nm", "-n", "lib.so").stdout, re.M)
    addresses = [int(address, 16) for address in found]
    for count, address in enumerate(addresses, 1):
        script.sample(7, [0x10000000 + address], count=count)
    return script.write("file"), addresses


def named(*names):
    """C functions with these symbols."""
    return {"a.c": "".join(f'void f{index}(void) __asm__("{name}");\nvoid f{index}(void) {{}}\n'
                           for index, name in enumerate(names))}


def functions(path):
    return {stack[-1]: count for stack, count in folded(path).items()}


def test_samples_are_weighed_by_period_where_periods_vary():
    path = two_programs(PAGE_FAULTS, [970, 10, 10, 10])
    assert folded(path) == {("few", UNKNOWN): 970, ("many", UNKNOWN): 30}
    assert folded(path, "-c", "many") == {("many", UNKNOWN): 30}
    assert re.search(r"events  thread\n 97.00% +970  few\n", report(path, "-s", "thread").stdout)
    assert "few (970 events, 97.00%)" in report(path, "--format", "svg").stdout
    assert "of 1000 total" in pprof(path, "-top")
    event = profile(path, "-s", "thread")["events"][0]
    assert event["weight"] == "period"
    assert [(row["thread"], row["self"]) for row in event["rows"]] == [("few", 1), ("many", 3)]


@pytest.mark.parametrize("config, periods, options", [
    (CPU_CLOCK, [970, 10, 10, 10], []), (PAGE_FAULTS, [10] * 4, []),
    (PAGE_FAULTS, [970, 10, 10, 10], ["--weight", "samples"])])
def test_clocks_and_even_periods_are_counted(config, periods, options):
    assert folded(two_programs(config, periods), *options) == \
        {("few", UNKNOWN): 1, ("many", UNKNOWN): 3}


def test_overloads_get_a_row_each_and_keep_their_symbol():
    path, _ = sampled(named("_Z4worki", "_Z4workd", "_Z4workPKc", "_Z9worksolo_i"), "work")
    assert functions(path) == \
        {"work(int)": 1, "work(double)": 2, "work(char const*)": 3, "worksolo_": 4}
    assert [(row["symbol"], row.get("label")) for row in profile(path)["events"][0]["rows"]] == [
        ("worksolo_", None), ("work", "work(char const*)"), ("work", "work(double)"),
        ("work", "work(int)")]
    for text in report(path).stdout, report(path, "--format", "svg").stdout, pprof(path, "-top"):
        assert "work(int)" in text and "work(double)" in text


def test_rust_instantiations_are_told_apart_by_their_hashes():
    hashes = ["0123456789abcdef", "fedcba9876543210"]
    path, _ = sampled(named(*(f"_ZN3app4work17h{one}E" for one in hashes)), "work")
    assert functions(path) == {f"app::work::h{hashes[0]}": 1, f"app::work::h{hashes[1]}": 2}
    assert {row["symbol"] for row in profile(path)["events"][0]["rows"]} == {"app::work"}


def test_static_functions_are_told_apart_by_file_and_then_by_address():
    os.mkdir("other")
    text = "__attribute__((used)) static void helper(void) {}\n"
    path, addresses = sampled({"a.c": text, "b.c": text, "other/b.c": text,
                               "c.c": "void helper(void) {}\n"}, "helper")
    assert functions(path) == {"helper (a.c)": 1, f"helper (b.c, {addresses[1]:#x})": 2,
                               f"helper (b.c, {addresses[2]:#x})": 3, "helper": 4}


def test_a_symbol_loses_its_version_unless_that_tells_two_apart():
    Path("versions").write_text("LIB_1.0 {}; LIB_2.0 {};")
    text = "".join(f'void f{index}(void) {{}}\n__asm__(".symver f{index}, {name}, remove");\n'
                   for index, name in enumerate(["one@@LIB_2.0", "two@LIB_1.0", "two@@LIB_2.0"]))
    path, addresses = sampled({"a.c": text}, "@", "-Wl,--version-script=versions")
    assert functions(path) == {"one": 1, "two@LIB_1.0": 2, "two@@LIB_2.0": 3}
    assert lookup(path, 7, None, 0x10000000 + addresses[0])[0] == "one+0x0"


def test_a_jit_s_function_is_one_row_and_no_folded_line_ends_in_two_numbers():
    names = ["worker 42", "worker 42", "v 1.5", "run@app.js", "utf8"]
    pid, script = os.getpid(), Script()
    script.seed(pid, "pool 1")
    script.map(pid, 0x10000, 0x20000, "//anon", kind=ANON)
    script.start()
    for index in range(len(names)):
        script.sample(pid, [0x10000 + 16 * index])
    path, perf_map = script.write("file"), Path(f"/tmp/perf-{pid}.map")
    perf_map.write_text("".join(f"{0x10000 + 16 * index:x} 10 {name}\n"
                                for index, name in enumerate(names)))
    try:
        assert folded(path) == {("pool 1", "worker_42"): 2, ("pool 1", "v_1.5"): 1,
                                ("pool 1", "run@app.js"): 1, ("pool 1", "utf8"): 1}
        assert profile(path)["events"][0]["rows"][0]["symbol"] == "worker 42"
    finally:
        perf_map.unlink()


@pytest.mark.parametrize("max_stack, kernel, user, cut", [
    (0, 0, 127, True), (0, 0, 126, False), (0, 27, 100, True), (20, 5, 15, True),
    (200, 0, 127, False)])
def test_perf_s_chain_is_truncated_when_both_halves_reach_the_limit(max_stack, kernel, user, cut):
    event = event_of(max_stack=max_stack)
    chain = [perfdata.IN_KERNEL, *[KERNEL_CODE] * kernel, perfdata.IN_USER, *[1] * user]
    sample = event.sample(7, 5, 1, chain, perfdata.KERNEL_MODE if kernel else perfdata.USER_MODE)
    stack, = folded(save(perfdata.file_form([event], [event.comm(7, 1, "app"), sample])))
    assert stack[:2] == ("app", "[truncated]" if cut else UNKNOWN)


def test_our_chain_is_truncated_when_one_half_reaches_the_limit():
    busy, script = Binary("busy"), Script()
    script.seed(7, "app", busy)
    script.start()
    script.sample(7, busy.inside("caller") * 127, count=2)
    script.sample(7, busy.inside("caller") * 127, [KERNEL_CODE] * 3)
    script.sample(7, busy.inside("caller") * 124, [KERNEL_CODE] * 3, count=4)
    path = script.write("file")
    assert sorted((count, stack[1]) for stack, count in folded(path).items()) == \
        [(1, "[truncated]"), (2, "[truncated]"), (4, "caller")]
    assert "[truncated] (3 samples" in report(path, "--format", "svg").stdout
    assert re.search(r" 3 +\S+% +\[truncated\]", pprof(path, "-top"))
    by_binary = profile(path, "-s", "binary")["events"][0]["rows"]
    assert [row["total"] for row in by_binary if not row["binary"]] == [5]


def test_reports_say_where_when_and_for_how_long():
    path = two_programs(CPU_CLOCK, [250] * 4)
    table = report(path, env={**os.environ, "TZ": "UTC"}).stdout
    assert "\nrecorded on web1 at 2023-11-14 22:13:26 +0000 for 3.000 s\n" in table
    whole = profile(path, "--time", "11,")
    assert (whole["host"], whole["duration_ns"]) == ("web1", 2 * SECOND)
    assert datetime.fromisoformat(whole["date"]).timestamp() == DATE // SECOND + 7
    raw = pprof(path, "-raw")
    for line in ("PeriodType: cpu-clock nanoseconds", "Period: 250", "Time: 2023-11-14 22:13:26",
                 "Duration: 3s"):
        assert line in raw


def test_a_recording_without_a_clock_gets_no_date():
    event = event_of()
    whole = profile(save(perfdata.file_form([event], [event.sample(7, SECOND, 1)])))
    assert (whole["host"], whole["date"]) == (None, None)


def test_several_recordings_are_added_up():
    first = two_programs(CPU_CLOCK, [5] * 4, "a.data")
    second = two_programs(CPU_CLOCK, [5] * 3, "b.data", "web2")
    third = two_programs(PAGE_FAULTS, [5] * 2, "c.data")
    assert folded(first, "-i", second) == {("few", UNKNOWN): 2, ("many", UNKNOWN): 5}
    whole = profile(third, "-i", first, "-i", second)
    assert [(event["name"], event["samples"]) for event in whole["events"]] == \
        [("page-faults", 2), ("cpu-clock", 7)]
    assert (whole["samples"], whole["host"], whole["duration_ns"]) == (9, "web1, web2", 6 * SECOND)
    assert sum(folded(first, "-i", third, "-e", "cpu-clock, page-faults").values()) == 6
    for form in FORMATS:
        assert report(first, "-i", second, "--format", form, text=False).stdout
    assert "absent" in report(first, "-i", "absent", status=1).stderr
    assert "itself" in report(first, "-i", second, "-o", second, status=2).stderr


def test_each_recording_is_named_by_its_own_maps():
    busy, library = Binary("busy"), Binary("libbusy.so", 0x7f0000000000)
    paths = []
    for binary, function in (busy, "caller"), (library, "enter"), (busy, "caller"):
        script = Script()
        script.seed(7, "app", binary)
        script.start()
        script.sample(7, binary.inside(function))
        paths += ["-i", script.write("file", f"{len(paths)}.data")]
    assert folded(*paths[1:]) == {("app", "caller"): 2, ("app", "enter"): 1}


@pytest.mark.parametrize("names", ["few, many", " few ,many,", "few\r\nmany\r\n", "few\tmany"])
def test_a_list_of_names_may_have_blanks(names):
    result = report(two_programs(CPU_CLOCK, [5] * 4), "-c", names)
    assert result.stdout.startswith("4 samples") and not result.stderr


@pytest.mark.parametrize("options, said", [
    (["-c", "few,manny"], "'manny'"), (["-c", "few;many"], "'few;many'"),
    (["-p", "7,99"], "process 99"), (["-t", "7", "-t", "99"], "thread 99"),
    (["--top", "1", "--top", "2"], "'2' replaces '1'"),
    (["--time", "1,2"], "from 10.000000000 to 13.000000000"), (["-o", "out.png"], ".svg")])
def test_what_has_no_effect_is_named(options, said):
    assert said in report(two_programs(CPU_CLOCK, [5] * 4), *options).stderr


def test_the_ending_pprof_picks_that_format():
    report(two_programs(CPU_CLOCK, [5] * 4), "-o", "out.pprof")
    assert "of 4 total" in run(need_program("go"), "tool", "pprof", "-top", "out.pprof").stdout


@pytest.mark.parametrize("line", [
    "report -o a -o b", "report --time 1,2 --time 3,4", "report --debug-dir a --debug-dir b",
    "report --buildid-dir a --buildid-dir b", "report -i - -i -", "tree -i a -i b",
    "maps -p 1 -i a -i b", "maps -p 1 --at 1 --at 2", "lookup 0x1 -p 1 -i a -i b",
    "lookup --debug-dir a --debug-dir b", "lookup --buildid-dir a --buildid-dir b",
    "convert -o c -i a -i b", "convert -o a -o b"])
def test_a_second_file_or_time_that_cannot_be_used_is_refused(line):
    said = synthtrace(*line.split(), status=2).stderr
    assert "only once" in said and f"'{line.split()[-1]}'" in said
