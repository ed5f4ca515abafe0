"""Root's privilege gains other users nothing: not through a link, nor through a perf map."""
import os
import shutil
import time
from pathlib import Path

import pytest

from support.harness import (SYNTHTRACE, Recording, need_program, read_line, run, synthtrace, tell,
                             wait_until, workload)
from support.profile import finish, private_tmp, start
from support.report import leaves, report
from support.users import NOBODY, as_user

pytestmark = pytest.mark.pidns

LINE = "50000000 1000 listed\n"


def write(path, uid, mode):
    Path(path).write_text(LINE)
    os.chown(path, uid, uid)
    os.chmod(path, mode)


def link(target, path, uid):
    os.symlink(target, path)
    os.lchown(path, uid, uid)


def by_link(uid, mode, folder=0o755):
    def leave(path):
        Path("/tmp/folder").mkdir(folder)
        write("/tmp/folder/file", uid, mode)
        link("/tmp/folder/file", path, NOBODY)
    return leave


def by_hard_link(path):
    write("/tmp/file", 0, 0o600)
    os.link("/tmp/file", path)


def by_mount(path):
    write("/tmp/file", 0, 0o600)
    Path(path).touch()
    run("mount", "--bind", "/tmp/file", path)


# Whom the process runs as, how its map gets there, and whether that map counts.
MAPS = {
    "its own": (NOBODY, lambda path: write(path, NOBODY, 0o600), True),
    "its own, through a link": (NOBODY, by_link(NOBODY, 0o600), True),
    "made before it gave up root": (NOBODY, lambda path: write(path, 0, 0o600), True),
    "another user's": (NOBODY, lambda path: write(path, NOBODY - 1, 0o644), False),
    "a user's, for root": (0, lambda path: write(path, NOBODY, 0o644), False),
    "a link to a private file": (NOBODY, by_link(0, 0o600), False),
    "a link into a private folder": (NOBODY, by_link(0, 0o644, 0o700), False),
    "a user's link, for root": (0, by_link(0, 0o600), False),
    "a hard link to a private file": (NOBODY, by_hard_link, False),
    "a mount of a private file": (NOBODY, by_mount, False),
}


def record_with_map(uid, leave):
    """Returns the process, which still runs."""
    private_tmp()
    os.chmod("/tmp", 0o777)  # or fs.protected_symlinks would do the work
    program = shutil.copy(workload("jit_steps"), "/tmp")
    process, pid = start(*as_user(uid=uid), program, *"anon wait run 0 mine wait".split())
    read_line(process)
    leave(f"/tmp/perf-{pid}.map")
    with Recording("-p", pid):
        tell(process)
        read_line(process)
    return process


@pytest.mark.parametrize("case", MAPS)
def test_a_perf_map_counts_only_if_the_process_or_root_put_it_there(case, home):
    uid, leave, counts = MAPS[case]
    process = record_with_map(uid, leave)
    assert ("listed" in leaves("perf.data")) == counts
    assert ("listed" in leaves("perf.data", "--buildid-dir", "/")) == counts
    finish(process)
    assert ("listed" in leaves("perf.data")) == counts
    assert any(b"listed" in path.read_bytes() for path in home.glob(".debug/*/*/jit")) == counts


@pytest.mark.parametrize("steps", [
    "list 0 listed list 1 idle wait run 0 mine",
    "load 2 listed load 1 idle move 2 0 wait run 0 mine",
    "list 0 listed list 1 idle wait fork 0 run 0 mine"])
