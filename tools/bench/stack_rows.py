"""What whole stacks cost: beside frame pointers, and beside perf's DWARF mode with its report."""
import contextlib
import os
import resource
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Iterator, Sequence

from tools.bench import sides
from tools.bench.rows import (AT_MOST, BELOW, FASTER, FP, GRACE_SECONDS, PERF, WITHIN, Figures, Row,
                              Target, Trial, auto_and_fp)
from tools.bench.sides import OURS, WORK, Side
from tools.test.results import BUILD, ROOT

ONE_THREAD, NO_STACKS, SEEN = "one thread", "no stacks", "seen before"
MIB = 2**20
SOURCE = """#include <map>
#include <regex>
std::map<std::string, int> m;
int main() { return m["a"] = std::regex_match("a", std::regex("a+")); }
"""


def command_of(program: str, size: int) -> Sequence[object]:
    """Each takes about a second for each unit of size."""
    Path("a.cc").write_text(SOURCE)
    return {
        "sqlite3": ["sh", "-c", 'sqlite3 :memory: "$0" >/dev/null', "create table t as with "
                    f"recursive c(x) as (select 1 union all select x + 1 from c limit {size}e5*5)"
                    " select hex(randomblob(20)) as b from c; create index i on t(b); "
                    "select count(*) from t x join t y using (b)"],
        "python3": ["/usr/bin/python3", "-c",
                    f"import json, re, zlib\nfor _ in range({size*40}):\n"
                    " text = json.dumps([{'a': x, 'b': str(x) * 5} for x in range(10000)])\n"
                    " sorted(json.loads(text), key=lambda x: x['b']); re.findall('[0-9]+', text)\n"
                    " zlib.compress(text.encode())"],
        "g++": ["sh", "-c", f"for _ in $(seq {max(size // 3, 1)}); do g++ -O2 -c a.cc; done"],
        "clang": ["sh", "-c", f"for _ in $(seq {size * 8}); do clang -O2 -g -I{ROOT}/src -c "
                  f"{ROOT}/src/base/table.c; done"],
    }[program]


def perf_report_seconds(side: Side) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*side.command[:side.command.index("record")], "report", "-i", sides.OUTPUT,
                    "--stdio", "--no-inline", "--no-children", "-g", "folded"], check=True,
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def seconds_to_start(run: sides.Run) -> float:
    """The tracer's CPU time when its command starts."""
    while not any(os.path.realpath(f"/proc/{pid}/exe") == os.path.realpath(WORK)
                  for pid in sides.children_of(run.process.pid)):
        time.sleep(0.002)
    return sides.cpu_seconds(run.process.pid)


@contextlib.contextmanager
def program(name: str, size: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        run = sides.around(side, WORK, "time", *command_of(name, size))
        loading = seconds_to_start(run)
        time.sleep(1)
        settled, warming = time.monotonic(), sides.cpu_seconds(run.process.pid)
        seconds = run.wait(watch_memory=True).report()[0]
        if side.is_perf:
            return {"seconds": seconds, "cpu": run.cpu + perf_report_seconds(side)}
        stats = sides.stats()
        return {"seconds": seconds, "cpu": run.cpu, "bytes": run.peak_bytes,
                "percent": 100 * (run.cpu - loading) / (stats["samples"] / 997),
                "later": 100 * (run.cpu - warming) / (run.ended - settled),
                "per_sample": stats["bytes"] / stats["samples"],
                "cut": 100 - 100 * stats["chains"]["whole"] / max(sum(stats["chains"].values()), 1)}

    rivals = sides.perfs("-e", "cpu-clock", "-F", 997, "--call-graph", "dwarf", "-B")
    ours = auto_and_fp("--no-python")
    seen = Side(SEEN, tuple(word for word in ours[0].command if word != "-N"))
    # The first run copies the binaries, and the second reads the digests of the copies.
    for _ in range(2):
        sides.around(seen, *command_of(name, 1)).wait()
    yield ours + [seen] + (rivals[:1] if name != "clang" else []), measure, {}


@contextlib.contextmanager
def hook(seconds: int) -> Iterator[Trial]:
    """The timer's interrupt is the same for any profiler, so the other side takes only that."""
    def measure(side: Side) -> Figures:
        run = sides.around(side, BUILD / "tools/bench/interrupted", seconds).wait()
        ran, microseconds = run.report()
        return {"percent": microseconds / ran / 1e4}

    bare = sides.perfs("-e", "cpu-clock", "-F", 997, "-B")[0]
    yield auto_and_fp() + [bare.plus(name=NO_STACKS)], measure, {}


@contextlib.contextmanager
def start(_: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        time.sleep(GRACE_SECONDS)
        run = sides.around(side, "true").wait()
        return {"seconds": run.ended - run.began}

    yield auto_and_fp(), measure, {}


@contextlib.contextmanager
def check(_: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        time.sleep(GRACE_SECONDS)
        run = sides.Run([side.command[0], "check"]).wait()
        return {"seconds": run.ended - run.began}

    yield sides.ours(), measure, {}


@contextlib.contextmanager
def replay(samples: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        seconds, whole = sides.Run([*side.command, samples]).wait().report()
        return {"seconds": seconds, "whole": whole}

    recorder, = sides.ours("--call-graph", "dwarf,65528")
    sides.around(recorder, *command_of("g++", 1)).wait()
    tool = Side(OURS, (str(BUILD / "tools/bench/unwind"), str(sides.OUTPUT.rename("stored"))))
    yield [tool.plus(2), tool.plus(1, name=ONE_THREAD)], measure, {}


def program_row(name: str, memory: int) -> Row:
    return Row(name, name + " for about {} s, with whole stacks", partial(program, name), 3, 5,
               [Target("chains not whole", "cut", OURS, BELOW, 1),
                Target("bytes a sample", "per_sample", OURS, BELOW, 600),
                Target("its time", "seconds", FP, AT_MOST, 1.02),
                Target("recorder's share", "percent", OURS, BELOW, 1),
                Target("with binaries seen before", "percent", SEEN, BELOW, 1),
                Target("after the first second", "later", OURS, BELOW, 0.5),
                Target("CPU time, with a report", "cpu", PERF, AT_MOST, 1),
                Target("tracer's peak memory", "bytes", OURS, BELOW, memory * MIB)], "bytes", 9, 1)


STACK_ROWS = [
    program_row("sqlite3", 32), program_row("python3", 32), program_row("g++", 128),
    program_row("clang", 128),
    Row("hook", "{} second of samples with 8 KiB of stack", hook, 1, 9,
        [Target("time in interrupts", "percent", NO_STACKS, WITHIN, 1),
         Target("time in interrupts", "percent", FP, WITHIN, 1)], "", 0),
    Row("true", "synthtrace -- true", start, 1, 21,
        [Target("start to exit", "seconds", FP, AT_MOST, 1.25)], "", 0),
    Row("check", "synthtrace check", check, 1, 5,
        [Target("start to exit", "seconds", OURS, BELOW, 1)], "", 0),
    Row("unwind", "unwinding {:,} stored stacks of g++", replay, 300000, 9,
        [Target("two threads", "seconds", ONE_THREAD, FASTER, 1.7)], "", 0, alike=["whole"]),
]
