"""--switch-output and --switch-max-files: each file stands alone, and no event is between two."""
import os
import re
import signal
import stat
from collections import Counter
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from support import perf, report
from support.harness import (ROOT, Recording, read_line, run, spawn, synthtrace, tell, wait_until,
                             workload)
from support.preload import preloading

pytestmark = pytest.mark.privileged


def files():
    return sorted(Path().glob("perf.data.[0-9]*"))


def wait_for_switches(count):
    seen = set(files())
    wanted = len(seen) + count
    wait_until(lambda: seen.update(files()) or len(seen) >= wanted, "the output to switch")
    return seen


@pytest.mark.parametrize("limit", ["300ms", "24K"])
def test_every_file_resolves_by_itself(limit):
    target = spawn(workload("busy"), "start", 600000)
    tids = {target.pid, *map(int, read_line(target).split()[1:])}
    with Recording("-p", target.pid, "--switch-output", limit):
        wait_for_switches(3)
    assert not Path("perf.data").exists()
    kernel = perf.kernel_map_name()
    for path in files():
        assert re.fullmatch(r"perf\.data\.\d{16}", path.name)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        seed = [record for record in perf.records(path) if not record.time]
        assert {record.tid for record in seed if record.kind == "COMM"} == tids
        assert any(record.text.endswith(kernel) for record in seed)
    for path in files()[1:-1]:
        assert perf.top_symbol(perf.samples(path)) == "busy_alpha"
        assert str(workload("busy")) in perf.perf("buildid-list", "-i", path).stdout


def test_a_file_opens_with_the_state_of_its_moment():
    shell = spawn("sh", "-c", 'echo; read _; "$0" 1; exec "$1" "$2" wait 100', workload("busy"),
                  workload("busy-beta"), workload("libbusy.so"))
    read_line(shell)
    recording = Recording("-p", shell.pid, "--switch-output", "300ms")
    tell(shell)
    read_line(shell)
    wait_for_switches(3)
    tell(shell)
    recording.wait()
    seed = [record for record in perf.records(files()[-1]) if not record.time and record.pid > 0]
    assert [record.text for record in seed if record.kind == "COMM"] == \
        [f": busy-beta:{shell.pid}/{shell.pid}"]
    maps = [Path(record.text.split()[-1]).name for record in seed if record.kind == "MMAP2"]
    assert maps[0] == "busy-beta" and not {"libbusy.so", "busy", "dash"} & set(maps)


def test_no_event_is_lost_or_doubled_between_files():
    count = 150
    recording = Recording("--switch-output", "40K", "--", "sh", "-c",
                          f'read _; for i in $(seq {count}); do "$0" say 4; done', workload("busy"))
    tell(recording.process)
    pids = [int(read_line(recording.process).split()[1]) for _ in range(count)]
    recording.wait()
    assert len(files()) > 2

    steps, samples = Counter(), []
    for path in files():
        samples += perf.samples(path)
        for record in perf.records(path):
            if record.time and record.kind in ("FORK", "EXIT"):
                steps[record.kind, int(re.search(r"\d+", record.text)[0])] += 1
            elif record.time and record.kind == "COMM":
                steps[record.kind, record.pid] += 1
    assert {steps[kind, pid] for kind in ("FORK", "COMM", "EXIT") for pid in pids} == {1}
    assert len({(sample.tid, sample.time) for sample in samples}) == len(samples)
    assert len(samples) == recording.stats["samples"]
    assert not [sample for sample in samples if sample.frames[0].file == "[unknown]"]


def test_only_the_newest_files_of_this_run_are_kept():
    foreign = Path("perf.data.2001010100000000")
    foreign.write_text("from another run")
    target = spawn(workload("busy"), "say", 600000)
    read_line(target)
    with Recording("-p", target.pid, "--switch-output", "200ms", "--switch-max-files",
                   2) as recording:
        assert "earlier runs left 1 file" in recording.stderr
        seen = wait_for_switches(4)
    assert files() == [foreign, *sorted(seen | set(files()))[-2:]]


def test_the_example_service_keeps_a_days_files_of_its_earlier_runs():
    unit = (ROOT / "tools/packaging/synthtrace.service").read_text()
    command, = re.findall(r"^ExecStartPre=(.*)", unit, re.M)
    names = [f"perf.data.20010101000000{number:02}" for number in range(30)]
    for age, name in enumerate(["perf.data.1", "perf.data.old", *names]):
        Path(name).touch()
        os.utime(name, (age, age))
    run("sh", "-c", command.replace("$$", "$"), env={**os.environ, "STATE_DIRECTORY": "."})
    assert sorted(map(str, Path().glob("perf*"))) == ["perf.data.1", *names[6:], "perf.data.old"]


@pytest.mark.parametrize("when", ["1h", "signal"])
def test_sigusr2_starts_a_new_file_after_all_that_came_before_it(when):
    shell = spawn("sh", "-c", 'echo; read _; "$0" 100; echo; read _; "$1" 100', workload("busy"),
                  workload("busy-beta"))
    read_line(shell)
    recording = Recording("-p", shell.pid, "--switch-output", when)
    tell(shell)
    read_line(shell)
    recording.process.send_signal(signal.SIGUSR2)
    wait_until(files)
    tell(shell)
    recording.wait()
    assert [report.leaves(path).keys() & {"busy_alpha", "busy_beta"} for path in files()] == \
        [{"busy_alpha"}, {"busy_beta"}]


@pytest.mark.parametrize("command", [["-o", "perf.data"], ["top", "--stdio"]])
def test_sigusr2_does_no_harm_to_a_run_with_no_files_to_switch(command):
    synthtrace(*command, "--", "sh", "-c", 'kill -USR2 $PPID; "$0" 50', workload("busy"))
    assert not files()


def test_a_size_below_the_seeds_does_not_switch_an_idle_recording_for_ever():
    crowd = spawn(workload("crowd"), 100, 1000, 0)
    read_line(crowd)
    synthtrace("-o", "perf.data", "-p", crowd.pid, "--switch-output", "4K", "--duration", 1)
    assert 1 <= len(files()) <= 2


def test_a_pipe_cannot_be_switched():
    result = synthtrace("-o", "-", "--switch-output", "1s", "--", "touch", "ran", status=None)
    assert result.returncode and "--switch-output" in result.stderr and not result.stdout
    assert not Path("ran").exists()


def test_a_folder_can_be_read_while_it_is_written():
    target = spawn(workload("busy"), 600000)
    Path("day").mkdir()
    with Recording("-p", target.pid, "--switch-output", "300ms", output="day/perf.data"):
        wait_until(lambda: len(list(Path("day").glob("perf.data.*"))) > 1, "the output to switch")
        for _ in range(3):
            assert "busy_alpha" in synthtrace("report", "day", "--time", "0%-100%").stdout


LATER_BY_AN_HOUR = """
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int ret = syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += clock == CLOCK_REALTIME && !access("resumed", F_OK) ? 3600 : 0;
    return ret;
}"""


@pytest.mark.host_only
def test_a_new_file_begins_when_the_clock_jumps_as_after_a_suspend():
    target = spawn(workload("busy"), 600000)
    with Recording("-p", target.pid, "--switch-output", "1h", env=preloading(LATER_BY_AN_HOUR)):
        Path("resumed").touch()
        wait_until(files, "the output to switch")
        wait_until(lambda: "busy_alpha" in synthtrace("report", status=None).stdout, "a sample")
    later = f"{datetime.now(timezone.utc) + timedelta(minutes=30):%F %T}Z,"
    assert len(files()) == 2
    assert report.profile(".", "--time", later)["events"] == report.profile(files()[1])["events"]
