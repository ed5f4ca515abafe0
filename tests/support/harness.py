"""Where the programs are, and how a test runs them: with time limits, and always reaped."""
import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support import strict
from tools.test.results import BUILD, ROOT

SHARED = ROOT.parent / "shared"
SYNTHTRACE = Path(os.environ.get("SYNTHTRACE", BUILD / "synthtrace"))
SYNTHTRACE_ASAN = BUILD / "asan/synthtrace"
IN_GUEST = "SYNTHTRACE_GUEST" in os.environ
# With the switches of tests/fault/switches.c.
SYNTHTRACE_FAULTS = BUILD / ("synthtrace-faults-static" if IN_GUEST else "synthtrace-faults")
# How much longer a workload lives, where an emulated tracer must reach it before it exits.
SLOWDOWN = 10 if IN_GUEST else 1
TIMEOUT = 300 if IN_GUEST else 90
TEXT = {"encoding": "utf-8", "errors": "surrogateescape"}

spawned = []


def workload(name):
    path = BUILD / "workloads" / name
    if name.endswith("-32") and os.uname().machine != "x86_64":
        pytest.skip("32-bit workloads are built only on x86-64")
    assert path.exists(), f"{path} is not built: run make workloads"
    return path


def need_root():
    if os.geteuid():
        pytest.skip("needs root, to load BPF and make namespaces")


def need_program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def words(command):
    return [word if isinstance(word, bytes) else str(word) for word in command]


def spawn(*command, text=True, **options):
    """A Popen with pipes for stdin and stdout. Its process group is killed after the test."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True,
               **(TEXT if text else {}), **options}
    spawned.append(subprocess.Popen(words(command), **options))
    return spawned[-1]


def reap(keep=0):
    while len(spawned) > keep:
        process = spawned.pop()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            with contextlib.suppress(BrokenPipeError):
                pipe.close()


def run(*command, status=0, input=None, timeout=TIMEOUT, **options):
    """Runs to the end and returns a CompletedProcess. status=None accepts any exit status."""
    process = spawn(*command, **{"stderr": subprocess.PIPE, **options})
    out, err = process.communicate(input, timeout)
    assert status in (None, process.returncode), f"{process.args}: {process.returncode}\n{err}"
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def synthtrace(*arguments, **options):
    """run() on the program under test. Its stdout is a pipe, so a recording wants -o."""
    return run(SYNTHTRACE, *arguments, **options)


def read_byte(fd, what):
    """One byte, or b"" at the end of the file."""
    poller = select.poll()
    poller.register(fd, select.POLLIN)
    assert poller.poll(TIMEOUT * 1000), f"timed out waiting for {what}"
    return os.read(fd, 1)


def read_line(process):
    """The next line that a spawned process prints. Unbuffered, so communicate() may follow."""
    line = b""
    while (byte := read_byte(process.stdout.fileno(), f"a line from {process.args}")) != b"\n":
        assert byte, f"{process.args} closed its output after {line!r}"
        line += byte
    return os.fsdecode(line)


def tell(process, line=""):
    """Writes a line to a spawned process."""
    os.write(process.stdin.fileno(), os.fsencode(line) + b"\n")


def wait_until(condition, what="a condition"):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


class Recording:
    """
    A tracer that has reported ready: Recording("-p", pid). It writes to `path`, or with
    output="-" to process.stdout. After stop() or wait(), `stats` holds its --stats.
    As a context manager it is stopped at the end of the block. However slow the machine, it
    writes all of its backlog then.
    """

    def __init__(self, *arguments, output="perf.data", program=SYNTHTRACE, prefix=(), **options):
        need_root()
        self.path = None if output == "-" else Path(output).absolute()
        folder = Path(tempfile.mkdtemp(prefix="recording-", dir=os.environ["HOME"]))
        os.chown(folder, os.stat(folder.parent).st_uid, -1)
        self._stderr, self._stats = folder / "stderr", folder / "stats"
        ready, signal_ready = os.pipe()
        try:
            with open(self._stderr, "wb") as stderr, open(signal_ready, "wb"):
                self.process = spawn(
                    *prefix, program, "--ready-fd", signal_ready, "--stats", self._stats,
                    "--finish-timeout", TIMEOUT, "-o", self.path or "-", *arguments, text=False,
                    stderr=stderr, pass_fds=[signal_ready], **options)
            assert read_byte(ready, "--ready-fd"), f"the tracer did not start:\n{self.stderr}"
        finally:
            os.close(ready)

    @property
    def stderr(self):
        """What the tracer has said so far."""
        return self._stderr.read_text(**TEXT)

    @property
    def stats(self):
        return json.loads(self._stats.read_text())

    def catch_up_in_guest(self):
        """
        Under -a, waits until all that has happened is written. An emulated tracer is often a
        second behind, which is too late for a process that takes its files with it.
        """
        if IN_GUEST:
            name = os.urandom(7).hex()
            run("sh", "-c", f"printf {name} >/proc/self/comm")
            wait_until(lambda: name.encode() in self.path.read_bytes(), "the tracer to catch up")

    def wait(self, status=0):
        """Waits for the tracer to end by itself. Returns the recording's path."""
        self.process.wait(TIMEOUT)
        assert status in (None, self.process.returncode), \
            f"exit status {self.process.returncode}\n{self.stderr}"
        if not self.process.returncode and not IN_GUEST:
            self._check_records()
        return self.path

    def _check_records(self):
        """So every kind of recording that a test makes meets the strict reader, if it is small."""
        if self.path and self.path.is_file() and self.path.stat().st_size < 2 << 20 \
                and self.path.read_bytes().startswith(b"PERFILE2"):
            strict.assert_well_formed(self.path)

    def stop(self, status=0, how=signal.SIGINT):
        self.process.send_signal(how)
        return self.wait(status)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind is None:
            self.stop()
