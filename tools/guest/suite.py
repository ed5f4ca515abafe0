"""Runs the tests inside guests, on the static binary, and counts them with the host's."""
import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

from tools.guest import images, qemu
from tools.test import results
from tools.test.results import BUILD, ROOT

FULL_SET = ["tests/vm", "tests/live", "tests/fault", "tests/unwind", "tests/python/test_stacks.py",
            "tests/heap"]
LOGS = BUILD / "guests"
SHORT_SET = ROOT / "tests/vm/short-set.txt"
# To keep CI short, these run only the lines of the short set that name them.
NAMED_ONLY = {"rt-5.10", "rt-6.1", "arm64-5.10"}
REFUSED = "rt-5.10"  # synthtrace must not start there, so it has only its short set


def short_set(kernel: str) -> list[str]:
    """Each line is a test, after which it may name the only kernels to run it on."""
    lines = [line.partition("#")[0].split() for line in SHORT_SET.read_text().splitlines()]
    unnamed = [] if kernel in NAMED_ONLY else [kernel]
    return [words[0] for words in lines if words and kernel in (words[1:] or unnamed)]


def compile_tests() -> None:
    """pytest keeps the bytecode beside the tests, which spares each guest some seconds."""
    subprocess.run([sys.executable, "-m", "pytest", "--collect-only", *FULL_SET], check=True,
                   env={**os.environ, "PYTHONDONTWRITEBYTECODE": ""}, stdout=subprocess.DEVNULL)


def passes(kernel: str, selection: list[str], timeout: int, log: IO[str]) -> bool:
    build = BUILD if images.KERNELS[kernel].arch == "amd64" else BUILD / "arm64"
    files = [ROOT / "setup.cfg", ROOT / "tests", ROOT / "tools", build / "workloads",
             build / "synthtrace-static", build / "synthtrace-faults-static",
             build / "libsynthtrace-heap.so"]
    script = shlex.join([
        "env", f"SYNTHTRACE_BUILD={build}", f"SYNTHTRACE={build}/synthtrace-static",
        "SYNTHTRACE_RESULTS=/out/results", "python3", "-m", "pytest", "--timeout=900",
        "--tb=short", *selection])
    print(f"== the {kernel} guest", file=log)
    with tempfile.TemporaryDirectory() as out:
        status = qemu.run(kernel, f"uname -rm; {script}", files, Path(out), timeout=timeout,
                          log=log)
        counted = Path(out, "results")
        lines = counted.read_text().splitlines() if counted.exists() else []
    if status and not any(line.startswith("failed") for line in lines):
        lines.append(f"failed (exit status {status})")
    for outcome, _, name in (line.partition(" ") for line in lines):
        results.note(outcome, f"{kernel}: {name}")
    return not status


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true")
    parser.add_argument("--only", metavar="WORD")
    parser.add_argument("kernels", nargs="+", choices=images.KERNELS)
    args = parser.parse_args()
    only = ["-k", args.only] if args.only else []

    def test(kernel: str) -> bool:
        """The first guest's output is shown as it comes. The others' waits in LOGS."""
        short = args.short or kernel == REFUSED
        selection, timeout = (short_set(kernel), 900) if short else (FULL_SET, 7200)
        log = sys.stdout if kernel == args.kernels[0] else logs[kernel]
        return passes(kernel, selection + only, timeout, log)

    compile_tests()
    LOGS.mkdir(parents=True, exist_ok=True)
    logs = {kernel: open(LOGS / f"{kernel}.log", "w+", errors="replace") for kernel in args.kernels}
    failed = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for kernel, good in zip(args.kernels, pool.map(test, args.kernels)):
            logs[kernel].seek(0)
            print(logs[kernel].read(), end="", flush=True)
            if not good:
                failed.append(kernel)
    if failed:
        print("tests failed on", ", ".join(failed), file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
