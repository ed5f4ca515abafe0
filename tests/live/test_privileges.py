"""Recording with less than root, and what root's recording leaves to others."""
import json
import os
import pwd
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import perf
from support.archives import ARCHIVE, pack
from support.harness import SYNTHTRACE, read_line, run, spawn, synthtrace, tell, workload
from support.report import report
from support.users import LEAST, NOBODY, as_user

pytestmark = pytest.mark.privileged


def start_busy(account, uid):
    process = spawn(*as_user(uid=uid), account.busy, "say", "wait", 200)
    read_line(process)
    return process


def finish(*processes):
    for process in processes:
        tell(process)
        process.wait()


def top_of(pid, path):
    return perf.top_symbol([sample for sample in perf.samples(path, "-f") if sample.pid == pid])


def test_two_capabilities_trace_a_command(account):
    account.run(LEAST, "-o", "perf.data", "--", account.busy, 200)
    assert perf.top_symbol(perf.samples("perf.data", "-f")) == "busy_alpha"


def test_two_capabilities_attach_to_ones_own_process(account):
    own = start_busy(account, NOBODY)
    recording = account.record(LEAST, "-p", own.pid)
    finish(own)
    assert top_of(own.pid, recording.wait()) == "busy_alpha"


def test_capabilities_on_the_file_are_enough_and_do_not_reach_the_command(account):
    run("setcap", "cap_bpf,cap_perfmon=ep", account.synthtrace)
    result = account.run([], "-o", "perf.data", "--", "sh", "-c",
                         f"grep CapPrm /proc/self/status; {account.busy} 200")
    assert int(result.stdout.split()[1], 16) == 0
    assert perf.top_symbol(perf.samples("perf.data", "-f")) == "busy_alpha"


@pytest.mark.pidns
def test_what_proc_refuses_is_said_with_the_capability_that_would_help(account):
    own, other = start_busy(account, NOBODY), start_busy(account, NOBODY - 1)
    # Newer kernels let CAP_PERFMON read any maps.
    refused = run(*as_user(*LEAST), "cat", f"/proc/{other.pid}/maps", status=None).returncode
    with account.record(LEAST, "-a", "--seed", "proc") as recording:
        finish(own, other)
    assert top_of(own.pid, recording.path) == "busy_alpha"
    assert top_of(other.pid, recording.path) == ("[unknown]" if refused else "busy_alpha")
    assert not refused or "CAP_SYS_PTRACE" in recording.stderr


@pytest.mark.pidns
@pytest.mark.parametrize("seed", ["auto", "proc"])
def test_processes_that_hidepid_hides_are_recorded_or_said_to_be_missing(account, seed):
    run("mount", "-o", "remount,hidepid=2", "/proc")
    other = start_busy(account, NOBODY - 1)
    with account.record(LEAST, "-a", "--seed", seed) as recording:
        finish(other)
    hidden = recording.stats["seed"] == "proc"
    assert bool(re.search("hidepid.*CAP_SYS_PTRACE", recording.stderr)) == hidden
    assert top_of(other.pid, recording.path) == ("[unknown]" if hidden else "busy_alpha")


def test_a_command_starts_as_it_would_without_the_tracer():
    def start_low():
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR2])
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    limits = ["prlimit", "--nofile=256:", "--memlock=65536:"]
    for command in (["ls", "/proc/self/fd"], ["cat", "/proc/self/limits"], ["nice"],
                    ["grep", "-E", "^(Sig(Blk|Ign)|Umask|Cpus_allowed)", "/proc/self/status"]):
        with open("ready", "w") as ready:
            traced = run(*limits, SYNTHTRACE, "-o", "perf.data", "--stats", "stats", "--ready-fd",
                         ready.fileno(), "--", *command, preexec_fn=start_low,
                         pass_fds=[ready.fileno()])
        assert traced.stdout == run(*limits, *command, preexec_fn=start_low).stdout


