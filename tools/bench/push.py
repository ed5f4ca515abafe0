"""
Runs `synthtrace push` with its defaults on a PID namespace in which every core is busy, with a
program in each language, and processes come and go. Prints its CPU time, its memory and the bytes
that it sends.
"""
import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, List

from tools.bench import commands, sides
from tools.test.results import ROOT

CPU_PERCENT_MAX, MEMORY_MAX = 0.3, 128 << 20
READINGS = 12
SQL = ("with recursive n(i) as (select 1 union all select i + 1 from n limit 2000000) "
       "select count(distinct printf('%x', i * 7919 % 100003)) from n")
C = "#include <stdio.h>\n#include <stdlib.h>\nint main(void) { return puts(getenv(\"A\")); }"


class Sink(BaseHTTPRequestHandler):
    """Takes every request, and counts the bytes of its line, headers and body."""
    protocol_version = "HTTP/1.1"
    received = 0

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        Sink.received += len(self.requestline) + 4 + len(body) + sum(
            len(name) + len(value) + 4 for name, value in self.headers.items())
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    def log_message(self, *_: Any) -> None:
        pass


def start_load() -> None:
    """At idle priority. It all ends with this process, which is the namespace's first."""
    def loop(script: str, *arguments: str) -> List[str]:
        return ["sh", "-c", f"while {script}; do :; done", "sh", *arguments]

    busy = [loop('sqlite3 :memory: "$1"', SQL)] + [
        loop('"$@"', *map(str, workload.command()))
        for workload in commands.WORKLOADS.values() if workload.language]
    load = [busy[number % len(busy)] for number in range(max(sides.CORES, len(busy)))] + [
        loop("ls -l /etc | sort | gzip | wc && sleep 0.1"),
        loop('echo "$1" | gcc -O2 -xc -o a.out - && sleep 2', C)]
    for command in load:
        subprocess.Popen(["chrt", "-i", "0", "prlimit", f"--data={2 << 30}", *command],
                         stdout=subprocess.DEVNULL)


def memory(pid: int, field: str) -> int:
    return 1024 * int(re.findall(field + r":\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def measure(seconds: int) -> None:
    assert os.getpid() == 1
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    start_load()
    program = sides.ours()[0].command[0]
    run = sides.Run([program, "push", f"http://127.0.0.1:{server.server_port}", "--stats",
                     sides.STATS], ready_fd=True)
    began, pid, used = run.ready(), run.process.pid, 0.0
    print("minute  CPU, % of a core  resident MiB  of it anonymous")
    for reading in range(1, READINGS + 1):
        time.sleep(max(began + seconds * reading / READINGS - time.monotonic(), 0))
        before, used = used, sides.cpu_seconds(pid)
        print(f"{seconds * reading / READINGS / 60:6.1f}"
              f"{100 * (used - before) * READINGS / seconds:18.3f}"
              f"{memory(pid, 'VmRSS') / 2**20:14.1f}{memory(pid, 'RssAnon') / 2**20:17.1f}",
              flush=True)
    peak = memory(pid, "VmHWM")
    percent, stats = 100 * run.wait(interrupt=True).cpu / seconds, sides.stats()
    if stats["delivered_samples"] != stats["samples"]:
        sys.exit(f"not every sample was delivered: {json.dumps(stats)}")
    print(f"{stats['samples'] / seconds:.1f} samples and {stats['processes'] / seconds:.1f} new "
          f"processes a second; {stats['lost']} events lost\n"
          f"CPU time with the start: {percent:.3f}% of a core; "
          f"target {CPU_PERCENT_MAX}%, {verdict(percent <= CPU_PERCENT_MAX)}\n"
          f"peak resident memory: {peak / 2**20:.1f} MiB; "
          f"target {MEMORY_MAX >> 20} MiB, {verdict(peak <= MEMORY_MAX)}\n"
          f"an hour: {Sink.received * 3600 / seconds / 1e6:.2f} MB "
          f"in {stats['requests'] * 3600 / seconds:.0f} requests\n"
          f"10,000 hosts: {Sink.received * 1e4 / seconds / 1e6:.1f} MB "
          f"and {stats['requests'] * 1e4 / seconds:.0f} requests a second")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.bench.push", description=__doc__)
    parser.add_argument("--seconds", type=int, default=3600, help="how long it runs")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("--seconds takes a number from 1")
    if os.geteuid():
        sys.exit("the benchmark needs root, to load BPF and make namespaces")
    if options.inside:
        measure(options.seconds)
        return 0
    inherited = {name: value for name, value in os.environ.items()
                 if not name.lower().endswith("_proxy") and not name.startswith("SUDO_")}
    with tempfile.TemporaryDirectory(prefix="synthtrace-bench-") as folder:
        return subprocess.call(
            ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", sys.executable, "-m",
             "tools.bench.push", "--inside", *sys.argv[1:]], cwd=folder,
            env={**inherited, "HOME": folder, "PYTHONPATH": str(ROOT)})


if __name__ == "__main__":
    sys.exit(main())
