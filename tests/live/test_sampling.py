"""Which events are sampled, where and when, and what is said of the samples that are missing."""
import json
import os
import re
import time
from collections import Counter
from pathlib import Path

import pytest

from support import perf
from support.harness import (IN_GUEST, SYNTHTRACE, Recording, need_program, run, synthtrace,
                             workload)

pytestmark = pytest.mark.privileged
KERNEL = 1 << 63


def burn_and_fault():
    return ["--", "sh", "-c", '"$0" 100; "$1" 20000', workload("busy"), workload("touch_pages")]


def json_samples(*arguments):
    lines = synthtrace("--format", "json", *arguments).stdout.splitlines()
    return [event for event in map(json.loads, lines) if event["type"] == "sample"]


def symbols_by_event(path):
    text = perf.script(path, "-G", "-F", "event,ip,sym")
    return Counter(re.findall(r"^ *(\S+): +[0-9a-f]+ (\S+)$", text, re.M))


def attrs():
    return perf.perf("evlist", "-vi", "perf.data").stdout


@pytest.mark.parametrize("mode, flags", [
    ("w", ["-e", "cpu-clock", "-e", "page-faults"]),
    ("a", ["-e", "faults,cpu-clock,page-faults", "--call-graph", "dwarf,64", "--all-cgroups"]),
], ids=["file", "pipe"])
def test_perf_and_report_tell_several_events_apart(mode, flags):
    with open("out", mode) as file:
        synthtrace("-o", "-", *flags, *burn_and_fault(), stdout=file)
    found = symbols_by_event("out")
    assert {event for event, _ in found} == {"cpu-clock", "page-faults"}
    assert found["cpu-clock", "busy_alpha"] > 10 + found["page-faults", "busy_alpha"]
    assert found["page-faults", "touch_pages"]
    report = synthtrace("report", "-i", "out", "-e", "page-faults").stdout
    faults = perf.script("out", "-G", "-F", "event").count("page-faults")
    assert "touch_pages" in report and report.startswith(f"{faults} samples of page-faults")


def test_text_and_json_name_each_samples_event():
    arguments = ["-e", "cpu-clock,page-faults:u", *burn_and_fault()]
    wanted = {("cpu-clock", "busy"), ("page-faults:u", "touch_pages")}
    assert wanted <= {(sample["event"], sample["comm"]) for sample in json_samples(*arguments)}
    text = synthtrace("--format", "text", *arguments).stdout
    assert wanted <= set(re.findall(r" sample +(\S+) +[0-9a-f]+ +(\S+)", text))


@pytest.mark.parametrize("count", [1, 10])
def test_c_takes_one_sample_in_so_many_events(count):
    synthtrace("-o", "perf.data", "-e", "page-faults", "-c", count, "--",
               workload("touch_pages"), 3000)
    # Other processes step the same counter, so only a period of 1 is exact.
    assert symbols_by_event("perf.data")["page-faults", "touch_pages"] == \
        pytest.approx(3000 / count, rel=0.3 * (count > 1))
    assert set(perf.script("perf.data", "-F", "period").split()) == {str(count)}
    assert f"sample_period={count}" in perf.perf("evlist", "-F", "-i", "perf.data").stdout


def test_c_counts_nanoseconds_for_a_clock():
    samples = json_samples("-c", 5000000, "--", workload("busy"), 200)
    assert {sample["period"] for sample in samples} == {5000000}
    assert IN_GUEST or len(samples) == pytest.approx(40, rel=0.6)


@pytest.mark.parametrize("modifier, sides",
                         [(":u", {False}), (":k", {True}), (":uk", {False, True})])
def test_a_modifier_keeps_one_side_of_the_kernels_border(modifier, sides):
    recording = Recording("-e", "cpu-clock" + modifier, *burn_and_fault())
    samples = perf.samples(recording.wait())
    assert {sample.frames[0].address >= KERNEL for sample in samples} == sides
    assert ("exclude_kernel: 1" in attrs(), "exclude_user: 1" in attrs()) == \
        (True not in sides, False not in sides)
    assert recording.stats["skipped_samples"] < 20


