"""The rows: what is run, beside what, and the target for each ratio."""
import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable, ContextManager, Dict, Iterator, List, Sequence, Tuple

from tools.bench import sides
from tools.bench.sides import CORES, CROWD, FLOOR, OURS, SAMPLY, UNTRACED, WORK, Side
from tools.test.results import BUILD, ROOT

Figures = Dict[str, float]
# The sides, a function that measures one of them once, and the counts that a recording must have.
Trial = Tuple[List[Side], Callable[[Side], Figures], Figures]

PERF, ONE_WORKER, FP = "perf", "one worker", "fp"
FASTER, AT_MOST, WITHIN, NONE, BELOW = "faster", "at most", "within", "none", "below"
DUMMY = "-e", "dummy", "-B"
STOP_RATE = 50000
SPAWNS, FORKS = 300, 30
TOP_LOAD = """import json, os
print()
while True: json.loads(json.dumps([{"a": os.stat("/").st_size} for _ in range(1000)]))"""
GRACE_SECONDS = 0.2  # after a tracer has gone, the kernel makes the next wait for a grace period


@dataclass(frozen=True)
class Target:
    label: str
    figure: str
    against: str
    kind: str
    value: float = 0  # 0 with FASTER or AT_MOST: the ratio is shown, and nothing is asked of it


@dataclass(frozen=True)
class Row:
    name: str
    title: str  # {} is the size
    trial: Callable[[int], ContextManager[Trial]]
    size: int
    rounds: int
    targets: Sequence[Target]
    grows: str  # the figure that must be no worse than linear in the size
    # The other size is a tenth where pid_max or vm.max_map_count rules out ten times. 0: none.
    other_size: int
    other_rounds: int = 3
    alike: Sequence[str] = ()  # counts that only have to be close to ours


def auto_and_fp(*flags: object) -> List[Side]:
    auto, = sides.ours(*flags)
    return [auto, auto.plus("--call-graph", "fp", name=FP)]


def time_attach(side: Side) -> Figures:
    time.sleep(GRACE_SECONDS)
    if side.name == FLOOR:
        seconds = sides.Run(side.command).wait().report()[0]
        return {"seconds": seconds, "ready": seconds}
    run = sides.attach(side)
    ready = run.ready()
    run.wait()
    return {"seconds": run.ended - run.began, "ready": ready - run.began, **side.tally(CROWD)}


