"""`report` on recordings whose every sample is known, in each format."""
import gzip
import os
import pty
import random
import re
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import perfdata
from support.harness import SYNTHTRACE, need_program, run
from support.reading import public_sample, save
from support.report import FORMATS, UNKNOWN, folded, profile, report
from support.script import SECOND, Binary, Script

HOSTILE = [b"<a>&;b", b"a\"b'c\\", b"new\nline\r", b"\x1b[2J\x9b\x07", b"\xff\xfe\xc3",
           b"]]></script>", "\u202e\uffff\u2028é".encode(), b"%s%n 12"]
PUBLIC = {"branch-4.14": 13, "callgraph-3.8": 1768, "group_desc-4.14": 13, "i686-3.4": 703,
          "lost_samples-4.4": 191, "piped.header_features_aligned-6.12": 9,
          "piped.target-3.4": 1414, "remmap-3.2": 198, "singleprocess-3.8": 13}


@pytest.fixture(scope="module")
def busy():
    return Binary("busy")


@pytest.fixture
def known(busy):
    """Twenty samples, a millisecond apart. The last three are process 20's."""
    library, script = Binary("libbusy.so", 0x7f0000000000), Script()
    script.seed(10, "server", busy, library)
    script.fork(10, 10, tid=11)
    script.comm(10, "worker", tid=11)
    script.seed(20, "client", busy)
    script.cgroup(1, "/web")
    script.cgroup(2, "/batch")
    script.start()
    script.sample(10, busy.inside("busy_alpha", "caller", "main"), count=8, cgroup=1)
    script.sample(10, busy.inside("caller", "caller", "main"), count=4, cgroup=1)
    script.sample(10, library.inside("enter") + busy.inside("main"), tid=11, count=5, cgroup=1)
    script.sample(20, busy.inside("busy_alpha", "main"), count=2, cgroup=2)
    script.sample(20, [0x1234], cgroup=2)
    return script.write("file", cgroups=True)


def rows(path, *arguments):
    """The words of each row of the table."""
    lines = report(path, *arguments).stdout.split("\n\n")[1].splitlines()
    return [line.split() for line in lines[1:]]


def pprof(path, *arguments):
    return run(need_program("go"), "tool", "pprof", *arguments, path).stdout


def test_folded_stacks_start_with_the_thread(known):
    assert folded(known) == {
        ("server", "main", "caller", "busy_alpha"): 8, ("server", "main", "caller", "caller"): 4,
        ("worker", "main", "enter"): 5, ("client", "main", "busy_alpha"): 2, ("client", UNKNOWN): 1}
    assert folded(known, "--weight", "period")["worker", "main", "enter"] == 5 * 10**6
    assert folded(known, "-s", "cgroup")["/web", "worker", "main", "enter"] == 5


def test_the_table_counts_recursion_once(known):
    assert [row[:5] for row in rows(known)] == [
        ["50.00%", "10", "50.00%", "10", "busy_alpha"], ["25.00%", "5", "25.00%", "5", "enter"],
        ["20.00%", "4", "60.00%", "12", "caller"], ["5.00%", "1", "5.00%", "1", UNKNOWN],
        ["0.00%", "0", "95.00%", "19", "main"]]
    assert [row[4] for row in rows(known, "--children", "--top", 2)[:-1]] == ["main", "caller"]


def test_rows_by_each_key(known):
    assert [(row[1], row[3], Path(row[4]).name) for row in rows(known, "-s", "binary")] == [
        ("14", "19", "busy"), ("5", "5", "libbusy.so"), ("1", "1", UNKNOWN)]
    assert rows(known, "-s", "process") == [["85.00%", "17", "10", "server"],
                                            ["15.00%", "3", "20", "client"]]
    assert [row[1:] for row in rows(known, "-s", "comm")] == [
        ["12", "server"], ["5", "worker"], ["3", "client"]]
    assert [row[1:] for row in rows(known, "-s", "cgroup")] == [["17", "/web"], ["3", "/batch"]]