@pytest.fixture
def under_sudo(account):
    """Gives a function that, in a mount namespace, makes things look as sudo leaves them."""
    def enter():
        passwd = account.home / "passwd"
        passwd.write_text(f"root:x:0:0::/root:/bin/sh\nuser:x:{NOBODY}:{NOBODY}::{account.home}:\n")
        run("mount", "--bind", passwd, "/etc/passwd")
        assert pwd.getpwuid(NOBODY).pw_dir == str(account.home)
        return dict(os.environ, HOME="/nonexistent", SUDO_USER="user", SUDO_UID=str(NOBODY),
                    SUDO_GID=str(NOBODY))
    return enter


@pytest.mark.pidns
def test_under_sudo_the_callers_perf_reads_the_recording_after_the_binary_is_gone(account,
                                                                                  under_sudo):
    synthtrace("-o", "perf.data", "--stats", "stats", "--", account.busy, 200, env=under_sudo())
    account.busy.unlink()
    cache = account.home / ".debug"
    for path in Path("perf.data"), Path("stats"), cache, *cache.rglob("*"):
        assert (path.lstat().st_uid, path.lstat().st_gid) == (NOBODY, NOBODY), path
    report = run(*as_user(), "perf", "report", "-i", "perf.data", "--stdio", "--no-children")
    assert "busy_alpha" in report.stdout


@pytest.mark.pidns
def test_under_sudo_a_binary_that_the_caller_may_not_read_is_not_copied(account, under_sudo):
    private = Path(shutil.copy(workload("busy-beta"), "private"))
    private.chmod(0o700)
    synthtrace("-o", "perf.data", "--", "sh", "-c", "./private 200; ./busy 200", env=under_sudo())
    copies = [path.read_bytes() for path in (account.home / ".debug").rglob("elf")]
    assert account.busy.read_bytes() in copies and private.read_bytes() not in copies


@pytest.mark.pidns
@pytest.mark.parametrize("how", ["file", "pipe", "archive"])
def test_under_sudo_a_containers_sampled_functions_are_named_and_no_others(account, under_sudo,
                                                                           how):
    sudo = under_sudo()
    Path("box").mkdir()
    script = 'mount -t tmpfs none box; cp "$0" box/app; exec box/app say 100000'
    box = spawn("unshare", "-m", "sh", "-ec", script, account.busy)
    read_line(box)
    recorder = [SYNTHTRACE, "-p", box.pid, "--duration", 0.5]
    if how == "pipe":
        source = spawn(*recorder, env=sudo)
        text = account.run([], "report", "-i", "-", stdin=source.stdout).stdout
    else:
        run(*recorder, "-o", "perf.data", env=sudo)
        box.kill()
        text = account.run([], "report").stdout
    kept = [path.read_bytes() for path in Path(".debug").rglob("*") if path.is_file()]
    assert account.busy.read_bytes() not in kept
    assert b" _init\n" in run("nm", account.busy, text=False).stdout
    assert not any(b" _init\n" in names for names in kept)
    if how == "archive":
        pack(env=sudo)
        shutil.rmtree(".debug")
        text = account.run([], "report", ARCHIVE).stdout
    assert "busy_alpha" in text and " main " in text


@pytest.mark.pidns
def test_under_sudo_both_users_perf_names_a_program_without_a_build_id(account, under_sudo, home):
    sudo = dict(under_sudo(), HOME=str(home))
    run("objcopy", "-R", ".note.gnu.build-id", account.busy)
    synthtrace("-o", "perf.data", "--", account.busy, 100, env=sudo)
    assert "busy_alpha" in run(*as_user(), "perf", "script", "-i", "perf.data").stdout
    assert "busy_alpha" in run("perf", "script", "-i", "perf.data", "-f", env=sudo).stdout


@pytest.mark.parametrize("event, count", [
    ("page-faults", 10), ("task-clock", 10**6), ("context-switches", 1)])
