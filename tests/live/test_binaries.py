"""Symbols outlive the process, the file and the container, and are never another build's."""
import contextlib
import os
import shutil
import signal
import struct
import sys
from pathlib import Path

import pytest

from support import fuse, perf, users
from support.harness import (IN_GUEST, SLOWDOWN, SYNTHTRACE, Recording, read_line, run, spawn,
                             synthtrace, tell, wait_until, workload)
from support.profile import (assert_ran, assert_unknown, build_id, child_of, finish, in_container,
                             listed_builds, names, pid_of, start)

pytestmark = pytest.mark.pidns

UNREACHED = b"synthtrace-unreached".hex()
BUILDS = {"busy": "busy_alpha", "busy-beta": "busy_beta"}


def install(name, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(workload(name), path)).absolute()


def load(library):
    """A process that has the library loaded, and runs it once it has read a line."""
    return start(sys.executable, "-c",
                 f"import ctypes, os; library = ctypes.CDLL({str(library)!r});"
                 "print('pid', os.getpid(), flush=True); input();"
                 f"library.enter({300 * SLOWDOWN}); os._exit(0)")


def cached(home, name):
    identity = build_id(name)
    return home / ".debug/.build-id" / identity[:2] / identity[2:] / "elf"


def mount(*arguments):
    Path(arguments[-1]).mkdir(exist_ok=True)
    if arguments[0] == "-t":
        run("sh", "-c", f"modprobe {arguments[1]}", status=None)
    result = run("mount", *arguments, status=None)
    if result.returncode:
        pytest.skip(f"cannot mount: {result.stderr}")


def overlay():
    """Its layers are on different file systems, so stat() and /proc disagree about its files."""
    mount("-t", "tmpfs", "none", "top")
    for folder in "lower", "top/upper", "top/work":
        Path(folder).mkdir(exist_ok=True)
    mount("-t", "overlay", "none", "-o", "lowerdir=lower,upperdir=top/upper,workdir=top/work",
          "merged")
    return Path("merged").absolute()


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_each_build_that_ran_at_one_path_gets_its_own_symbols(form, home):
    pids = {}
    with open("perf.data", "wb") as output:
        options = {} if form == "file" else {"output": "-"}
        with Recording("-a", **options) as recording:
            if form == "pipe":
                reader = spawn("cat", stdin=recording.process.stdout, stdout=output)
            for name, function in BUILDS.items():
                pids[function] = pid_of(install(name, "app"), "say", 100)
                wait_until(cached(home, name).exists, "the copy")
            os.unlink("app")
        if form == "pipe":
            reader.wait()
    samples = perf.samples("perf.data")
    for function, pid in pids.items():
        assert_ran(samples, pid, function, never=set(pids) - {function})


def test_a_program_and_a_library_that_were_replaced_before_the_attach():
    library = install("libbusy.so", "lib.so")
    program, pid = start(install("busy", "app"), "say", "wait", 200 * SLOWDOWN)
    host, host_pid = load(library)
    os.rename(install("busy-beta", "new"), "app")
    os.rename(install("libbusy-beta.so", "new"), library)
    with Recording("-p", f"{pid},{host_pid}"):
        finish(program)
        finish(host)
    samples = perf.samples("perf.data")
    assert_ran(samples, pid, "busy_alpha", never=["busy_beta"])
    assert_ran(samples, host_pid, "library_alpha", never=["library_beta"])


def test_two_containers_that_have_gone_ran_different_programs_at_one_path():
    path = install("busy-beta", "box/app")
    script = 'mount -t tmpfs none box; cp "$1" box/app; exec "$2" say wait 150'
    pids = {}
    with Recording("-a") as recording:
        boxes = [start(*in_container(script, workload(name), path))[0] for name in BUILDS]
        recording.catch_up_in_guest()
        for box, function in zip(boxes, BUILDS.values()):
            pids[function] = child_of(box)
            finish(box)
    samples = perf.samples("perf.data")
    for function, pid in pids.items():
        assert_ran(samples, pid, function, never=set(pids) - {function})


@contextlib.contextmanager
def stopped(recording):
    """The tracer hears of what happens in this block only afterwards."""
    recording.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, recording.process.pid, os.WSTOPPED)
    yield
    recording.process.send_signal(signal.SIGCONT)


def test_a_file_out_of_reach_is_not_resolved_against_the_hosts():
    path = install("busy-beta", "box/app")
    script = 'mount -t tmpfs none box; cp "$1" box/app; exec "$2" 100'
    # Copies of stacks could fill the ring before the program starts.
    with Recording("-a", "--call-graph", "fp") as recording, stopped(recording):
        run(*in_container(script, workload("busy"), path))
    samples = [sample for sample in perf.samples("perf.data") if sample.comm == "app"]
    assert_unknown(samples, None, never=["busy_beta"])
    assert any(UNREACHED in record.text and str(path) in record.text
               for record in perf.records("perf.data"))