@pytest.mark.parametrize("options, samples", [
    ("-p 10", 17), ("-p 20,10", 20), ("-t 11", 5), ("-c worker", 5), ("-c server", 17),
    ("-c worker,client", 8), ("--time 100.003,100.010", 8), ("--time ,100.002", 2),
    ("--time 100.019,", 2), ("-p 20 --time ,100.018", 1), ("-p 99", 0)])
def test_filters(known, options, samples):
    whole = profile(known, *options.split())
    assert (whole["samples"], whole["events"][0]["samples"]) == (20, samples)


def test_it_says_how_many_stayed_unknown_and_why(known):
    for text in report(known).stdout, report(known, "--format", "folded").stderr:
        assert re.search(r"1 of 20 samples \(5.0%\) stayed unknown: no code is mapped", text)
    assert profile(known)["events"][0]["unknown"] == [
        {"reason": "unmapped", "binary": None, "build_id": None, "samples": 1}]


def test_go_tool_pprof_reads_the_same_counts(known):
    report(known, "-o", "cpu.pb.gz")
    top = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*)$", pprof("cpu.pb.gz", "-top"), re.M)
    assert {name: (int(own), int(total)) for own, total, name in top}.items() >= {
        "busy_alpha": (10, 10), "caller": (4, 12), "main": (0, 19), "worker": (0, 5)}.items()
    assert "of 20ms total" in pprof("cpu.pb.gz", "-top", "-sample_index=cpu-clock")
    assert "accounting for 3," in pprof("cpu.pb.gz", "-top", "-tagfocus=thread=client")


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_name_breaks_no_format(name):
    path = os.path.join(os.getcwdb(), name.replace(b"/", b"|"))
    shutil.copy(Binary("busy").path, "plain")
    binary, script = Binary(os.path.abspath("plain")), Script()
    run("objcopy", b"--redefine-sym=caller=" + name, "plain", path)
    binary.path = path
    script.seed(7, name, binary)
    script.cgroup(1, name)
    script.start()
    script.sample(7, binary.inside("caller", "main"), count=3, cgroup=1)
    script.sample(7, [binary.end - 1], cgroup=1)
    recording = script.write("file", path + b".data", cgroups=True)

    for form in "table", "folded", "json", "svg":
        for key in "symbol", "binary", "process", "cgroup":
            result = report(recording, "--format", form, "-s", key, text=False)
            text = (result.stdout + result.stderr).decode()
            assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e]", text), (form, key)
    assert len(rows(recording)) == 3
    assert sorted((len(stack), count) for stack, count in folded(recording).items()) == \
        [(2, 1), (3, 3)]
    assert profile(recording)["events"][0]["rows"][0]["symbol"] == \
        name.decode(errors="backslashreplace")
    svg = ElementTree.fromstring(report(recording, "--format", "svg").stdout)
    assert len(svg.findall(".//{*}script")) == 1 and len(svg.findall("{*}g[@id='frames']/*")) == 5
    report(recording, "-o", "cpu.pb.gz")
    top = pprof("cpu.pb.gz", "-top")
    assert "of 4 total" in top and len(top.split("cum%\n")[1].splitlines()) == 3


@pytest.fixture(scope="module")
def large(busy, tmp_path_factory):
    """Several chunks of random stacks, and the truth about them."""
    chance, script, truth = random.Random(1), Script(), Counter()
    names = ["main", "caller", "busy_alpha", "first_thread", "second_thread"]
    for pid in range(10, 20):
        script.seed(pid, f"p{pid % 4}", busy)
    script.start()
    for _ in range(30000):
        pid, stack = chance.randrange(10, 20), chance.choices(names, k=chance.randint(1, 6))
        script.sample(pid, busy.inside(*stack) + busy.inside("main") * 8)
        truth[(f"p{pid % 4}", *["main"] * 8, *reversed(stack))] += 1
    return script.write("file", tmp_path_factory.mktemp("large") / "perf.data"), truth