def test_a_software_event_is_sampled_under_its_own_name(event, count):
    """Not by -F, whose samples go to all that have the event on a CPU, and so mostly to others."""
    synthtrace("-e", event, "-c", count, "-o", "perf.data", "--", "sh", "-c",
               f"for i in 1 2 3 4 5 6 7 8; do {workload('busy')} 10; sleep 0.01; done")
    names = perf.perf("script", "-i", "perf.data", "-F", "event").stdout.split()
    assert names and {name.split(":")[0] for name in names} == {event}


def kernel_work():
    return "dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=500", "status=none"


@pytest.fixture
def hidden_kernel(account):
    if int(run(*as_user(), "grep", "-m1", " _stext$", "/proc/kallsyms").stdout.split()[0], 16):
        pytest.skip("this kernel shows its addresses to every user")


@pytest.mark.pidns
def test_under_sudo_the_caller_gets_the_sampled_kernel_names_and_no_others(account, under_sudo,
                                                                           hidden_kernel):
    sudo, sampled = under_sudo(), set()
    for path, command in ("first", kernel_work()), ("second", ["du", "-s", "/usr/share"]):
        synthtrace("-o", path, "-F", 999, "--", *command, env=sudo)
    for path in "first", "second":
        as_root = report(path, "--format", "json", "--buildid-dir", "/").stdout
        assert account.run([], "report", "-i", path, "--format", "json").stdout == as_root
        sampled |= {frame["name"] for frame in json.loads(as_root)["frames"]
                    if frame.get("binary") == "[kernel.kallsyms]"}
    kept = {line.split()[2] for path in account.home.glob(".debug/*/*/sampled")
            for line in path.read_text().splitlines()}
    # After a call that never returns, the return address lies in the next function.
    assert len(sampled) > 5 and len(kept) < 1.2 * len(sampled) + 5
    assert not list(account.home.glob(".debug/*/*/kallsyms"))


def kernel_names(folder):
    return {line.split()[2] for path in Path(folder).glob(".debug/*/*/sampled")
            for line in path.read_text().splitlines()}


@pytest.mark.pidns
@pytest.mark.host_only
@pytest.mark.parametrize("cached", [True, False])
def test_under_sudo_an_archive_holds_only_what_the_caller_can_read(account, under_sudo,
                                                                   hidden_kernel, cached):
    sudo = under_sudo()
    account.busy.chmod(0o700)
    synthtrace("-o", "perf.data", *["-N"] * (not cached), "--", "sh", "-c",
               f"{account.busy} 60; {' '.join(kernel_work())}", env=sudo)
    assert "busy_alpha" in report("perf.data", env=sudo).stdout
    pack(env=sudo)
    assert (os.stat(ARCHIVE).st_uid, os.stat(ARCHIVE).st_gid) == (NOBODY, NOBODY)
    os.mkdir("out")
    members = run("tar", "--zstd", "-xvf", ARCHIVE, "-C", "out").stdout
    assert "/busy/" not in members and "kallsyms" not in members and "/elf\n" in members
    assert kernel_names("out") <= kernel_names(".") and bool(kernel_names("out")) == cached


@pytest.mark.pidns
def test_kernel_frames_without_kept_names_do_not_blame_a_setting(account, under_sudo,
                                                                 hidden_kernel):
    synthtrace("-N", "-o", "perf.data", "--", *kernel_work(), env=under_sudo())
    assert "hides its addresses from this user" in account.run([], "report").stdout


@pytest.mark.pidns
def test_under_sudo_a_report_is_the_callers_and_reads_their_cache(account, under_sudo):
    sudo = under_sudo()
    Path(".perfconfig").write_text(f"[buildid]\ndir = {account.home}/cache\n")
    synthtrace("-o", "perf.data", "--", account.busy, 100, env=sudo)
    account.busy.unlink()
    synthtrace("report", "-o", "flame.svg", env=sudo)
    synthtrace("convert", "-o", "copy.data", env=sudo)
    for name in "flame.svg", "copy.data", "cache":
        assert (os.stat(name).st_uid, os.stat(name).st_gid) == (NOBODY, NOBODY), name
    assert "busy_alpha" in Path("flame.svg").read_text()
