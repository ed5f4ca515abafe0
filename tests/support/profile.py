"""Short questions about a recording, answered by perf."""
import os
import re
from collections import Counter
from pathlib import Path

from support import perf
from support.harness import BUILD, ROOT, read_line, run, spawn, tell, workload
from support.pidns import MS_REC, checked, libc

MS_BIND = 0x1000


def names(samples, pid=None):
    """How often each function was the sampled one, in user space and outside the C library."""
    return Counter(sample.symbol for sample in samples
                   if pid in (None, sample.pid) and not sample.frames[0].address >> 63
                   and not re.search("/(ld-linux|libc.so)", sample.frames[0].file))


def assert_ran(samples, pid, function, never=()):
    found = names(samples, pid)
    assert found and found.most_common(1)[0][0] == function, \
        (found, Counter(sample.frames[0].file for sample in samples if pid in (None, sample.pid)))
    assert not set(never) & set(found), found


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
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
        return int(children.read().split()[0])


def private_tmp():
    """In a mount namespace: an empty /tmp, but for the folders that the test runs from."""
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
