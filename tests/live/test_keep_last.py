"""--keep-last: nothing is written until asked for, and then a whole file of the recent past."""
import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from support import perf, report
from support.harness import Recording, read_line, spawn, synthtrace, tell, wait_until, workload
from tools.bench.sides import cpu_seconds

pytestmark = pytest.mark.privileged


def files():
    return sorted(Path().glob("perf.data.[0-9]*"))


def save(recording):
    """The file that SIGUSR2 brings."""
    before = files()
    recording.process.send_signal(signal.SIGUSR2)
    wait_until(lambda: set(files()) - set(before), "the file")
    return files()[-1]


def endless():
    target = spawn(workload("busy"), "say", 600000)
    read_line(target)
    return target


def let_pass(seconds):
    """The past has to be made: this is no wait for something to happen."""
    time.sleep(seconds)


def sample_times(path):
    return [float(word.rstrip(":")) for word in perf.script(path, "-G", "-F", "time").split()]


def events(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_signal_saves_the_recent_past_and_recording_goes_on():
    Path("perf.data").write_text("an earlier recording")
    with Recording("-p", endless().pid, "--keep-last", 1) as recording:
        let_pass(2)
        assert [path.name for path in Path().glob("*perf.data*")] == ["perf.data"]
        asked = time.monotonic()
        first = save(recording)
        saved = time.monotonic()
        assert perf.top_symbol(perf.samples(first)) == "busy_alpha"
    assert len(files()) == 2 and Path("perf.data").read_text() == "an earlier recording"
    assert f"s in {first.absolute()}" in recording.stderr
    times, later = map(sample_times, files())
    assert asked - 1.5 < times[0] < saved - 0.5 and times[-1] - times[0] <= 1.5
    assert len(times) == len(set(times)) and later[-1] > times[-1]
    assert str(workload("busy")) in perf.perf("buildid-list", "-i", first).stdout


def weights(*paths):
    return report.folded(paths[0], *(word for path in paths[1:] for word in ("-i", path)))


def test_files_that_overlap_count_each_sample_once():
    target = endless()
    with Recording("-p", target.pid, "--keep-last", 600, output="other.data"):
        with Recording("-p", target.pid, "--keep-last", 600) as recording:
            let_pass(0.3)
            first = save(recording)
            let_pass(0.3)
    last, other = files()[-1], next(Path().glob("other.data.*"))
    assert weights(first) and weights(first, last) == weights(last, first) == weights(last)
    assert report.profile("perf.data.*")["duration_ns"] == report.profile(last)["duration_ns"]
    assert weights(last, other) == weights(last) + weights(other)


def test_files_that_overlap_count_each_loss_once():
    pid = endless().pid
    with Recording("-p", pid, "--keep-last", 600, "--buffer", "64K") as recording:
        recording.process.send_signal(signal.SIGSTOP)
        stopped = cpu_seconds(pid)
        wait_until(lambda: cpu_seconds(pid) > stopped + 0.5)
        recording.process.send_signal(signal.SIGCONT)
        first = wait_until(lambda: report.profile(path := save(recording))["lost_samples"] and path)
    lost = report.profile(files()[-1])["lost_samples"]
    assert first != files()[-1] and report.profile("perf.data.*")["lost_samples"] == lost


def test_what_has_exited_or_was_unloaded_keeps_its_names():
    program = shutil.copy(workload("busy-beta"), "gone")
    library = Path(shutil.copy(workload("libbusy.so"), "libgone.so")).absolute()
    shell = spawn("sh", "-c", f"echo; read _; ./{program} 100 {library} >/dev/null; echo; read _")
    read_line(shell)
    with Recording("-p", shell.pid, "--keep-last", 600) as recording:
        tell(shell)
        read_line(shell)
        path = save(recording)
    os.remove(program)
    os.remove(library)
    assert {"busy_beta", "library_alpha"} <= report.leaves(path).keys()
    assert {"busy_beta", "library_alpha"} <= {sample.symbol for sample in perf.samples(path)}


def test_a_file_has_the_state_of_its_start_once_and_every_change_since():
    shell = spawn("sh", "-c", 'echo; while :; do "$0" 20; done', workload("busy"))
    read_line(shell)
    with Recording("-p", shell.pid, "--keep-last", 0.6):
        let_pass(1.5)
    path, = files()
    records = perf.records(path)
    forks = [record.text for record in records if record.kind == "FORK"]
    assert len(forks) == len(set(forks)) > 1
    timed = [bool(record.time) for record in records if record.kind in ("FORK", "COMM", "MMAP2")]
    assert timed == sorted(timed)
    leaves = report.leaves(path)
    assert leaves["busy_alpha"] and "unmapped" not in leaves


def test_past_the_limit_on_memory_less_time_is_kept():
    with Recording("-p", endless().pid, "--keep-last", 600, "--keep-size", "1M", "--call-graph",
                   "dwarf,16384") as recording:
        wait_until(lambda: "fit in memory" in recording.stderr)
    path, = files()
    assert path.stat().st_size < 16 << 20
    assert 0 < len(sample_times(path)) < recording.stats["samples"]


def test_signals_in_a_row_bring_a_file_a_second_and_only_the_newest_stay():
    with Recording("-p", endless().pid, "--keep-last", 5, "--switch-max-files", 2) as recording:
        began = time.monotonic()
        wait_until(lambda: recording.process.send_signal(signal.SIGUSR2) or
                   recording.stderr.count("saved") >= 2)
    assert time.monotonic() - began > 1 and len(files()) == 2


def test_a_file_that_cannot_be_written_does_not_end_the_run():
    os.mkdir("out")
    recording = Recording("-p", endless().pid, "--keep-last", 5, output="out/perf.data")
    os.rmdir("out")
    recording.process.send_signal(signal.SIGUSR2)
    wait_until(lambda: "No such file or directory; recording goes on" in recording.stderr)
    recording.stop(status=1)


def test_the_end_of_a_command_saves_it_in_any_format():
    said = synthtrace("--keep-last", 60, "--format", "json", "-o", "perf.data", "--",
                      workload("busy"), 100).stderr
    path, = files()
    samples = sum(event["type"] == "sample" for event in events(path))
    assert samples and f"recorded {samples} samples" in said and path.name in said


NAPS = """
import sys, time
def harmless(seconds): time.sleep(seconds)
def culprit(seconds): time.sleep(seconds)
print(flush=True)
for line in sys.stdin:
    name, seconds = line.split()
    globals()[name](float(seconds))
    print(flush=True)
"""


@pytest.fixture
def napper():
    process = spawn("/usr/bin/python3", "-c", NAPS)
    read_line(process)
    return process


def nap(process, function, seconds):
    print(function, seconds, file=process.stdin, flush=True)
    read_line(process)


def nanoseconds_in(path, function):
    stacks = report.folded(path, "-e", "offcpu-time")
    return sum(weight for stack, weight in stacks.items() if function in str(stack))


@pytest.mark.host_only
def test_only_a_long_wait_in_a_matching_stack_saves_the_past_and_only_once_in_that_time(napper):
    with Recording("-p", napper.pid, "--keep-last", 600, "--dump-on-wait", 100, "--focus",
                   "^culpr.t$") as recording:
        nap(napper, "harmless", 0.5)
        nap(napper, "harmless", 0.3)
        assert not files()
        nap(napper, "culprit", 0.15)
        first, = wait_until(files)
        nap(napper, "culprit", 0.15)
        nap(napper, "harmless", 0.3)
        assert files() == [first], recording.stderr
    assert nanoseconds_in(first, "harmless") > 0.7e9
    assert 0.14e9 < nanoseconds_in(first, "culprit") < nanoseconds_in(files()[1], "culprit")


def test_shorter_waits_save_nothing_until_the_end():
    synthtrace("--keep-last", 600, "--dump-on-wait", "5m", "-o", "perf.data", "--", "sh", "-c",
               "sleep 0.2; sleep 0.3")
    assert len(files()) == 1


def test_a_wait_that_never_ends_saves_the_past_too():
    with Recording("--keep-last", 1, "--dump-on-wait", 100, "--focus", "pthread_mutex_lock", "--",
                   workload("waits"), "deadlock"):
        first, *_ = wait_until(files)
    assert nanoseconds_in(first, "pthread_mutex_lock") > 0.4e9


@pytest.mark.parametrize("arguments, message", [
    (["--keep-last", 5, "-o", "-"], "--keep-last needs a file"),
    (["--keep-last", 5, "--switch-output", "1m"], "cannot be combined"),
    (["--keep-last", 0], "seconds from 0.5"), (["--keep-size", "8M"], "needs --keep-last"),
    (["--dump-on-wait", 5], "needs --keep-last"), (["--focus", "x"], "needs --dump-on-wait"),
    (["--keep-last", 5, "--dump-on-wait", 0], "expected milliseconds")])
def test_what_cannot_be_kept_is_refused(arguments, message):
    result = synthtrace(*arguments, "--", "touch", "ran", status=None)
    assert result.returncode and message in result.stderr and not list(Path().glob("ran"))
