"""
The programs that read perf.data, each reduced to a list of samples. A sample is its stack of
function names, innermost first, with None for a frame that the reader could not place.
"""
import bisect
import json
import os
import re
import struct
import tempfile
from pathlib import Path

import pytest

from support import perf
from support.harness import need_program, run
from tools import peers


def perf_command(version):
    if version == "system":
        return [need_program("perf")]
    return peers.current_perf() or pytest.skip("run make test-readers to fetch a current perf")


def feed(path, *command, **options):
    """Runs a command that takes "-" for its input: the pipe form comes through a real pipe."""
    if Path(path).read_bytes()[8] == 16:
        return run("sh", "-c", 'cat "$0" | "$@"', path, *command, **options)
    return run(*(path if word == "-" else word for word in command), **options)


def known(name):
    return None if not name or name == "[unknown]" or name.startswith("0x") else name


def perf_script(path, version="system"):
    text = feed(path, *perf_command(version), "script", "-i", "-", "--ns", "--no-inline", "-F",
                "comm,pid,tid,time,ip,sym,dso").stdout
    return [[known(name) for name in sample.symbols] for sample in perf.parse_samples(text)]


def perf_report(path, version="system"):
    text = feed(path, *perf_command(version), "report", "-i", "-", "--stdio", "--no-children", "-g",
                "none", "--sort", "dso,sym", "-n").stdout
    rows = re.findall(r"^ *[\d.]+% +(\d+) .*? \[.\] (\S+)", text, re.M)
    return [[known(name)] for count, name in rows for _ in range(int(count))]


def perf_inject(path, version="system"):
    """Build-ids are injected into a copy of the same form, which perf script then reads."""
    with open("injected.data", "wb") as copy:
        output = "-" if Path(path).read_bytes()[8] == 16 else "injected.data"
        feed(path, *perf_command(version), *perf.NO_CACHE, "inject", "-b", "-i", "-", "-o", output,
             stdout=copy)
    return perf_script("injected.data", version)


def perf_json(path, version="system"):
    feed(path, *perf_command(version), "data", "convert", "-f", "-i", "-", "--to-json", "perf.json")
    return [[known(frame.get("symbol")) for frame in sample["callchain"]]
            for sample in json.loads(Path("perf.json").read_text())["samples"]]


class Functions:
    """For readers that stop at a file and an offset: binutils name the function."""

    def __init__(self, path):
        listing = run("nm", "-nS", path, status=None).stdout
        headers = run("readelf", "-lW", path, status=None).stdout
        base = re.search(r"LOAD +\w+ (\w+)", headers)
        rows = re.findall(r"^(\w+) (\w+) [Tt] (\S+)$", listing, re.M)
        self.rows = [(int(at, 16) - int(base[1], 16), int(size, 16), name)
                     for at, size, name in rows]

    def at(self, offset):
        index = bisect.bisect(self.rows, (offset + 1,))
        start, size, name = self.rows[index - 1] if index else (0, 0, None)
        return name if offset < start + size else None


def samply(path):
    program = peers.samply() or pytest.skip("run make test-readers to fetch samply")
    run(program, "import", "--save-only", "-o", "samply.json", path)
    profile = json.loads(Path("samply.json").read_text())
    libraries = [Functions(library["path"]) for library in profile["libs"]]

    def name(thread, frame):
        resource = thread["funcTable"]["resource"][thread["frameTable"]["func"][frame]]
        if resource < 0:
            return None
        library = libraries[thread["resourceTable"]["lib"][resource]]
        return library.at(thread["frameTable"]["address"][frame])

    def stack(thread, index):
        while index is not None:
            yield name(thread, thread["stackTable"]["frame"][index])
            index = thread["stackTable"]["prefix"][index]

    return [list(stack(thread, index)) or [None] for thread in profile["threads"]
            for index in thread["samples"]["stack"]]


def hotspot(path):
    """Decodes the stream of Qt values that hotspot's parser sends to its window."""
    location, symbol, string, sample = 3, 4, 5, 13
    programs = [*Path("/usr/lib").glob("*/libexec/hotspot-perfparser"),
                *Path("/usr/libexec").glob("hotspot-perfparser")]
    if not programs:
        pytest.skip("hotspot is not installed")
    with open(path, "rb") as recording:
        piped = recording.read(16)[8] == 16
    source = ["sh", "-c", 'cat "$0" | "$@"', path, programs[0]] if piped else \
        [programs[0], "--input", path]
    run(*source, "--output", "hotspot.stream")
    data = Path("hotspot.stream").read_bytes()
    assert data.startswith(b"QPERFSTREAM\0")

    strings, names, parents, stacks, at = {}, {}, {}, [], 16
    while at < len(data):
        size, kind = struct.unpack_from("<IB", data, at)
        body, at = data[at + 5:at + 4 + size], at + 4 + size
        if kind == string:
            strings[struct.unpack_from(">i", body)[0]] = os.fsdecode(body[8:])
        elif kind == location:
            number, *_, parent = struct.unpack_from(">iQiIiii", body)
            parents[number] = parent
        elif kind == symbol:
            number, text = struct.unpack_from(">ii", body)
            names[number] = text
        elif kind == sample:
            depth, = struct.unpack_from(">I", body, 20)
            stacks.append(struct.unpack_from(f">{depth}i", body, 24))

    def name(frame):
        """The outermost of the functions that are inlined at a location."""
        found = None
        while frame >= 0:
            found, frame = strings.get(names.get(frame), found), parents[frame]
        return known(found)

    return [[name(frame) for frame in frames] or [None] for frames in stacks]


def quipper(path, binaries):
    """AutoFDO's sample_merger counts one binary's addresses at a time; other samples are None."""
    found = []
    for binary in binaries:
        with tempfile.TemporaryDirectory(dir=".") as folder:
            log = run(need_program("sample_merger"), "--logtostderr", "--profile", path, "--binary",
                      binary, "--output_file", f"{folder}/counts").stderr
            counts = re.findall(r"^(\w+):(\d+)$", Path(folder, "counts").read_text(), re.M)
        assert not re.search(r"^[EF]\d", log, re.M), log[:4000]
        functions = Functions(binary)
        found += [[functions.at(int(offset, 16))] for offset, count in counts
                  for _ in range(int(count))]
    return found + [[None]] * (int(re.search(r"(\d+) SAMPLE events", log)[1]) - len(found))
