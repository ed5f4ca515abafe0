"""The recording flags that choose the output and the samples."""
import fcntl
import json
import os
import pty
import re
import select
import stat
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from support import perf
from support.harness import (IN_GUEST, SYNTHTRACE, TIMEOUT, Recording, read_byte, read_line, run,
                             spawn, synthtrace, tell, workload)

pytestmark = pytest.mark.privileged
FILE_FORM, PIPE_FORM = b"PERFILE2\x68", b"PERFILE2\x10"


def record_busy(*flags, program="busy", milliseconds=200):
    synthtrace("-o", "perf.data", *flags, "--", workload(program), milliseconds)
    return perf.samples("perf.data")


def head(path):
    return Path(path).read_bytes()[:9]


class Terminal:
    """Runs the tracer with a pseudo-terminal as its stdin, stdout and stderr."""

    def __init__(self, *arguments):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.process = spawn(SYNTHTRACE, *arguments, stdin=slave, stdout=slave, stderr=slave,
                             env={**os.environ, "TERM": "xterm"},
                             preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(slave)
        self.shown = b""

    def read_until(self, pattern):
        while not re.search(pattern, self.shown):
            assert select.select([self.master], [], [], TIMEOUT)[0], self.shown
            self.shown += os.read(self.master, 1 << 16)

    def finish(self):
        """The exit status. Reading fails once the last process has closed the terminal."""
        with pytest.raises(OSError):
            self.read_until(rb"(?!)")
        os.close(self.master)
        return self.process.wait()


def test_the_default_is_the_pipe_form_in_a_pipe():
    assert synthtrace("--", "true", text=False).stdout[:9] == PIPE_FORM
    assert not os.path.exists("perf.data")


@pytest.mark.parametrize("stdout", ["/dev/null", "redirected"])
def test_the_default_is_perf_data_when_stdout_is_no_pipe(stdout):
    with open(stdout, "w") as file:
        synthtrace("--", "true", stdout=file)
    assert head("perf.data") == FILE_FORM and head(stdout) == b""


@pytest.mark.parametrize("mode, form", [("w", FILE_FORM), ("a", PIPE_FORM)])
def test_a_redirected_stdout_gets_the_form_that_it_can_take(mode, form):
    with open("out", mode) as file:
        synthtrace("-o", "-", "--", workload("busy"), 100, stdout=file)
    assert head("out") == form
    assert perf.top_symbol(perf.samples("out")) == "busy_alpha"


def test_a_fifo_gets_the_pipe_form_and_stays_a_fifo():
    os.mkfifo("fifo")
    reader = spawn("sh", "-c", "cat fifo > copy")
    synthtrace("-o", "fifo", "--", workload("busy"), 100)
    assert reader.wait() == 0 and head("copy") == PIPE_FORM
    assert perf.top_symbol(perf.samples("copy")) == "busy_alpha"
    assert stat.S_ISFIFO(os.stat("fifo").st_mode)


@pytest.mark.parametrize("form", ["perf", "text", "json"])
def test_an_old_file_is_kept_and_the_new_one_is_private(form):
    Path("out").write_text("old")
    synthtrace("-o", "out", "--format", form, "--", "true", umask=0)
    assert Path("out.old").read_text() == "old"
    assert b"true" in Path("out").read_bytes()
    assert stat.S_IMODE(os.stat("out").st_mode) == 0o600


@pytest.mark.parametrize("form", ["perf", "text"])
def test_a_full_device_fails_in_the_systems_words(form):
    result = synthtrace("-o", "/dev/full", "--format", form, "--", "true", status=1)
    assert "No space left on device" in result.stderr


def test_a_limit_on_the_files_size_fails_and_leaves_it_readable():
    result = run("prlimit", "--fsize=20000", SYNTHTRACE, "-N", "-o", "perf.data", "--",
                 workload("busy"), 1000, status=1)
    assert "File too large" in result.stderr
    assert perf.top_symbol(perf.samples("perf.data")) == "busy_alpha"


def test_on_a_terminal_there_is_a_status_line_a_summary_and_a_next_step():
    target = spawn(workload("busy"), "say", 600000)
    read_line(target)
    terminal = Terminal("-p", target.pid)
    terminal.read_until(rb"\r[^\n]*[1-9][\d,]* samples[^\n]*\r[^\n]*samples")
    os.write(terminal.master, b"\x03")
    assert terminal.finish() == 0
    summary = terminal.shown[terminal.shown.rindex(b"\x1b[K"):].decode()
    assert f"{len(perf.samples('perf.data'))} samples" in summary.replace(",", "")
    assert "report" in summary and b"PERFILE2" not in terminal.shown


def test_without_a_terminal_there_is_no_status_line():
    result = synthtrace("-o", "perf.data", "--", workload("busy"), 600)
    assert "samples" in result.stderr and not re.search("[\r\x1b]", result.stderr)


@pytest.mark.parametrize("output", ["-", "/dev/tty"])
def test_perf_data_never_goes_to_a_terminal(output):
    terminal = Terminal("-o", output, "--", "touch", "ran")
    assert terminal.finish() != 0
    assert b"terminal" in terminal.shown and b"PERFILE2" not in terminal.shown
    assert not os.path.exists("ran")


def test_text_goes_to_the_terminal_unmixed_with_the_status_line():
    terminal = Terminal("--format", "text", "--", workload("busy"), 600)
    assert terminal.finish() == 0
    lines = [line for line in terminal.shown.split(b"\r\n") if b"/busy+0x" in line]
    assert lines and all(re.match(rb" *\d+\.\d{6} ", line.split(b"\x1b[K")[-1]) for line in lines)
    assert not os.path.exists("perf.data")


def test_a_command_can_read_the_terminal():
    terminal = Terminal("--", "sh", "-c", "echo ask; read answer; exit $answer")
    terminal.read_until(b"ask")
    os.write(terminal.master, b"5\n")
    assert terminal.finish() == 5


@pytest.mark.parametrize("flags, rate", [([], 997), (["-F", 200], 200), (["-F", 4000], 4000)])
def test_the_number_of_samples_follows_the_frequency(flags, rate):
    if IN_GUEST:
        pytest.skip("an emulated CPU misses timer ticks")
    samples = record_busy(*flags, milliseconds=400)
    assert len(samples) == pytest.approx(0.4 * rate, rel=0.4)
    assert f"sample_freq }}: {rate}," in perf.perf("evlist", "-vi", "perf.data").stdout


def test_a_frequency_of_zero_records_maps_and_no_samples():
    assert record_busy("-F", 0, milliseconds=50) == []
    assert any(record.text.endswith("/busy") for record in perf.records("perf.data"))


@pytest.mark.parametrize("flags, program, stack", [
    (["-g"], "busy", ["busy_alpha", "caller", "main"]),
    (["--call-graph", "fp"], "busy", ["busy_alpha", "caller", "main"]),
    (["--call-graph", "none"], "busy", ["busy_alpha"]),
    (["--call-graph", "dwarf"], "busy-nofp", ["busy_alpha", "caller", "main"]),
    (["--call-graph", "dwarf,1024"], "busy-nofp", ["busy_alpha", "caller", "main"]),
], ids=str)
def test_the_call_graph_is_the_kind_asked_for(flags, program, stack):
    samples = [sample for sample in record_busy(*flags, program=program, milliseconds=100)
               if sample.symbol == "busy_alpha"]
    assert {tuple(sample.symbols[:3]) for sample in samples} == {tuple(stack)}


def test_data_mappings_are_recorded_only_with_d():
    def permissions(*flags):
        record_busy(*flags, milliseconds=0)
        return {record.text.split()[-2] for record in perf.records("perf.data")
                if record.text.endswith("/busy")}

    assert permissions() == {"r-xp"}
    assert permissions("-d") == {"r-xp", "r--p", "rw-p"}


@pytest.mark.pidns
def test_any_number_of_workers_gives_the_same_seed():
    read_line(spawn(workload("crowd"), 50, 200, 50))

    def seed(*flags):
        tracer = spawn(SYNTHTRACE, "-a", "-d", "--duration", 0, "--format", "json",
                       "--seed", "proc", *flags, stderr=subprocess.DEVNULL)
        events = map(json.loads, tracer.communicate()[0].splitlines())
        return [event for event in events if 1 < event["pid"] < tracer.pid]

    one = seed("-j", 1)
    assert sum(event["type"] == "comm" for event in one) == 101
    assert seed("-j", 2) == seed("--num-thread-synthesize", 7) == seed() == one


def test_the_ready_descriptor_gets_one_byte_and_is_closed():
    ready, told = os.pipe()
    tracer = spawn(SYNTHTRACE, "-o", "perf.data", "--ready-fd", told, "--", "cat", pass_fds=[told])
    os.close(told)
    assert read_byte(ready, "the byte") and not read_byte(ready, "the end")
    os.close(ready)
    assert tracer.poll() is None


def test_the_stats_count_what_perf_finds_in_the_file():
    recording = Recording("--", "sh", "-c", 'read _; "$0" 100; "$0" start join', workload("busy"))
    tell(recording.process)
    records = perf.records(recording.wait())
    assert recording.stats["samples"] == len(perf.samples(recording.path))
    assert recording.stats["exits"] == sum(record.kind == "EXIT" for record in records) >= 4
    assert recording.stats["comms"] == sum(record.kind == "COMM" for record in records)
    assert recording.stats["bytes"] == recording.path.stat().st_size
