"""The tracers that are compared, and how one run of one is measured."""
import contextlib
import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, Iterator, List, Sequence, Tuple

from tools import peers
from tools.bench import tally
from tools.test.results import BUILD

OURS, UNTRACED, FLOOR, SAMPLY = "synthtrace", "untraced", "floor", "samply"
WORK = str(BUILD / "tools/bench/work")
CROWD = str(BUILD / "workloads/crowd")
CORES = len(os.sched_getaffinity(0))
OUTPUT, STATS, LOG = Path("recording"), Path("stats.json"), Path("stderr")
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
LIMIT_SECONDS = 300
UNSUPPORTED = 77


class Failure(Exception):
    pass


class Unsupported(Exception):
    """This side cannot run on this machine."""


@dataclass(frozen=True)
class Side:
    name: str
    command: Tuple[str, ...]

    @property
    def is_perf(self) -> bool:
        return self.name.startswith("perf")

    def plus(self, *words: Any, name: str = "") -> "Side":
        return Side(name or self.name, self.command + tuple(map(str, words)))

    def tally(self, program: str = "") -> Dict[str, int]:
        if self.name in (UNTRACED, FLOOR):
            return {}
        if self.name == SAMPLY:
            return tally.samply_profile(OUTPUT)
        return tally.perf_data(OUTPUT, program)


def ours(*flags: Any) -> List[Side]:
    program = os.environ.get("SYNTHTRACE", str(BUILD / "synthtrace"))
    return [Side(OURS, (program,)).plus("-N", "-o", OUTPUT, "--stats", STATS, *flags)]


def perfs(*flags: Any) -> List[Side]:
    """The system's and the current one. No side copies binaries into a cache."""
    found = {}
    for command in filter(None, [shutil.which("perf") and ["perf"], peers.current_perf()]):
        version = re.findall(r"\d+\.\d+", subprocess.check_output([*command, "version"], text=True))
        found[f"perf {version[0]}"] = (*command, "record")
    return [Side(name, command).plus("-N", "--no-bpf-event", "-o", OUTPUT, *flags)
            for name, command in found.items()]


def tops(*flags: Any) -> List[Side]:
    """Our top with its default stacks, and each perf's with those of frame pointers."""
    found = [Side(OURS, (ours()[0].command[0], "top", "--interval", "1"))]
    for side in perfs():
        found.append(Side(side.name, (*side.command[:side.command.index("record")], "top", "-g",
                                      "-d1")))
    return [side.plus("--stdio", *flags) for side in found]


def samply(*flags: Any) -> List[Side]:
    program = peers.samply()
    if not program or int(PARANOID.read_text()) > 1:
        print("  samply is left out: it " + ("refuses kernel.perf_event_paranoid above 1, even for "
              "root" if program else "is not installed"), file=sys.stderr)
        return []
    return [Side(SAMPLY, (program, "record")).plus("-s", "-o", OUTPUT, *flags)]


def untraced() -> List[Side]:
    return [Side(UNTRACED, ())]


def floor(job: str) -> List[Side]:
    return [Side(FLOOR, (str(BUILD / "tools/bench/floor"), job))]


def cpu_seconds(pid: int) -> float:
    """Of all the process's threads, without its children. It may be a zombie."""
    return time.clock_gettime(~pid << 3 | 2)


def children_of(pid: int) -> List[str]:
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def stats() -> Dict[str, Any]:
    return dict(json.loads(STATS.read_text()))


class Run:
    """One process, from its start to its exit."""

    def __init__(self, command: Sequence[Any], hold: bool = False, ready_fd: bool = False) -> None:
        """With hold, its stdin stays open. With ready_fd, --ready-fd is added for ready()."""
        for path in OUTPUT, STATS:
            path.unlink(missing_ok=True)
        self.ready_fd, told = os.pipe() if ready_fd else (-1, -1)
        self.command = [*map(str, command), *(["--ready-fd", str(told)] if ready_fd else [])]
        self.peak_bytes, self.cpu, self.ended = 0, 0.0, 0.0
        with open(LOG, "wb") as log:
            self.began = time.monotonic()
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.PIPE if hold else subprocess.DEVNULL,
                stdout=subprocess.PIPE, stderr=log, pass_fds=[told] * ready_fd, text=True)
        self.exit_fd = os.pidfd_open(self.process.pid)
        if ready_fd:
            os.close(told)

    def failure(self) -> Failure:
        return Failure(f"{' '.join(self.command)}\n{LOG.read_text(errors='replace')[-2000:]}")

    def report(self) -> Tuple[float, int]:
        """The two numbers that a workload prints."""
        assert self.process.stdout
        words = self.process.stdout.readline().split()
        if len(words) != 2:
            raise self.failure()
        return float(words[0]), int(words[1])

    def ready(self) -> float:
        """When the tracer said that it was ready, or started `work wait`."""
        if self.ready_fd < 0:
            return self.report()[0]
        with open(self.ready_fd, "rb", buffering=0) as told:
            if not told.read(1):
                raise self.failure()
        return time.monotonic()

    def note_memory(self) -> None:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        for kilobytes in re.findall(r"VmHWM:\s*(\d+)", status):
            self.peak_bytes = int(kilobytes) * 1024

    def wait(self, watch_memory: bool = False, interrupt: bool = False) -> "Run":
        if interrupt:
            self.began = time.monotonic()
            self.process.send_signal(signal.SIGINT)
        while not select.select([self.exit_fd], [], [], 0.02 if watch_memory else LIMIT_SECONDS)[0]:
            if time.monotonic() > self.began + LIMIT_SECONDS:
                raise self.failure()
            self.note_memory()
        self.ended = time.monotonic()
        self.cpu = cpu_seconds(self.process.pid)
        os.close(self.exit_fd)
        status = self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()
        if status == UNSUPPORTED:
            raise Unsupported()
        # perf ends by the signal that stopped it, or that it sent to its command.
        if status and not (interrupt and -status in (signal.SIGINT, signal.SIGTERM)):
            raise self.failure()
        return self


def attach(side: Side, *flags: Any, hold: bool = False) -> Run:
    """Starts a tracer that has a target of its own, so that ready() works."""
    if side.is_perf:
        return Run([*side.command, *flags, "--", WORK, "wait"], hold)
    return Run([*side.command, *flags], ready_fd=True)


def around(side: Side, *command: Any) -> Run:
    """Starts a command under the side."""
    return Run([*side.command, *["--"] * (side.name not in (UNTRACED, FLOOR)), *command])


@contextlib.contextmanager
def target(*command: Any) -> Iterator[int]:
    """A process that has printed a line, and lives until the end of the block."""
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        assert process.stdout
        if not process.stdout.readline():
            raise Failure(f"{command} did not start")
        yield process.pid