def test_a_short_process_is_resolved_through_its_containers_other_processes():
    Path("box").mkdir()
    script = ('mount -t tmpfs none box; cp "$1" box/app; cp /bin/dash box/sh; '
              'exec box/sh -c "echo ready; read go; box/app 100; echo done; read stop"')
    box = spawn(*in_container(script, workload("busy")))
    read_line(box)
    with Recording("-a") as recording, stopped(recording):
        tell(box)
        read_line(box)
    finish(box)
    assert_ran([s for s in perf.samples("perf.data") if s.comm == "app"], None, "busy_alpha")


def test_a_program_without_an_id_is_not_resolved_against_the_hosts(home):
    for name, path in ("busy", "bare"), ("busy-beta", "box/app"):
        run("objcopy", "-R", ".note.gnu.build-id", install(name, path))
    script = "mount -t tmpfs none box; cp bare box/app; exec box/app say wait 100 wait"
    with Recording("-a"):
        box, _ = start(*in_container(script))
        inside = child_of(box)
        tell(box)
        wait_until(lambda: list(home.glob(".debug/**/app/*/elf")), "the copy")
        finish(box)
        outside = pid_of("box/app", "say", 100)
    samples = perf.samples("perf.data")
    assert_ran(samples, inside, "busy_alpha", never=["busy_beta"])
    assert_ran(samples, outside, "busy_beta")


def test_files_on_an_overlay_have_the_path_that_the_process_sees():
    install("busy", "lower/seeded")
    install("busy-beta", "lower/live")
    merged = overlay()
    seeded, seeded_pid = start(merged / "seeded", "say", "wait", 150)
    with Recording("-a"):
        finish(seeded)
        live_pid = pid_of(merged / "live", "say", 150)
    run("umount", merged)
    samples = perf.samples("perf.data")
    assert_ran(samples, seeded_pid, "busy_alpha")
    assert_ran(samples, live_pid, "busy_beta")
    assert {s.frames[0].file for s in samples if s.symbol in BUILDS.values()} == \
        {str(merged / "seeded"), str(merged / "live")}


def test_a_library_that_was_overwritten_through_an_overlay_is_not_taken_for_the_new_one():
    install("libbusy.so", "lower/lib.so")
    library = overlay() / "lib.so"
    host, pid = load(library)
    library.write_bytes(workload("libbusy-beta.so").read_bytes())
    with Recording("-p", pid):
        finish(host)
    found = names(perf.samples("perf.data"), pid)
    assert found["library_alpha"] + found["[unknown]"] > 0 and "library_beta" not in found


@pytest.mark.parametrize("seed", ["auto", "proc"])
def test_nor_is_it_if_a_process_with_the_new_one_is_seen_first(seed):
    install("libbusy.so", "lower/lib.so")
    library = overlay() / "lib.so"
    Path("/proc/sys/kernel/ns_last_pid").write_text("4999")
    old, old_pid = load(library)
    library.write_bytes(workload("libbusy-beta.so").read_bytes())
    Path("/proc/sys/kernel/ns_last_pid").write_text("999")
    new, new_pid = load(library)
    with Recording("-a", "--seed", seed):
        finish(old)
        finish(new)
    samples = perf.samples("perf.data")
    found = names(samples, old_pid)
    assert found["library_alpha"] + found["[unknown]"] > 0 and "library_beta" not in found
    assert names(samples, new_pid)["library_beta"]


@pytest.mark.host_only
def test_btrfs_snapshots_that_share_an_inode_number_are_told_apart():
    if not shutil.which("mkfs.btrfs"):
        pytest.skip("btrfs-progs is not installed")
    run("truncate", "-s", "128M", "disk")
    run("mkfs.btrfs", "disk")
    mount("-o", "loop", "disk", "volumes")
    Path("box").mkdir()
    boxes = {}
    for name, function in BUILDS.items():
        run("btrfs", "subvolume", "create", f"volumes/{name}")
        install(name, f"volumes/{name}/app")
        script = 'mount --bind "$1" box; exec box/app say wait 150'
        boxes[function] = start(*in_container(script, f"volumes/{name}"))[0]
    assert len({os.stat(f"volumes/{name}/app").st_ino for name in BUILDS}) == 1
    pids = {function: child_of(box) for function, box in boxes.items()}
    with Recording("-a"):
        for box in boxes.values():
            finish(box)
    samples = perf.samples("perf.data")
    for function, pid in pids.items():
        assert_ran(samples, pid, function, never=set(pids) - {function})


