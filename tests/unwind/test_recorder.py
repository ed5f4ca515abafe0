"""The recorder's own unwinding, on programs without frame pointers whose calls are known."""
import json
import os
import platform
import re
import shutil
import signal
from collections import Counter
from pathlib import Path

import pytest

from support import perf
from support.harness import (BUILD, SLOWDOWN, Recording, run, spawn, synthtrace, wait_until,
                             workload)
from support.report import folded, profile

pytestmark = pytest.mark.privileged

BURN = 100 + 100 * SLOWDOWN  # milliseconds
START = r"_start;(.*;)?main;"
CHAINS = {
    "deep": START + r"deep;(descend;){600}",
    "huge": START + "huge;",
    "altstack": START + r"altstack;.+;handler;",
    "thread": r"[^;]+;[^;]+;in_thread;(descend;){3}",
    "callback": START + r"callback;.+;compare;",
    "fiber": "fiber_entry;",
    "jit": START + r"jit;(call_through;)?[^;]+;",
}


def stacks(build="dynamic"):
    if not (BUILD / "workloads" / f"stacks-{build}").exists():
        pytest.skip(f"the {build} build is not made for this machine")
    return workload(f"stacks-{build}")


def record(*arguments):
    """An emulated recorder cannot keep up with the default rate."""
    synthtrace("-o", "perf.data", "--stats", "stats.json", "--finish-timeout", 60,
               *(["-F", 199] if SLOWDOWN > 1 else []), *arguments)
    return json.loads(Path("stats.json").read_text())["chains"]


def callers():
    """Samples by what called innermost(), without the thread's name."""
    found = Counter()
    for stack, count in folded("perf.data").items():
        if "innermost" in stack:
            found["".join(f"{name};" for name in stack[1:stack.index("innermost")])] += count
    assert sum(found.values()) > 20
    return found


def assert_true_or_marked(expected, least):
    found = callers()
    whole = {stack: count for stack, count in found.items() if not stack.startswith("[truncated]")}
    assert [stack for stack in whole if not re.fullmatch(expected, stack)] == []
    assert sum(whole.values()) >= least * sum(found.values()), found


@pytest.mark.parametrize("build", ["dynamic", "static", "musl"])
@pytest.mark.parametrize("shape", CHAINS)
def test_chains_reach_the_root_by_default(shape, build):
    record("--", stacks(build), shape, BURN)
    assert_true_or_marked(CHAINS[shape], 0.9 if shape in ("deep", "huge") else 0.99)


def test_a_generated_stub_without_a_frame_does_not_hide_its_caller():
    lines = synthtrace("--format", "json", "--", stacks(), "stub", 0).stdout.splitlines()
    chains = [([int(address, 16) % 4096 for address in event["user_stack"]], "truncated" in event)
              for event in map(json.loads, lines) if event.get("user_stack")]
    # The stub's loop, and where it returns to.
    loop, back = ((24, 28), 12) if platform.machine() == "aarch64" else ((16, 18), 9)
    in_stub = [(chain, cut) for chain, cut in chains if chain[0] in loop]
    right = [cut if back == 12 else chain[1:2] == [back] and not cut for chain, cut in in_stub]
    assert len(right) > 5 and right.count(False) <= 1, in_stub


def test_every_cpus_samples_arrive_whole_and_in_order_of_time():
    """Eight CPUs share a ring, so with GUEST_CPUS=20 there are three to merge."""
    cpus = os.sched_getaffinity(0)
    chains = record("-F", 997 // SLOWDOWN, "--format", "json", "--", "sh", "-c",
                    f'for cpu; do taskset -c $cpu "$0" callback {BURN} & done; wait', stacks(),
                    *cpus)
    assert chains["whole"] + 5 >= 0.95 * sum(chains.values()), chains
    lines = Path("perf.data").read_text().splitlines()
    samples = [event for event in map(json.loads, lines) if event["type"] == "sample"]
    assert {sample["cpu"] for sample in samples} == cpus
    assert samples == sorted(samples, key=lambda sample: sample["time"])


def test_stock_perf_shows_the_chain_and_no_stack_bytes_are_stored():
    record("--", stacks(), "callback", BURN)
    sampled = [sample for sample in perf.samples("perf.data")
               if sample.frames[0].symbol == "innermost"]
    assert sampled and all(sample.frames[1].symbol == "compare" and
                           sample.frames[-1].symbol == "_start" for sample in sampled)
    attr = perf.perf("evlist", "-v", "-i", "perf.data").stdout
    assert "CALLCHAIN" in attr and not re.search("STACK_USER|REGS_USER", attr)


