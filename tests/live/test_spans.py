"""A recording covers the time from its start to its end, also where nothing was sampled."""
import signal
import time
from pathlib import Path

import pytest

from support.harness import Recording, read_line, spawn, synthtrace, tell, wait_until, workload
from support.report import profile

pytestmark = pytest.mark.privileged

IDLE = 0.3


def idle_service():
    """It runs for a moment each time that it reads a line."""
    service = spawn(workload("jit_steps"), "anon", *"wait run 0 burst wait".split())
    read_line(service)
    read_line(service)
    return service


def seconds(path, *arguments):
    return profile(path, *arguments)["duration_ns"] / 1e9


@pytest.mark.parametrize("form", ["file", "pipe", "last"])
def test_idle_time_at_both_ends_counts(form):
    service = idle_service()
    options = ["--keep-last", "10m"] * (form == "last")
    launched = time.monotonic()
    with open("pipe", "wb") as pipe:
        with Recording("-p", service.pid, *options,
                       output="-" if form == "pipe" else "perf.data") as recording:
            ready = time.monotonic()
            reader = form == "pipe" and spawn("cat", stdin=recording.process.stdout, stdout=pipe)
            time.sleep(IDLE)
            tell(service)
            read_line(service)
            time.sleep(IDLE)
            stopped = time.monotonic()
        ended = time.monotonic()
        if reader:
            reader.wait()
    path = "pipe" if form == "pipe" else next(Path().glob("perf.data*"))
    whole = seconds(path)
    assert stopped - ready <= whole <= ended - launched
    for edge in f",{IDLE}s", f"-{IDLE}s,":
        assert seconds(path, f"--time={edge}") == pytest.approx(IDLE, abs=1e-6)
        assert '"burst"' not in synthtrace("report", "-i", path, "--format", "json",
                                           f"--time={edge}").stdout
    assert '"burst"' in synthtrace("report", "-i", path, "--format", "json").stdout


def test_rotated_files_cover_the_run_without_a_gap_though_they_have_no_samples():
    service = idle_service()
    Path("run").mkdir()
    launched = time.monotonic()
    with Recording("-p", service.pid, "--switch-output", "1h", output="run/perf.data") as recording:
        ready = time.monotonic()
        recording.process.send_signal(signal.SIGUSR2)
        wait_until(lambda: list(Path("run").glob("perf.data.*")))
        stopped = time.monotonic()
    ended = time.monotonic()
    parts = [seconds(path) for path in Path("run").iterdir()]
    assert len(parts) == 2 and all(parts)
    assert stopped - ready <= sum(parts) <= ended - launched
    assert seconds("run", "--time=0s,") == pytest.approx(sum(parts), abs=1e-3)