def test_under_sudo_only_the_sampled_names_of_a_containers_jit_are_kept(steps):
    private_tmp()
    Path("/tmp/cache").mkdir()
    os.chown("/tmp/cache", NOBODY, NOBODY)
    script = 'exec 3< "$1"; shift; mount -t tmpfs none /tmp; cd /tmp; exec /proc/self/fd/3 "$@"'
    process, pid = start("unshare", "-m", "sh", "-ec", script, "sh", workload("jit_steps"), "anon",
                         *steps.split(), "wait")
    read_line(process)
    sudo = dict(os.environ, SUDO_UID=str(NOBODY), SUDO_GID=str(NOBODY))
    with Recording("-p", pid, "--buildid-dir", "/tmp/cache", env=sudo):
        tell(process)
        read_line(process)
    finish(process)
    assert "listed" in leaves("perf.data", "--buildid-dir", "/tmp/cache")
    assert not any(b"idle" in path.read_bytes() for path in Path("/tmp/cache").glob("*/*/jit"))
    assert not list(Path("/tmp").glob("perf-*.map"))


SPINS = {
    "c": '#line 1 "%s"\nint main(void) { for (volatile long i = 0; i < 200000000; i++); }\n',
    "python": 'exec(compile("for i in range(6000000): pass", "%s", "exec"))'}


@pytest.mark.host_only
@pytest.mark.parametrize("language, uid, mode, shown", [
    ("c", NOBODY, 0o600, False), ("c", NOBODY, 0o644, True), ("c", 0, 0o600, True),
    ("python", NOBODY, 0o600, False), ("python", 0, 0o600, True)])
def test_root_shows_only_source_that_the_code_s_user_may_read(language, uid, mode, shown):
    private_tmp()
    write("/tmp/text", 0, mode)
    text = SPINS[language] % "/tmp/text"
    if language == "c":
        Path("spin.c").write_text(text)
        run(need_program("gcc"), "-g", "-o", "/tmp/spin", "spin.c")
        os.chown("/tmp/spin", uid, uid)
        command, function = ["/tmp/spin"], "main"
    else:
        wait_until(lambda: time.time() > os.stat("/tmp/text").st_ctime + 0.05)
        command, function = [need_program("/usr/bin/python3"), "-c", text], "<module>"
    synthtrace("-o", "perf.data", "--", *as_user(uid=uid), *command)
    listing = synthtrace("annotate", function).stdout
    assert ("listed" in listing, "is private" in listing) == (shown, not shown)
    assert "listed" in synthtrace("annotate", "--source-dir", "/tmp", function).stdout


def test_holes_in_a_perf_map_cost_a_report_no_memory():
    def leave(path):
        with open(path, "w") as sparse:
            sparse.seek(900 << 20)
            sparse.write(LINE)

    process = record_with_map(0, leave)
    used = run("python3", "-c", "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[1],"
               "sys.argv[1:]); print(os.wait4(pid, 0)[2].ru_maxrss)", SYNTHTRACE, "report").stdout
    finish(process)
    assert "listed" in used and int(used.split()[-1]) < 450_000


def test_another_users_link_does_not_choose_where_the_cache_is(home):
    Path("roots").mkdir()
    link(Path("roots").absolute(), "cache", NOBODY)
    result = synthtrace("--buildid-dir", "cache", "-o", "perf.data", "--", workload("busy"), 50)
    assert not os.listdir("roots") and "cannot keep copies" in result.stderr


def test_another_users_link_does_not_choose_a_private_recording_or_token():
    synthtrace("-o", "private", "--", "true")
    link("private", "input", NOBODY)
    for command in (["report", "-i", "input"], ["archive", "-i", "input", "-o", "out.tar.zst"],
                    ["push", "-a", "http://127.0.0.1:1", "--token-file", "input"]):
        assert "Permission denied" in synthtrace(*command, status=1).stderr
    os.lchown("input", 0, 0)
    synthtrace("report", "-i", "input")


def test_another_users_link_leads_a_report_only_to_a_binary_that_all_may_read():
    private_tmp()
    program = shutil.copy(workload("busy"), "/tmp/app")
    synthtrace("-N", "-o", "perf.data", "--", program, 50)
    os.rename(program, "/tmp/moved")
    link("moved", program, NOBODY)
    assert "busy_alpha" in report("perf.data").stdout
    os.chmod("/tmp/moved", 0o700)
    assert "busy_alpha" not in report("perf.data").stdout