@pytest.mark.pidns
def test_C_samples_all_that_runs_on_those_cpus_and_no_others():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    with Recording("-C", f"{cpus[1]}-{cpus[1]}") as recording:
        run("taskset", "-c", cpus[0], workload("busy"), 50)
        run("taskset", "-c", cpus[1], workload("busy-beta"), 50)
    seen = {sample.symbol for sample in perf.samples(recording.path)}
    assert "busy_beta" in seen and "busy_alpha" not in seen


def test_D_delays_the_samples_and_not_the_maps():
    synthtrace("-o", "perf.data", "-D", 60000000, "--", workload("busy"), 50)
    assert perf.samples("perf.data") == []
    began = time.monotonic_ns()
    synthtrace("-o", "perf.data", "-D", 300, "--", workload("busy"), 450)
    samples = perf.samples("perf.data")
    assert samples[0].time > began + 300e6 and perf.top_symbol(samples) == "busy_alpha"


@pytest.mark.parametrize("flags, status, cause", [
    (["-e", "cpu-clock,"], 2, "for -e"),
    (["-e", "cpu-clock,nonsense"], 2, "nonsense"),
    (["-e", "cycles:pp"], 2, ":u or :k"),
    (["-e", ",".join(name + side for side in ("", ":u", ":k") for name in (
        "cs", "faults", "migrations", "cycles", "branches", "cpu-clock"))], 2, "at most 16"),
    (["-c", 0], 2, "for -c"),
    (["-c", 100], 2, "nanoseconds for cpu-clock"),
    (["-c", 100000, "-F", 99], 2, "cannot be combined"),
    (["-C", "1-0"], 2, "for -C"),
    (["-C", "0,"], 2, "for -C"),
    (["-C", 60000, "-t", os.getpid()], 1, "CPU 60000"),
    (["-D", -1], 2, "milliseconds"),
    (["-D", 2000, "--duration", 2], 2, "no time to sample"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_sampling_option_is_refused_with_the_cause(flags, status, cause):
    assert cause in synthtrace("-o", "perf.data", *flags, "--", "true", status=status).stderr


def test_samples_inside_bpf_map_calls_are_counted_as_lost():
    recording = Recording("--", workload("map_calls"), 400)
    taken, stats = len(perf.samples(recording.wait())), recording.stats
    assert stats["lost_samples"] == stats["skipped_samples"] > taken / 10
    assert IN_GUEST or taken + stats["lost_samples"] == pytest.approx(400, rel=0.25)
    assert "BPF map calls" in recording.stderr and "--buffer" not in recording.stderr
    assert "LOST_SAMPLES" in perf.perf("report", "--stats", "-i", recording.path).stdout


def test_the_map_calls_of_an_untraced_process_are_no_loss():
    with Recording("--", "cat") as recording:
        run(workload("map_calls"), 200)
    assert recording.stats["lost_samples"] < 5


def test_a_hardware_event_leaves_guests_their_counters():
    run(need_program("strace"), "-o", "calls", "-v", "-e", "perf_event_open", SYNTHTRACE,
        "-o", "perf.data", "-e", "cycles", "--", "true", status=None)
    assert "exclude_guest=1" in re.search(".*CPU_CYCLES.*", Path("calls").read_text())[0]


def test_the_attr_tells_where_chains_are_cut():
    synthtrace("-o", "perf.data", "--", "true")
    most = min(int(Path("/proc/sys/kernel/perf_event_max_stack").read_text()), 1024)
    assert re.search(rf"sample_max_stack: {most}\b", attrs())


def test_the_rate_max_is_the_kernels_limit():
    def limit():
        return int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())

    before = limit()
    synthtrace("-F", "max", "--duration", 0, "-p", os.getpid(), "-o", "perf.data")
    rate, = re.findall(r"sample_freq }: (\d+)", perf.perf("evlist", "-v", "-i", "perf.data").stdout)
    assert min(limit(), 100000) <= int(rate) <= before


def test_the_summary_says_where_the_recording_went_and_how_to_read_it():
    command = "--", workload("busy"), 50
    assert "next, try: synthtrace report " in synthtrace("-o", "perf.data", *command).stderr
    assert ", to standard output" in synthtrace(*command).stderr
