"""What the reading subcommands print, taken apart."""
import json
import re
from collections import namedtuple
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import perf
from support.harness import SHARED, run, synthtrace, workload

Map = namedtuple("Map", "start end permissions offset name")
Step = namedtuple("Step", "name pid time address")
Row = namedtuple("Row", "pid ppid start end samples threads text")


def seconds(nanoseconds):
    return f"{nanoseconds // 10**9}.{nanoseconds % 10**9:09}"


def save(data, name="in.data"):
    Path(name).write_bytes(data)
    return name


def moment(pid, time):
    return ["-p", pid] + ([] if time is None else ["--at", seconds(time)])


def parse_maps(text):
    lines = (re.fullmatch(r"(\w+)-(\w+) (\S{4}) (\w+) \w+:\w+ \d+ +(.*)", line)
             for line in text.split("\n")[:-1])
    return [Map(int(m[1], 16), int(m[2], 16), m[3], int(m[4], 16), m[5]) for m in lines]


def maps(path, pid, time=None):
    return parse_maps(synthtrace("maps", "-i", path, *moment(pid, time)).stdout)


def mapped_names(path, pid, time=None):
    return [mapping.name for mapping in maps(path, pid, time)]


def lookup(path, pid, time, address, *options):
    """The fields after the address."""
    line = synthtrace("lookup", "-i", path, *moment(pid, time), *options, hex(address)).stdout
    first, *fields = line.removesuffix("\n").split("\t")
    assert int(first, 16) == address
    return fields


def parse_tree(text):
    """A - becomes None, and times are in nanoseconds."""
    lines = (re.fullmatch(" *" + r"(\S+) +" * 5 + r"(\S+)  (.*)", line).groups()
             for line in text.split("\n")[1:-1])
    return [Row(*(None if cell == "-" else int(cell.replace(".", "")) for cell in cells), last)
            for *cells, last in lines]


def tree(path, *options, **run_options):
    return parse_tree(synthtrace("tree", "-i", path, *options, **run_options).stdout)


def parse_steps(text):
    """What the workload `reload` printed."""
    return [Step(name, *map(int, numbers)) for name, *numbers in map(str.split, text.splitlines())]


def decoded(path, threads=1, **options):
    """Every sample as the reader decodes it, in the file's order."""
    text = run(workload("read_samples"), path, threads, **options).stdout
    return [SimpleNamespace(**json.loads(line)) for line in text.split("\n")[:-1]]


def public_sample(name):
    path = SHARED / "perf-data-samples" / name
    return path if path.exists() else pytest.skip(f"{path} is missing")


def perf_record(path, *options, command, piped=False):
    """perf's own recording of a command. Skips where perf may not, or cannot, make it."""
    arguments = ["record", "-N", "--no-bpf-event", *options, "-o", "-" if piped else path, "--",
                 *command]
    with open(path if piped else "/dev/null", "wb") as output:
        result = perf.perf(*arguments, stdout=output, status=None)
    if result.returncode:
        pytest.skip(f"perf record {options} fails here: {result.stderr[:200]}")
    return path
