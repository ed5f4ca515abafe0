"""The example unit and the package's scripts, as they are shipped, under a real systemd."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support import perf, users
from support.harness import ROOT, SYNTHTRACE, run, spawn, wait_until, workload
from support.profile import assert_ran, child_of
from tools.bench.sides import children_of

pytestmark = [pytest.mark.guest, pytest.mark.pidns]

STATE = Path("/var/lib/private/synthtrace")


def boot(units):
    """systemd as in a container, with these units alone. Returns a prefix that enters it."""
    for target in "sysinit", "basic", "shutdown":
        (units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    group = Path(tempfile.mkdtemp(dir="/sys/fs/cgroup"))
    group.chmod(0o755)
    (group / "cgroup.procs").write_text("0")
    manager = spawn("unshare", "-pfmC", "--mount-proc", "sh", "-ec",
                    "umount /sys/fs/cgroup; mount -t tmpfs none /run;"
                    "exec /lib/systemd/systemd --unit=basic.target",
                    env={"container": "test", "PATH": os.environ["PATH"],
                         "SYSTEMD_UNIT_PATH": str(units), "SYSTEMD_GENERATOR_PATH": "/none"})
    Path("/sys/fs/cgroup/cgroup.procs").write_text("0")
    wait_until(lambda: children_of(manager.pid), "systemd")
    inside = ["nsenter", "-t", child_of(manager), "-m", "-p"]
    wait_until(lambda: not run(*inside, "systemctl", "is-active", "basic.target",
                               status=None).returncode, "systemd to boot")
    return inside


def test_the_example_service_keeps_the_symbols_of_another_users_private_program(sysctl):
    sysctl("kernel.perf_event_paranoid", 2)
    for folder in "/usr/local/bin", "/var/lib", "/opt":
        os.makedirs(folder, exist_ok=True)
        run("mount", "-t", "tmpfs", "-o", "mode=755", "none", folder)
    shutil.copy(SYNTHTRACE, "/usr/local/bin/synthtrace")
    program = Path(shutil.copy(workload("busy"), "/opt/app"))
    os.chown(program, users.NOBODY, users.NOBODY)
    program.chmod(0o700)
    units, log = Path("units").absolute(), Path("log").absolute()
    log.touch()
    (units / "synthtrace.service.d").mkdir(parents=True)
    shutil.copy(ROOT / "tools/packaging/synthtrace.service", units)
    (units / "synthtrace.service.d/log.conf").write_text(f"[Service]\nStandardOutput=file:{log}\n")
    STATE.mkdir(parents=True)
    STATE.parent.chmod(0o700)
    earlier = [STATE / f"perf.data.20010101000000{number:02}" for number in range(26)]
    for age, path in enumerate(earlier):
        path.touch()
        os.utime(path, (age, age))

    inside = boot(units)
    run(*inside, "systemctl", "start", "synthtrace")
    wait_until(lambda: (STATE / "perf.data").exists() or "cannot" in log.read_text(), "the start")
    pid = int(run(*inside, *users.as_user(), program, "say", 4000).stdout.split()[1])
    run(*inside, "systemctl", "stop", "synthtrace")
    program.unlink()

    assert "Result=success" in run(*inside, "systemctl", "show", "synthtrace").stdout
    warning, summary, *_ = log.read_text().splitlines()
    assert "earlier runs left 24 files" in warning and summary.startswith("synthtrace: recorded")
    *kept, recording = sorted(STATE.glob("perf.data.*"))
    assert kept == earlier[2:]
    assert recording.stat().st_uid not in (0, users.NOBODY)
    text = perf.perf("--buildid-dir", STATE / "binaries", "script", "-f", "-i", recording, "--ns",
                     "-F", "comm,pid,tid,time,ip,sym,dso").stdout
    assert_ran(perf.parse_samples(text), pid, "busy_alpha")
    assert list(STATE.glob("binaries/[[]kernel.kallsyms]/*/kallsyms"))


def test_the_package_restarts_a_running_service_stops_it_and_never_starts_it():
    units = Path("units").absolute()
    units.mkdir()
    (units / "synthtrace-push.service").write_text("[Service]\nExecStart=sleep infinity\n")
    inside = boot(units)

    def pid_after(*command):
        run(*inside, *command)
        return int(run(*inside, "systemctl", "show", "-P", "MainPID", "synthtrace-push").stdout)

    postinst, prerm = (ROOT / f"tools/packaging/{name}.sh" for name in ("postinst", "prerm"))
    assert pid_after("sh", postinst, "configure") == 0
    first = pid_after("systemctl", "start", "synthtrace-push")
    assert pid_after("sh", prerm, "upgrade") == first != 0
    assert pid_after("sh", postinst, "configure", "0.1.0") not in (0, first)
    assert pid_after("sh", prerm, "remove") == 0