ODD_PATHS = [b"spaces  ", b"new\nline", b"literal\\012", b"not\xff\xfeutf8", b"app (deleted)",
             b"/".join([b"d" * 99] * 30)]


@pytest.mark.parametrize("source", ["seed", "live"])
def test_paths_come_through_byte_for_byte(source, home):
    paths = [install("busy", os.fsdecode(path)) for path in ODD_PATHS]
    running = [start(path, "say", "wait", 60) for path in paths if source == "seed"]
    with Recording("-a"):
        running = running or [start(path, "say", "wait", 60) for path in paths]
        for process, _ in running:
            finish(process)
    recorded = Path("perf.data").read_bytes()
    for path in paths:
        assert bytes(path) + b"\0" in recorded
        path.unlink()
    text = perf.perf("script", "-i", "perf.data", "-F", "pid,ip,sym", "-G").stdout
    resolved = {int(line.split()[0]) for line in text.splitlines() if "busy_alpha" in line}
    assert resolved == {pid for _, pid in running}


@pytest.mark.parametrize("size", [8, 16, 32])
def test_an_id_of_another_length_than_twenty_bytes_finds_its_copy(size):
    Path("note").write_bytes(struct.pack("=3I4s", 4, size, 3, b"GNU") + bytes(range(1, size + 1)))
    run("objcopy", "-R", ".note.gnu.build-id", install("busy", "app"))
    run("objcopy", "--add-section", ".note.gnu.build-id=note", "app")
    synthtrace("-o", "perf.data", "--", "./app", 100)
    os.unlink("app")
    assert_ran(perf.samples("perf.data"), None, "busy_alpha")


def test_a_program_run_from_a_memfd_keeps_its_symbols(home):
    fd = os.memfd_create("app", 0)
    os.write(fd, workload("busy").read_bytes())
    with Recording("-a"):
        program, pid = start(f"/proc/self/fd/{fd}", "say", 150, "wait", pass_fds=[fd])
        os.close(fd)
        if IN_GUEST:
            wait_until(cached(home, "busy").exists, "the copy")
        finish(program)
    assert_ran(perf.samples("perf.data"), pid, "busy_alpha")


def test_a_deleted_program_whose_leader_has_exited_is_reached_through_a_thread():
    library = install("libbusy.so", "lib.so")
    host, pid = start(sys.executable, "-c", f"""if 1:
        import ctypes, os, threading
        library = ctypes.CDLL({str(library)!r})
        print('pid', os.getpid(), flush=True)
        work = lambda: (input(), library.enter({200 * SLOWDOWN}), os._exit(0))
        threading.Thread(target=work).start()
        ctypes.CDLL(None).pthread_exit(0)""")
    wait_until(lambda: ") Z " in Path(f"/proc/{pid}/stat").read_text(), "the leader to exit")
    library.unlink()
    with Recording("-p", pid):
        finish(host)
    assert_ran(perf.samples("perf.data"), pid, "library_alpha")


def test_only_sampled_binaries_are_listed_and_copied(home):
    idle, _ = start(install("busy-beta", "idle"), "say", "wait")
    wait_until(lambda: ") S " in Path(f"/proc/{idle.pid}/stat").read_text(), "it to sleep")
    with Recording("-a"):
        run(install("busy", "app"), 100)
    listed = listed_builds("perf.data")
    assert listed[build_id("busy")] == str(Path("app").absolute())
    assert build_id("busy-beta") not in listed and not cached(home, "busy-beta").exists()
    copy = cached(home, "busy")
    assert copy.read_bytes() == workload("busy").read_bytes() and copy.stat().st_nlink == 1
    assert build_id("busy") in perf.perf("buildid-cache", "--list").stdout


def test_the_cache_can_be_moved_capped_or_left_alone(home):
    command = ["-o", "perf.data", "--", install("busy", "app"), "say", 100]
    synthtrace("-N", *command)
    assert "--buildid-max-size" in synthtrace("--buildid-max-size", "1K", *command).stderr
    assert not cached(home, "busy").exists()
    assert "/proc/none" in synthtrace("--buildid-dir", "/proc/none", *command).stderr
    pid = int(synthtrace("--buildid-dir", "elsewhere", *command).stdout.split()[1])
    os.unlink("app")
    assert_unknown(perf.samples("perf.data"), pid, never=["busy_alpha"])
    os.rename("elsewhere", home / "moved")
    moved = perf.perf("--buildid-dir", home / "moved", "script", "-i", "perf.data")
    assert "busy_alpha" in moved.stdout