@pytest.mark.parametrize("form", FORMATS)
def test_the_output_is_the_same_for_any_number_of_threads(large, form):
    outputs = {report(large[0], "--format", form, "-j", threads, text=False).stdout
               for threads in (1, 2, 3, 16)}
    assert len(outputs) == 1 and len(outputs.pop()) > 300


def test_every_stack_of_a_large_recording_is_counted(large):
    assert folded(large[0], "-j", 4) == large[1]


def test_what_is_whole_before_a_cut_is_reported(large):
    data = Path(large[0]).read_bytes()
    path = save(data[:len(data) // 2], "cut.data")
    stacks = folded(path)
    assert 14000 < sum(stacks.values()) < 16000 and not stacks - large[1]
    assert profile(path)["cut"] and "cut.data" in report(path).stderr


def test_events_are_never_added_up_unasked():
    first, second = (perfdata.Event(perfdata.IP | perfdata.TID | perfdata.TIME | perfdata.ID |
                                    perfdata.PERIOD, [number]) for number in (1, 2))
    second.attr = second.attr[:8] + perfdata.words(2) + second.attr[16:]
    path = save(perfdata.file_form([first, second], [
        first.comm(7, 1, "app"), *[first.sample(7, SECOND, 1)] * 2,
        *[second.sample(7, SECOND, 1)] * 3]))
    whole = profile(path)
    names = [event["name"] for event in whole["events"]]
    assert whole["samples"] == 5 and [event["samples"] for event in whole["events"]] == [2, 3]
    assert re.findall(r"^(\d) samples of ([^,\n]*)", report(path).stdout, re.M) == \
        list(zip("23", names))
    assert sum(folded(path).values()) == 2 and names[1] in report(path, "-o", "a.svg").stderr
    assert sum(folded(path, "-e", names[1]).values()) == 3
    assert sum(folded(path, "-e", names[0], "-e", names[1]).values()) == 5
    assert "'absent'" in report(path, "-e", "absent", status=1).stderr
    report(path, "-o", "two.pb.gz")
    assert "of 3 total" in pprof("two.pb.gz", "-top", f"-sample_index={names[1]}_samples")


@pytest.mark.parametrize("name", PUBLIC)
def test_public_recordings_are_reported_whole_and_borrow_no_name(name):
    path = public_sample(name + ".data")
    whole = profile(path)
    assert whole["samples"] == PUBLIC[name] == sum(event["samples"] for event in whole["events"])
    assert sum(event["unknown_samples"] for event in whole["events"]) == PUBLIC[name]
    for form in FORMATS:
        assert report(path, "--format", form, text=False).stdout


def test_a_recording_without_samples_gives_valid_output():
    path = Script().write("file")
    assert folded(path) == {} and profile(path)["samples"] == 0
    assert "no samples" in report(path, "-o", "a.svg").stderr and ElementTree.parse("a.svg")
    assert gzip.decompress(report(path, "--format", "pprof", text=False).stdout)


@pytest.mark.parametrize("options", ["-j 0", "-j x", "--format xml", "-s size", "-p 1,,2", "-p -3",
                                     "--time 5", "--time 9,3", "--top few", "--weight mass",
                                     "stray", "-o script.file"])
def test_a_bad_argument_is_quoted_in_one_line(known, options):
    result = report(known, *options.split(), status=2)
    assert f"'{options.split()[-1]}'" in result.stderr and result.stderr.count("\n") == 1


def test_a_failure_leaves_the_old_output(known):
    Path("old.svg").write_text("old")
    assert "absent.data" in report("absent.data", "-o", "old.svg", status=1).stderr
    assert "--all-cgroups" in report(Script().write("file", "empty"), "-s", "cgroup", "-o",
                                     "old.svg", status=1).stderr
    assert Path("old.svg").read_text() == "old"
    assert "No space left" in report(known, "-o", "/dev/full", status=1).stderr


def test_a_terminal_gets_no_binary(known):
    master, terminal = pty.openpty()
    with open(master, "rb"), open(terminal, "wb") as output:
        assert "terminal" in run(SYNTHTRACE, "report", "-i", known, "--format", "pprof",
                                 stdout=output, status=2).stderr
