"""The CPU time of a program and its tracer: with --heap, its library alone, and heaptrack."""
import contextlib
import os
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Iterator, List

from tools.bench import sides
from tools.bench.rows import AT_MOST, Figures, Row, Target, Trial
from tools.bench.sides import UNTRACED, Side
from tools.bench.stack_rows import command_of
from tools.test.results import BUILD

NO_HEAP, ALONE, HEAPTRACK = "without --heap", "library alone", "heaptrack"
SOCKET = Path("redis.socket")


def direct_command(program: str, size: int) -> List[str]:
    """heaptrack follows no children, so there is no shell or driver in between."""
    if program == "redis":
        return ["redis-server", "--port", "0", "--unixsocket", str(SOCKET), "--save", ""]
    command = list(map(str, command_of(program, size)))
    if program == "sqlite3":
        return ["sqlite3", ":memory:", command[-1]]
    if program == "g++":
        subprocess.run(["g++", "-E", "-o", "a.ii", "a.cc"], check=True)
        compiler = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
        return [compiler, "-quiet", "-O2", "-fpreprocessed", "a.ii"]
    return command


def peers_for(program: str) -> List[str]:
    """heaptrack 1.4 runs out of memory on cc1plus."""
    return [HEAPTRACK] * (program != "g++")


def load_redis(server: "subprocess.Popen[bytes]", size: int) -> None:
    while not SOCKET.exists() and server.poll() is None:
        time.sleep(0.01)
    subprocess.run(["redis-benchmark", "-s", SOCKET, "-r", "100000", "-P", "16", "-t", "set,hset",
                    "-n", str(size * 300000)], stdout=subprocess.DEVNULL, check=True)
    subprocess.run(["redis-cli", "-s", SOCKET, "shutdown"], check=True)


@contextlib.contextmanager
def heap(program: str, size: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        # heaptrack too sees Python's objects only with this.
        objects = ["env", "PYTHONMALLOC=malloc"] * (side.name == HEAPTRACK)
        process = subprocess.Popen([*objects, *side.command, *command], stdout=subprocess.DEVNULL,
                                   stderr=subprocess.DEVNULL)
        if program == "redis":
            load_redis(process, size)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise sides.Failure(f"{side.name} failed on {program}")
        return {"cpu": usage.ru_utime + usage.ru_stime}

    command = direct_command(program, size)
    plain, = sides.ours()
    yield ([plain.plus("--heap", "--"), plain.plus("--", name=NO_HEAP), *sides.untraced(),
            Side(ALONE, ("env", f"LD_PRELOAD={BUILD}/libsynthtrace-heap.so")),
            *(Side(name, ("heaptrack", "-o", "heaptrack")) for name in peers_for(program))],
           measure, {})


def heap_row(program: str, limit: float) -> Row:
    return Row(f"heap-{program}", f"{program} of size {{}}, with --heap", partial(heap, program), 1,
               9, [Target("CPU time", "cpu", NO_HEAP, AT_MOST, limit),
                   *(Target("CPU time", "cpu", other, AT_MOST)
                     for other in (UNTRACED, ALONE, *peers_for(program)))], "", 0)


HEAP_ROWS = [heap_row("sqlite3", 1.05), heap_row("redis", 1.05), heap_row("g++", 1.05),
             heap_row("python3", 0)]