def test_under_sudo_the_callers_perf_finds_the_copies():
    mount("-t", "tmpfs", "none", "/run")
    home = Path("/run/caller")
    home.mkdir()
    os.chown(home, users.NOBODY, users.NOBODY)
    Path("passwd").write_text(f"caller:x:{users.NOBODY}:{users.NOBODY}::{home}:/bin/sh\n")
    run("mount", "--bind", "passwd", "/etc/passwd")
    public, private = install("busy", "/run/public"), install("busy-beta", "/run/closed/app")
    private.parent.chmod(0o700)
    sudo = {**os.environ, "SUDO_UID": str(users.NOBODY), "SUDO_GID": str(users.NOBODY)}
    with Recording("-a", output=home / "perf.data", env=sudo) as recording:
        run(public, 100)
        run(private, 100)
    public.unlink()
    text = run(*users.as_user(), "env", f"HOME={home}", "perf", "script", "-i", "perf.data",
               cwd=home).stdout
    assert "busy_alpha" in text and "busy_beta" not in text
    assert {path.lstat().st_uid for path in home.rglob("*")} == {users.NOBODY}
    assert "may not read" in recording.stderr


def test_without_root_ones_own_deleted_program_is_kept(account):
    program, pid = start(*users.as_user(), account.busy, "say", "wait", 150)
    account.busy.unlink()
    with account.record(users.LEAST, "-p", pid):
        finish(program)
    assert_ran(perf.samples("perf.data", "-f"), pid, "busy_alpha")


@pytest.mark.host_only
@pytest.mark.parametrize("hangs", ["never", "when read", "when copied"])
def test_a_file_server_that_hangs_holds_up_neither_other_files_nor_the_exit(hangs, home):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this kernel has no FUSE")
    Path("served").mkdir()
    server = fuse.Mount(Path("served").absolute(), workload("busy").read_bytes())
    try:
        served = spawn("sh", "-c", "read go; exec served/app 150 say wait")
        opens = []

        def hang_on(pid, opcode):
            if pid in (0, served.pid):
                return False
            opens.append(opcode == fuse.OPEN)
            return hangs == "when read" or (hangs == "when copied" and sum(opens) > 1)

        server.hang_on = hang_on
        with Recording("-a", output="-") as recording, open("perf.data", "wb") as output:
            reader = spawn("cat", stdin=recording.process.stdout, stdout=output)
            tell(served)
            read_line(served)
            local = pid_of(workload("busy-beta"), "say", 150)
            wait_until(cached(home, "busy-beta").exists, "the local file to be copied")
        reader.wait()
        assert bool(server.ignored) == (hangs != "never")
        assert ("not answering" in recording.stderr) == (hangs == "when copied")
        finish(served)
    finally:
        run("umount", "-fl", "served")
    samples = perf.samples("perf.data")
    assert_ran(samples, local, "busy_beta")
    assert_ran(samples, served.pid, "busy_alpha" if hangs == "never" else "[unknown]")


@pytest.mark.host_only
def test_a_file_that_hangs_costs_a_busy_neighbour_no_event():
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this kernel has no FUSE")
    Path("served").mkdir()
    server = fuse.Mount(Path("served").absolute(), workload("busy").read_bytes())
    # Several times what the rings and the queue hold, within the second that a file may take.
    renames = 100_000
    neighbour = spawn(sys.executable, "-c", f"""if True:
        import ctypes, time
        prctl = ctypes.CDLL(None).prctl
        input()
        for number in range({renames}):
            prctl(15, b"name-%d" % number)
            if number % 200 == 0:
                time.sleep(0.001)""")
    try:
        served = spawn("sh", "-c", "read go; exec served/app say wait")
        server.hang_on = lambda pid, opcode: pid not in (0, served.pid)
        with Recording("-p", f"{served.pid},{neighbour.pid}", "-F", 0, "--buffer", "512K",
                       "--format", "json", output="events.json"):
            tell(served)
            wait_until(lambda: server.ignored, "the recorder to ask for the file")
            finish(neighbour)
        finish(served)
    finally:
        run("umount", "-fl", "served")
    events = Path("events.json").read_text()
    assert (events.count('"lost"'), events.count('"name-')) == (0, renames)


@pytest.mark.host_only
def test_thousands_of_binaries_are_identified_with_few_descriptors():
    image, identity = workload("libbusy.so").read_bytes(), bytes.fromhex(build_id("libbusy.so"))
    for number in range(2000):
        Path(f"{number}.so").write_bytes(image.replace(identity, b"%020d" % number))
    host, pid = start(sys.executable, "-c", "import ctypes, os;"
                      "all = [ctypes.CDLL(f'./{number}.so') for number in range(2000)];"
                      "print('pid', os.getpid(), flush=True); input()")
    run("prlimit", "--nofile=256", SYNTHTRACE, "-p", pid, "--duration", 0, "-o", "perf.data")
    recorded = Path("perf.data").read_bytes()
    assert all(b"%020d" % number in recorded for number in range(2000))
