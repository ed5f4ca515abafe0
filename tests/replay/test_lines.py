"""The text and JSON formats, whose fields scripts rely on."""
import json
import mmap
import os
from pathlib import Path

import pytest

from support.script import ANON, KERNEL, KERNEL_IMAGE, UNCERTAIN, Script

TEXT_START = 0xFFFFFFFF81000000
NASTY = [b"a\nb", b'"\\', b"\x1b[31m", b"\xff\xfe", b"\\xff", " é\u202e".encode(), b"\xed\xa0\x80"]


def lines_of(script, form):
    return Path(script.write(form)).read_bytes().decode("utf-8").split("\n")[:-1]


def events_of(script):
    return [json.loads(line) for line in lines_of(script, "json")]


@pytest.fixture
def story():
    script = Script()
    script.map(KERNEL, TEXT_START, TEXT_START + 0x1000, "[kernel.kallsyms]_text", TEXT_START,
               kind=KERNEL_IMAGE)
    script.seed(7, "sh")
    script.start()
    script.fork(8, 7)
    script.unmap(8, 0x1000, 0x2000, by_exec=True)
    script.comm(8, "make", exec=True)
    script.map(8, 0x5000, 0x7000, "/bin/make", 0x2000, build_id="00ff")
    script.hit("/bin/make", "00ff")
    script.fork(8, 8, tid=9)
    script.cgroup(77, "/a/b")
    script.sample(8, [0x5010, 0x6020], tid=9, cgroup=77)
    script.sample(8, [0x5010], [TEXT_START + 1])
    script.sample(8, [0x9999])
    script.unmap(8, 0x5000, 0x6000)
    script.unmap(8, 0x6000, 0x7000, now="/bin/make")
    script.lost(3)
    script.lost(4, samples=True)
    script.ksymbol(TEXT_START + 0x2000, 16, "bpf_prog_x")
    script.ksymbol(TEXT_START + 0x3000, 16, "bpf_prog_never_sampled")
    script.sample(8, [], [TEXT_START + 0x2001])
    script.exit(8, tid=9)
    return script


def test_text_has_one_aligned_line_for_each_event(story):
    assert lines_of(story, "text") == """\
      0.000000      -1      -1  map     ffffffff81000000-ffffffff81001000 r-xp ffffffff81000000 \
[kernel.kallsyms]_text
      0.000000       7       7  fork    process, parent 1
      0.000000       7       7  comm    sh
    100.001000       8       8  fork    process, parent 7
    100.003000       8       8  exec    make
    100.004000       8       8  map     000000005000-000000007000 r-xp 00002000 /bin/make
    100.006000       8       9  fork    thread
    100.007000       0       0  cgroup  77 /a/b
    100.008000       8       9  sample  5010             make            /bin/make+0x2010
    100.009000       8       8  sample  ffffffff81000001 make            [kernel.kallsyms]_text+0x1
    100.010000       8       8  sample  9999             make            [unknown]
    100.011000       8       8  unmap   000000005000-000000006000
    100.012000       8       8  unmap   000000006000-000000007000 r--p 00000000 /bin/make
    100.013000       0       0  lost    3 events
    100.014000       0       0  lost    4 samples
    100.017000      -1       0  ksymbol ffffffff81002000-ffffffff81002010 added bpf_prog_x
    100.017000       8       8  sample  ffffffff81002001 make            [kernel]
    100.018000       8       9  exit    thread""".split("\n")


def test_json_has_the_documented_fields(story):
    events = events_of(story)
    assert [event.pop("time") for event in events][2:4] == [0, 100_001_000_000]
    assert [(event.pop("pid"), event.pop("tid")) for event in events][::8] == \
        [(-1, -1), (8, 9), (8, 8)]
    sample = dict(type="sample", cpu=0, comm="make", period=10**6, kernel=False, kernel_stack=[])
    assert events[1:] == [
        dict(type="fork", ppid=1, ptid=1, inherits_maps=False),
        dict(type="comm", comm="sh"),
        dict(type="fork", ppid=7, ptid=7, inherits_maps=True),
        dict(type="exec", comm="make"),
        dict(type="map", start="0x5000", end="0x7000", perms="r-xp", offset="0x2000",
             path="/bin/make", build_id="00ff"),
        dict(type="fork", ppid=8, ptid=8, inherits_maps=True),
        dict(type="cgroup", cgroup="0x4d", path="/a/b"),
        dict(sample, ip="0x5010", path="/bin/make", build_id="00ff", offset="0x2010",
             cgroup="0x4d", user_stack=["0x5010", "0x6020"]),
        dict(sample, ip="0xffffffff81000001", path="[kernel.kallsyms]_text", offset="0x1",
             kernel=True, kernel_stack=["0xffffffff81000001"], user_stack=["0x5010"]),
        dict(sample, ip="0x9999", path=None, user_stack=["0x9999"]),
        dict(type="unmap", start="0x5000", end="0x6000"),
        dict(type="unmap", start="0x6000", end="0x7000", perms="r--p", offset="0x0",
             path="/bin/make"),
        dict(type="lost", count=3, what="events"),
        dict(type="lost", count=4, what="samples"),
        dict(type="ksymbol", start="0xffffffff81002000", end="0xffffffff81002010",
             name="bpf_prog_x", removed=False),
        dict(sample, ip="0xffffffff81002001", path=None, kernel=True,
             kernel_stack=["0xffffffff81002001"], user_stack=[]),
        dict(type="exit"),
    ]


@pytest.mark.parametrize("name", NASTY)
def test_any_bytes_survive_json_and_keep_text_to_one_clean_line(name):
    script = Script()
    script.comm(1, name)
    script.map(1, 0x1000, 0x2000, b"/" + name * 500)
    script.sample(1, [0x1000])

    def original(event, key):
        return bytes.fromhex(event[f"{key}_hex"]) if f"{key}_hex" in event else event[key].encode()

    comm, mapping, sample = events_of(script)
    assert original(comm, "comm") == original(sample, "comm") == name
    assert original(mapping, "path") == original(sample, "path") == b"/" + name * 500
    assert [line.isprintable() for line in lines_of(script, "text")] == [True] * 3


def test_a_sample_in_an_uncertain_span_has_no_offset():
    script = Script()
    script.map(1, 0x1000, 0x2000, "[uncertain]", prot=0, kind=UNCERTAIN)
    script.sample(1, [0x1800])
    sample = events_of(script)[-1]
    assert sample["path"] == "[uncertain]" and "offset" not in sample
    assert lines_of(script, "text")[-1].endswith(" [uncertain]")


def test_json_marks_shared_and_huge_mappings():
    script = Script()
    script.map(1, 0, 1 << 21, "//anon", flags=mmap.MAP_SHARED | 0x40000, kind=ANON)
    event, = events_of(script)
    assert (event["perms"], event["hugetlb"]) == ("r-xs", True)


@pytest.mark.parametrize("form", ["text", "json", "pipe"])
def test_a_full_device_is_reported_in_the_systems_words(story, form):
    os.symlink("/dev/full", "full")
    with pytest.raises(AssertionError, match="cannot write stdout: No space left on device"):
        story.write(form, "full")
