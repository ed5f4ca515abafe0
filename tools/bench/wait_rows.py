"""What --off-cpu costs: at a high rate of switches, in a server, and with many sleeping threads."""
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator

from tools.bench import sides
from tools.bench.rows import AT_MOST, BELOW, Figures, Row, Target, Trial
from tools.bench.sides import OURS, UNTRACED, Side
from tools.test.results import BUILD

WAITS = str(BUILD / "workloads/waits")
ON_CPU = "CPU samples"
SOCKET = Path("redis.socket")
CLIENTS = 8
SETTLE_SECONDS, WATCH_SECONDS = 4, 9


def three_sides() -> list[Side]:
    plain, = sides.ours()
    return [plain.plus("--off-cpu"), plain.plus(name=ON_CPU), *sides.untraced()]


@contextlib.contextmanager
def ping_pong(rounds: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        run = sides.around(side, WAITS, "ping-pong", rounds).wait()
        assert run.process.stdout
        return {"seconds": int(run.process.stdout.read().split()[1]) * rounds / 1e9}

    yield three_sides(), measure, {}


@contextlib.contextmanager
def redis(requests: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        run = None if side.name == UNTRACED else sides.attach(side, "-p", server.pid)
        if run:
            run.ready()
        began, used = time.monotonic(), sides.cpu_seconds(server.pid)
        subprocess.run(["redis-benchmark", "-s", SOCKET, "-t", "get,set", "-n", str(requests)],
                       stdout=subprocess.DEVNULL, check=True)
        figures = {"seconds": time.monotonic() - began, "cpu": sides.cpu_seconds(server.pid) - used}
        if run:
            run.wait(interrupt=True)
        return figures

    command = ["redis-server", "--port", "0", "--unixsocket", str(SOCKET), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            while not SOCKET.exists() and server.poll() is None:
                time.sleep(0.01)
            yield three_sides(), measure, {}
        finally:
            server.terminate()


@contextlib.contextmanager
def postgres(transactions: int) -> Iterator[Trial]:
    def as_nobody(program: str, *arguments: object) -> None:
        subprocess.run([str(programs / program), *map(str, arguments)], user="nobody", cwd=folder,
                       env={"PGHOST": folder}, stdout=subprocess.DEVNULL, check=True)

    def measure(side: Side) -> Figures:
        pid = Path(folder, "data/postmaster.pid").read_text().split()[0]
        run = None if side.name == UNTRACED else sides.attach(side, "-p", pid)
        if run:
            run.ready()
        began = time.monotonic()
        as_nobody("pgbench", "-n", "-c", CLIENTS, "-t", transactions // CLIENTS, "postgres")
        figures = {"seconds": time.monotonic() - began}
        if run:
            run.wait(interrupt=True)
        return figures

    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        as_nobody("initdb", "--no-sync", "-A", "trust", "data")
        as_nobody("pg_ctl", "-D", "data", "-l", "log", "-o", f"-F -h '' -k {folder}", "start")
        try:
            as_nobody("pgbench", "-i", "-q", "-s", CLIENTS, "postgres")
            yield three_sides(), measure, {}
        finally:
            as_nobody("pg_ctl", "-D", "data", "-m", "immediate", "stop")


@contextlib.contextmanager
def sleepers(threads: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        run = sides.attach(side, "-p", pid)
        run.ready()
        time.sleep(SETTLE_SECONDS)
        used, size = sides.cpu_seconds(run.process.pid), sides.OUTPUT.stat().st_size
        time.sleep(WATCH_SECONDS)
        figures = {"percent": 100 * (sides.cpu_seconds(run.process.pid) - used) / WATCH_SECONDS,
                   "bytes": (sides.OUTPUT.stat().st_size - size) / WATCH_SECONDS}
        run.wait(interrupt=True)
        return figures

    with sides.target(WAITS, "sleepers", threads) as pid:
        try:
            yield sides.ours("--off-cpu"), measure, {}
        finally:
            os.kill(pid, signal.SIGKILL)


WAIT_ROWS = [
    Row("ping-pong", "{:,} rounds through two pipes, with --off-cpu", ping_pong, 100000, 15,
        [Target("its time", "seconds", UNTRACED, AT_MOST, 1.25),
         Target("its time", "seconds", ON_CPU, AT_MOST)], "", 0),
    Row("redis", "{:,} GETs and SETs in Redis, with --off-cpu", redis, 100000, 15,
        [Target("their time", "seconds", UNTRACED, AT_MOST, 1.05),
         Target("their time", "seconds", ON_CPU, AT_MOST, 1.025),
         Target("the server's CPU time", "cpu", UNTRACED, AT_MOST),
         Target("the server's CPU time", "cpu", ON_CPU, AT_MOST)], "", 0),
    Row("postgres", "{:,} transactions of pgbench, with --off-cpu", postgres, 8000, 15,
        [Target("their time", "seconds", ON_CPU, AT_MOST, 1.025)], "", 0),
    Row("sleepers", "{:,} sleeping threads, with --off-cpu", sleepers, 10000, 1,
        [Target("tracer's share of a core", "percent", OURS, BELOW, 2),
         Target("output in a second", "bytes", OURS, BELOW, 1e6)], "", 0),
]