def test_two_libraries_at_one_address_are_unwound_by_their_own_rules():
    libraries = [workload("libframe-small.so"), workload("libframe-large.so")]
    record("--", stacks(), "reload", 40 * SLOWDOWN, *libraries * 2)
    starts = {re.search(r"\[(0x\w+)", record.text)[1] for record in perf.records("perf.data")
              if record.kind == "MMAP2" and "libframe" in record.text}
    assert len(starts) == 1
    assert_true_or_marked(START + "reload;enter;(small|large)_frame;", 0.99)
    assert len(callers()) == 2


@pytest.mark.parametrize("flags", [[], ["-N"]], ids=["cached", "uncached"])
def test_a_program_that_was_deleted_after_it_started(flags):
    program = shutil.copy(stacks(), Path("app").absolute())
    target = spawn(program, "callback", 100000)
    os.unlink(program)
    record("-p", target.pid, "--duration", 0.3 * SLOWDOWN, *flags)
    chains = profile("perf.data")["events"][0]["chains"]
    assert chains["whole"] > 5 and sum(chains.values()) - chains["whole"] <= 1


@pytest.mark.host_only
def test_short_programs_that_were_never_seen_before():
    for number in range(40):
        # Each gets a build ID of its own, so no table is shared.
        content = stacks().read_bytes()
        at = content.index(b"GNU\0", content.index(b"\x14\0\0\0\x03\0\0\0")) + 4
        Path(f"app{number}").write_bytes(content[:at] + bytes([number]) + content[at + 1:])
        Path(f"app{number}").chmod(0o755)
    record("--", "sh", "-c", "for app in app*; do ./$app callback 5; done")
    assert_true_or_marked(CHAINS["callback"], 0.99)


@pytest.mark.pidns
def test_a_program_in_a_root_of_its_own_under_all():
    Path("root").mkdir()
    shutil.copy(stacks("static"), "root/app")
    with Recording("-a") as recording:
        recording.catch_up_in_guest()
        run("unshare", "-m", "chroot", "root", "/app", "thread", BURN)
    assert_true_or_marked(CHAINS["thread"], 0.99)


@pytest.mark.parametrize("flags, shape, reason, kept", [
    (["--max-stack", 50], "deep", "depth_limit", r"(descend;){46,49}"),
    (["--call-graph", "auto,16K"], "deep", "copy_too_short", r"(descend;){5,60}"),
    ([], "opaque", "no_unwind_info", r"[^;]+;"),
    ([], "careless", "no_unwind_info", r"[^;]+;"),
    (["--buffer", "32K"], "deep", "recorder_behind", r"(descend;){0,40}"),
])
def test_a_walk_that_stops_early_is_marked_and_counted(flags, shape, reason, kept):
    chains = record(*flags, "--", stacks(), shape, BURN)
    assert [stack for stack in callers() if not re.fullmatch(r"\[truncated\];" + kept, stack)] == []
    assert chains[reason] >= 0.9 * sum(callers().values())
    assert profile("perf.data")["events"][0]["chains"] == chains


def test_the_summary_gives_the_share_of_whole_chains_and_the_cure():
    said = synthtrace("-o", "perf.data", "--max-stack", 50, "--", stacks(), "deep", BURN).stderr
    assert re.search(r"[\d.]+% of user call chains are whole.*--max-stack", said)


def test_json_lines_have_the_chain_and_the_reason():
    lines = synthtrace("--format", "json", "--max-stack", 50, "--", stacks(), "deep", BURN).stdout
    cut = [event for event in map(json.loads, lines.splitlines()) if "truncated" in event]
    assert Counter((event["truncated"], len(event["user_stack"]))
                   for event in cut).most_common(1)[0][0] == ("depth_limit", 50)


@pytest.mark.host_only
def test_a_blocked_recorder_shortens_chains_and_loses_no_change():
    target = spawn(stacks(), "deep", 100000)
    recording = Recording("-p", target.pid, "--buffer", "1M", output="-")

    def seconds_used():
        fields = Path(f"/proc/{target.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return int(fields[11]) / os.sysconf("SC_CLK_TCK")

    wait_until(lambda: seconds_used() > 1.5)
    recording.process.send_signal(signal.SIGINT)
    Path("perf.data").write_bytes(recording.process.stdout.read())
    recording.wait()
    assert recording.stats["chains"]["recorder_behind"] > 100
    assert recording.stats["lost_changes"] == 0
    assert_true_or_marked(CHAINS["deep"], 0)