@contextlib.contextmanager
def attach_threads(threads: int) -> Iterator[Trial]:
    with sides.target(CROWD, threads, 6 * threads, 0) as pid:
        yield (auto_and_fp("--duration", 0, "-p", pid)
               + sides.perfs(*DUMMY, "--per-thread", "-p", pid) + sides.floor("walk"),
               time_attach, {"named": threads + 1, "maps": 6 * threads // 10 + 1})


@contextlib.contextmanager
def attach_processes(processes: int) -> Iterator[Trial]:
    with sides.target(CROWD, 0, 0, processes - 1):
        yield (auto_and_fp("--duration", 0, "-a")
               + sides.perfs(*DUMMY, "-a", "--num-thread-synthesize", 2) + sides.floor("walk"),
               time_attach, {"named": processes, "maps": processes})


@contextlib.contextmanager
def seed(processes: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        sides.Run(side.command).wait()
        return {"seconds": sides.stats()["seconds"]["scan"], **side.tally(CROWD)}

    side, = sides.ours("-F", 0, "--duration", 0, "-a", "--seed", "proc")
    with sides.target(CROWD, 0, 0, processes - 1):
        yield ([side.plus("-j", 2), side.plus("-j", 1, name=ONE_WORKER)], measure,
               {"named": processes, "maps": processes})


def time_work(program: str, command: Sequence[object], side: Side) -> Figures:
    run = sides.around(side, WORK, *command).wait()
    return {"seconds": run.report()[0], **side.tally(program)}


@contextlib.contextmanager
def loop(kind: str, count: int) -> Iterator[Trial]:
    yield (sides.ours("-a", "-F", 0) + sides.untraced() + sides.floor("hook"),
           partial(time_work, WORK, (kind, count)), {"execs": 1, "lost": 0})


@contextlib.contextmanager
def storm(count: int) -> Iterator[Trial]:
    started = count // CORES * CORES
    yield (sides.ours("-a", "-F", 0) + sides.perfs(*DUMMY, "-a") + sides.untraced(),
           partial(time_work, "true", ("storm", count)), {"execs": started})


@contextlib.contextmanager
def children(how: str, count: int, mappings: int) -> Iterator[Trial]:
    """A process with two threads and that many code mappings starts `count` children."""
    def start_them() -> float:
        assert parent.stdout
        print(how, count, file=parent.stdin, flush=True)
        return float(parent.stdout.readline().split()[0])

    def measure(side: Side) -> Figures:
        if side.name == UNTRACED:
            return {"seconds": start_them()}
        run = sides.attach(side, "-p", parent.pid, hold=True)
        run.ready()
        time.sleep(GRACE_SECONDS)
        used = sides.cpu_seconds(run.process.pid)
        seconds = start_them()
        time.sleep(GRACE_SECONDS)
        used = sides.cpu_seconds(run.process.pid) - used
        run.wait(interrupt=True)
        return {"seconds": seconds, "cpu": used, "bytes": sides.OUTPUT.stat().st_size,
                **side.tally("true")}

    with subprocess.Popen([BUILD / "workloads/spawner", str(mappings), "2"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        if not (parent.stdout and parent.stdout.readline()):
            raise sides.Failure("spawner did not start")
        yield (sides.ours("-F", 0) + sides.perfs(*DUMMY) + sides.untraced(), measure,
               {"execs": count, "lost": 0})


@contextlib.contextmanager
def build(files: int) -> Iterator[Trial]:
    """make and the C compiler, on copies of one of our own sources."""
    def measure(side: Side) -> Figures:
        run = sides.around(side, WORK, "time", "make", "-sB", f"-j{CORES}").wait(watch_memory=True)
        return {"seconds": run.report()[0], "cpu": run.cpu, "bytes": run.peak_bytes,
                **side.tally("cc1")}

    for number in range(files):
        shutil.copy(ROOT / "src/base/table.c", f"{number}.c")
    Path("Makefile").write_text(f"CFLAGS = -O2 -g -I{ROOT}/src\n"
                                f"all: {' '.join(f'{number}.o' for number in range(files))}\n")
    yield (sides.ours("-F", 997, "--call-graph", "fp")
           + sides.perfs("-e", "cpu-clock", "-F", 997, "-g", "-B")
           + sides.samply("--rate", 997) + sides.untraced(), measure, {"execs": files})


@contextlib.contextmanager
def idle(threads: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        run = sides.attach(side, hold=True)
        run.ready()
        time.sleep(0.3)
        began, used = time.monotonic(), sides.cpu_seconds(run.process.pid)
        time.sleep(2)
        share = (sides.cpu_seconds(run.process.pid) - used) / (time.monotonic() - began)
        run.wait(interrupt=True)
        return {"percent": 100 * share, **side.tally(CROWD)}

    with sides.target(CROWD, threads - 1, 0, 0) as pid:
        yield (sides.ours("-p", pid)
               + sides.perfs("-e", "cpu-clock", "-F", 997, "-g", "-B", "-p", pid), measure,
               {"named": threads, "samples": 0})


@contextlib.contextmanager
def top(seconds: int) -> Iterator[Trial]:
    """From start to exit, so reading the symbols counts. Both print a table every second."""
    def measure(side: Side) -> Figures:
        run = sides.Run(side.command, hold=True)
        assert run.process.stdout
        reader = threading.Thread(target=run.process.stdout.read)
        reader.start()
        time.sleep(seconds)
        run.note_memory()
        run.wait(interrupt=True)
        reader.join()
        return {"cpu": run.cpu, "bytes": run.peak_bytes}

    with sides.target(sys.executable, "-uc", TOP_LOAD) as pid:
        try:
            yield sides.tops("-e", "cpu-clock", "-F", 997, "-p", pid), measure, {}
        finally:
            os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def flood(per_core: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        run = sides.around(side, WORK, "flood", 10, per_core * CORES).wait()
        seconds, mapped = run.report()
        stats = sides.stats()
        return {"rate": mapped / seconds, "cpu": run.cpu, "lost": stats["lost"],
                "missing": max(0, mapped - stats["maps"])}

    yield sides.ours("-a", "-F", 0), measure, {}


@contextlib.contextmanager
def stop(samples: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        with sides.target(WORK, "spin", CORES) as pid:
            run = sides.attach(side, "-p", pid, hold=True)
            run.ready()
            enough = sides.cpu_seconds(pid) + 1.05 * samples / STOP_RATE
            while sides.cpu_seconds(pid) < enough:
                time.sleep(0.05)
            os.kill(pid, signal.SIGSTOP)
            try:
                run.wait(interrupt=True)
            finally:
                os.kill(pid, signal.SIGCONT)
        return {"seconds": run.ended - run.began, **side.tally()}

    yield (sides.ours("-F", STOP_RATE, "--call-graph", "fp")
           + sides.perfs("-e", "cpu-clock", "-F", STOP_RATE, "-g"),
           measure, {})


def attach_targets(times: float) -> List[Target]:
    return [Target("start, seed and stop", "seconds", PERF, FASTER, times),
            Target("time to ready", "ready", PERF, FASTER, times),
            Target("start, seed and stop", "seconds", FP, AT_MOST, 1.25),
            Target("time to ready", "ready", FLOOR, AT_MOST, 2)]


def loop_row(kind: str, title: str, count: int, limit: float) -> Row:
    targets = [Target("its time", "seconds", UNTRACED, AT_MOST, limit),
               Target("its time", "seconds", FLOOR, AT_MOST)]
    return Row(kind, title, partial(loop, kind), count, 31, targets, "seconds", 10 * count, 2)


ROWS = [
    Row("threads", "attach to {:,} threads, six maps to a thread", attach_threads, 10000, 9,
        attach_targets(25), "seconds", 1000),
    Row("processes", "attach to {:,} processes", attach_processes, 5000, 21, attach_targets(4),
        "seconds", 500),
    Row("seed", "/proc seed of {:,} processes", seed, 5000, 31,
        [Target("two workers", "seconds", ONE_WORKER, FASTER, 1.7)], "seconds", 500),
    loop_row("getppid", "{:,} calls of getppid", 500000, 1.05),
    loop_row("faults", "{:,} page faults", 80000, 1.05),
    loop_row("mmap", "{:,} mmaps and munmaps of data", 40000, 1.15),
    Row("storm", "{:,} short processes", storm, 1000, 31,
        [Target("their time", "seconds", PERF, AT_MOST, 1.05),
         Target("their time", "seconds", UNTRACED, AT_MOST),
         Target("events lost", "lost", OURS, NONE)], "seconds", 10000, 1),
    Row("spawn", f"{SPAWNS} posix_spawns from {{:,}} code maps", partial(children, "spawn", SPAWNS),
        2000, 9, [Target("the recording's size", "bytes", PERF, AT_MOST, 2),
                  Target("their time", "seconds", UNTRACED, AT_MOST)], "cpu", 20000),
    Row("fork", f"{FORKS} forks and execs from {{:,}} code maps", partial(children, "fork", FORKS),
        60000, 9, [Target("their time", "seconds", UNTRACED, AT_MOST, 1.05),
                   Target("the recording's size", "bytes", PERF, AT_MOST, 2)], "cpu", 6000),
    Row("build", "parallel build of {:,} files, sampled", build, 30, 31,
        [Target("its time", "seconds", PERF, AT_MOST, 1),
         Target("its time", "seconds", SAMPLY, AT_MOST),
         Target("its time", "seconds", UNTRACED, AT_MOST),
         Target("tracer's CPU time", "cpu", PERF, AT_MOST, 1),
         Target("tracer's CPU time", "cpu", SAMPLY, AT_MOST),
         Target("tracer's peak memory", "bytes", PERF, AT_MOST, 1),
         Target("tracer's peak memory", "bytes", SAMPLY, AT_MOST)], "cpu", 300, 1, ["samples"]),
    Row("idle", "-p on a sleeping process of {:,} thread", idle, 1, 3,
        [Target("tracer's share of a core", "percent", PERF, WITHIN, 0.5)], "percent", 10, 1),
    Row("top", "top on a busy Python for {:,} seconds", top, 5, 5,
        [Target("tracer's CPU time", "cpu", PERF, AT_MOST, 1),
         Target("tracer's peak memory", "bytes", PERF, AT_MOST)], "cpu", 50, 1),
    Row("flood", "ten seconds of mapping code, {:,} process to a core", flood, 1, 2,
        [Target("events lost", "lost", OURS, NONE),
         Target("mappings not recorded", "missing", OURS, NONE)], "lost", 10, 1),
    Row("stop", "stop after {:,} samples", stop, 1000000, 2,
        [Target("SIGINT to exit", "seconds", PERF, FASTER, 10)], "seconds", 10000000, 1,
        ["samples"]),
]
