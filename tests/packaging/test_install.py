"""From the checkout to a machine: make install, the Debian package and the example service."""
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import perf
from support.harness import (BUILD, ROOT, SYNTHTRACE, Recording, need_program, read_line, run,
                             spawn, synthtrace, tell, workload)
from support.users import NOBODY, as_user

UNIT = ROOT / "tools/packaging/synthtrace.service"
PUSH_UNIT = ROOT / "tools/packaging/synthtrace-push.service"


def make(*arguments, **options):
    return run("make", "-C", ROOT, "--no-print-directory", f"BUILD={os.path.relpath(BUILD, ROOT)}",
               *arguments, **options)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_uninstall_removes_just_what_install_put_there(tmp_path):
    stage = tmp_path / "a stage"
    (stage / "opt/x/bin").mkdir(parents=True)
    (stage / "opt/x/bin/other").touch()
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/x")
    assert files_under(stage / "opt/x") == {
        "bin/other", "bin/synthtrace", "share/man/man1/synthtrace.1",
        "share/bash-completion/completions/synthtrace", "share/zsh/site-functions/_synthtrace",
        "share/doc/synthtrace/examples/synthtrace.service",
        "lib/systemd/system/synthtrace-push.service", "lib/synthtrace/libsynthtrace-heap.so"}
    assert run(stage / "opt/x/bin/synthtrace", "--version").stdout == synthtrace("--version").stdout
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/x")
    assert files_under(stage) == {"opt/x/bin/other"}


def test_the_callers_tools_and_flags_are_used_and_nothing_is_installed(tmp_path):
    plan = make("-n", f"BUILD={tmp_path}/b", "CC=my-cc", "CFLAGS=-my-cflag", "LDFLAGS=-my-ldflag",
                "CLANG=my-clang").stdout
    assert "setup.sh" not in plan
    commands = [line.split() for line in plan.splitlines() if " -o " in line]
    assert {words[0] for words in commands} == {"my-cc", "my-clang"}
    assert all("-my-cflag" in words for words in commands if words[0] == "my-cc")
    assert "-my-ldflag" in commands[-1]


def test_make_names_all_that_is_missing_before_it_compiles(tmp_path):
    result = make("-j2", f"BUILD={tmp_path}/b", "CLANG=no-clang", "BPFTOOL=no-bpftool", status=2)
    assert "Debian's packages: clang bpftool" in result.stderr
    assert not list(tmp_path.rglob("*.o"))


def test_without_apt_the_set_up_lists_the_packages(tmp_path):
    for tool in "dirname", "sed", "xargs", "sort", "fold", "echo":
        (tmp_path / tool).symlink_to(shutil.which(tool))
    said = run(ROOT / "tools/setup.sh", "build", env={"PATH": str(tmp_path)}).stdout
    assert set((ROOT / "tools/packages/build.txt").read_text().split()) <= set(said.split())


@pytest.mark.privileged
def test_the_demo_shows_whole_stacks_of_a_stock_program():
    shown = make("demo").stdout
    assert float(re.search(r"% +\d+ +([\d.]+)% +\d+ +sqlite3VdbeExec", shown)[1]) > 90
    assert "profile.html in a browser" in shown


@pytest.fixture(scope="module")
def package():
    need_program("dpkg-shlibdeps")
    said = make("deb", timeout=170).stdout
    return Path(re.search(r"building package 'synthtrace' in '(.*)'", said)[1])


def test_the_package_is_clean_under_lintian(package):
    run(need_program("lintian"), "--allow-root", "--fail-on", "error,warning", package)


def test_every_file_that_the_packaged_docs_link_is_in_the_package(package):
    run("dpkg-deb", "-x", package, "unpacked")
    links = [(page, target) for page in Path("unpacked").rglob("*.md")
             for target in re.findall(r'(?:\]\(|src=")([^)"#\s]+)', page.read_text())
             if "://" not in target]
    assert links
    assert not [(page.name, target) for page, target in links
                if not (page.parent / target).exists()]


@pytest.mark.pidns
def test_the_installed_package_does_the_main_job(package, tmp_path):
    # The installation lands in overlays, which end with the test's mount namespace.
    layers = tmp_path / "layers"
    layers.mkdir()
    run("mount", "-t", "tmpfs", "layers", layers)
    for number, folder in enumerate(["/usr/bin", "/usr/share", "/usr/lib",
                                     "/var/lib/dpkg"]):
        upper, work = layers / f"upper{number}", layers / f"work{number}"
        upper.mkdir()
        work.mkdir()
        if run("mount", "-t", "overlay", "overlay", "-o",
               f"lowerdir={folder},upperdir={upper},workdir={work}", folder,
               status=None).returncode:
            pytest.skip(f"cannot mount an overlay on {folder}")
    run("dpkg", "--no-triggers", "--log=/dev/null", "-i", package)

    busy = spawn(workload("busy"), "say", "wait", 300)
    read_line(busy)
    recording = Recording("-p", busy.pid, output="-", program="/usr/bin/synthtrace")
    tell(busy)
    assert perf.top_symbol(perf.samples("-", stdin=recording.process.stdout)) == "busy_alpha"
    recording.wait()


def unit_setting(name):
    return re.search(f"^{name}=(.*)", UNIT.read_text(), re.M)[1]


def test_the_package_has_the_service_for_push_and_does_not_turn_it_on(package):
    run("dpkg-deb", "-R", package, "unpacked")
    assert {path for path in files_under(Path("unpacked")) if "systemd" in path} == {
        "usr/lib/systemd/system/synthtrace-push.service"}
    assert files_under(Path("unpacked/DEBIAN")) == {"control", "md5sums", "postinst", "prerm"}


@pytest.mark.parametrize("source", [UNIT, PUSH_UNIT], ids=["record", "push"])
def test_systemd_accepts_the_service(tmp_path, source):
    unit = tmp_path / source.name
    unit.write_text(source.read_text().replace("ExecStart=synthtrace", f"ExecStart={SYNTHTRACE}"))
    assert "synthtrace" not in run(need_program("systemd-analyze"), "verify", "--man=no",
                                   unit).stderr


@pytest.mark.pidns
def test_the_services_command_and_capabilities_name_another_users_private_code(account):
    assert unit_setting("AmbientCapabilities") == unit_setting("CapabilityBoundingSet")
    capabilities = [name[4:].lower() for name in unit_setting("AmbientCapabilities").split()]
    command = shlex.split(unit_setting("ExecStart").replace("${STATE_DIRECTORY}", os.getcwd()))
    os.chown(account.busy, NOBODY - 1, NOBODY - 1)
    account.busy.chmod(0o700)
    busy = spawn(*as_user(uid=NOBODY - 1), account.busy, "say", "wait", 500)
    read_line(busy)
    account.busy.unlink()
    with account.record(capabilities, *command[1:]) as recording:
        tell(busy)
        busy.wait()
    assert "CAP_" not in recording.stderr
    written, = account.home.glob("perf.data*")
    report = synthtrace("report", "-i", written, "--buildid-dir", "binaries", "--format", "folded")
    assert "busy_alpha" in report.stdout
