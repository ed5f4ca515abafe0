"""Short questions about a recording, answered by perf."""
import math
import os
import re
import shutil
from collections import Counter
from pathlib import Path

from support import perf
from support.harness import (BUILD, IN_GUEST, SLOWDOWN, ROOT, Recording, read_line, run, spawn,
                             tell, workload)
from support.pidns import MS_REC, checked, libc
from tools.bench.sides import children_of

MS_BIND = 0x1000

C_LIBRARY = re.compile(r"/(ld-linux[^/]*|libc\.so[^/]*)$")
# The functions in which workloads spend their time.
BURNS = re.compile(r"(busy|library)_(alpha|beta)|(first|second)_thread|between_execs"
                   r"|(moved|huge|seeded|live|new|old)_code")
# All else that a thread runs while it burns: the clock, the loops around the function, and the
# loader's lazy binding of the clock.
BESIDE_BURNS = re.compile(r".*(clock|vsyscall|vdso|strcmp|gettid).*|.*@plt|_init|\[unknown\].*"
                          r"|main|caller|enter|run|now|__x86\.get_pc_thunk\..*"
                          r"|_dl_(runtime_resolve.*|fixup|lookup_symbol_x|name_match_p)"
                          r"|do_lookup_x|check_match")


def in_user_space(samples, pid=None):
    return [sample for sample in samples
            if pid in (None, sample.pid) and not sample.frames[0].address >> 63]


def name_of(sample):
    """A stripped C library's samples are told apart from a workload's that have no name."""
    library = C_LIBRARY.search(sample.frames[0].file)
    return f"[unknown] in {library[1]}" if library and sample.symbol == "[unknown]" \
        else sample.symbol


def names(samples, pid=None):
    """How often each function was the sampled one, in user space."""
    return Counter(map(name_of, in_user_space(samples, pid)))


def assert_burned(samples, function):
    """For samples from a time when their thread only burned: any other name is wrong."""
    wrong = [sample for sample in in_user_space(samples)
             if sample.symbol != function and not BESIDE_BURNS.fullmatch(sample.symbol)]
    assert not wrong, f"named wrongly while {function} ran: {wrong[:3]}"


def assert_ran(samples, pid, function, never=()):
    """
    Judges every user-space sample of a process that burned once, in `function`. Before and after
    that, it starts and exits in many functions, each briefly. A burn that is named wrongly shows
    there as one name with many samples, or as another burn's name.
    """
    samples = in_user_space(samples, pid)
    found = names(samples)
    assert found[function], (found, Counter(sample.frames[0].file for sample in samples))
    for name, count in found.items():
        if name == function:
            continue
        assert name not in never and not BURNS.fullmatch(name), f"{name} never ran: {found}"
        if name.startswith("[unknown]"):
            # Emulation inflates the loader's run-once code far beyond its real share.
            most = math.inf if IN_GUEST and "ld-linux" in name else found[function]
        else:
            most = max(5, found[function] // 10) * SLOWDOWN
        assert count <= most, f"{name} has too many samples: {found}"
    if function == "[unknown]":
        return  # the start and the exit have this name too, so the burn cannot be told from them
    for tid in {sample.tid for sample in samples if sample.symbol == function}:
        own = [sample for sample in samples if sample.tid == tid]
        hits = [index for index, sample in enumerate(own) if sample.symbol == function]
        assert_burned(own[hits[0]:hits[-1]], function)


def assert_unknown(samples, pid, never):
    assert_ran(samples, pid, "[unknown]", never)


def start(*command, **options):
    """Spawns a workload that prints "pid PID" first. Returns the process and that pid."""
    process = spawn(*command, **options)
    return process, int(read_line(process).split()[1])


def finish(process):
    """Lets a workload that waits for a line go on, to its end."""
    tell(process)
    process.communicate()
    assert process.returncode == 0


def record_moved_text(how, when):
    """The tracer compares the text in the process's memory, so the process has to outlive it."""
    steps = [how, "say", "wait"] if when == "before" else ["say", "wait", how]
    program, pid = start(shutil.copy(workload("remap"), "./app"), *steps, "burn", "say", "wait")
    with Recording("-p", pid):
        tell(program)
        read_line(program)
    finish(program)
    os.unlink("app")
    return perf.samples("perf.data"), pid


def pid_of(*command):
    """Runs a workload that prints "pid PID" first."""
    return int(run(*command).stdout.split()[1])


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", workload(path)).stdout)[1]


def listed_builds(recording):
    """The build-id table, as {id: name}."""
    text = perf.perf("buildid-list", "-i", recording).stdout
    return dict(line.split(maxsplit=1) for line in text.splitlines())


def in_container(script, *arguments):
    """A command that runs a shell script in PID and mount namespaces of its own."""
    return ["unshare", "-pfm", "--mount-proc", "sh", "-ec", script, "sh", *arguments]


def child_of(process):
    """What `unshare -f` has started, by its pid in our namespace."""
    return int(children_of(process.pid)[0])


def private_tmp():
    """In a mount namespace: an empty /tmp, but for the folders that the test runs from."""
    assert os.getpid() == 1, "call this in the body of a pidns test: its fixtures run outside"
    kept = {path.parts[2]: os.open(Path(*path.parts[:3]), os.O_PATH)
            for path in (Path.cwd(), BUILD, ROOT) if path.parts[1] == "tmp"}
    checked(libc.mount(b"none", b"/tmp", b"tmpfs", 0, None), "mount /tmp")
    for name, fd in kept.items():
        Path("/tmp", name).mkdir()
        checked(libc.mount(b"/proc/self/fd/%d" % fd, os.fsencode(f"/tmp/{name}"), None,
                           MS_BIND | MS_REC, None), f"mount /tmp/{name}")
    os.chdir(Path.cwd())


def hide_kcore():
    """In a mount namespace. perf then reads a recording as on a kernel without /proc/kcore."""
    if os.path.exists("/proc/kcore"):
        checked(libc.mount(b"/dev/null", b"/proc/kcore", None, MS_BIND, None), "hide /proc/kcore")
