"""Which cache of binaries is written and read. perf is the judge of what its settings mean."""
import os
import shutil
from pathlib import Path

import pytest

from support import perf
from support.harness import synthtrace, workload
from support.report import leaves, report
from support.users import NOBODY

pytestmark = pytest.mark.privileged


def record_and_remove():
    program = shutil.copy(workload("busy"), "program")
    result = synthtrace("-q", "-o", "perf.data", "--", f"./{program}", 100)
    os.unlink(program)
    return result


@pytest.mark.parametrize("text, name", [
    ("[buildid]\n\tdir = {}/cache\n", "cache"),
    ("\ufeff[BuildID]\r\ndir={}/cache\r\n[report]\r\ndir = {}/not", "cache"),
    ("# [x]\n[buildid] dir = {}/not\n; dir = x\n dir = {}/my   cache  # why", "my cache"),
    ('[buildid]\ndir = "{}/a  #\\"b"\\\nc\n[buildid "x"]\ndir = {}/not\n', 'a  #"bc'),
], ids=["plain", "windows", "comments", "quotes"])
def test_copies_go_where_perfconfig_has_perf_look(home, text, name):
    (home / ".perfconfig").write_bytes(text.replace("{}", str(home)).encode())
    record_and_remove()
    assert {path.name for path in home.iterdir()} == {".perfconfig", name}
    assert perf.top_symbol(perf.samples("perf.data")) == "busy_alpha"
    assert leaves("perf.data").most_common(1)[0][0] == "busy_alpha"


@pytest.mark.parametrize("spelling", ["~", "$HOME"])
def test_a_tilde_in_perfconfig_is_the_home(home, spelling):
    (home / ".perfconfig").write_text(f"[buildid]\ndir = {spelling}/cache\n")
    record_and_remove()
    assert (home / "cache/.build-id").is_dir() and not Path(spelling).exists()
    assert leaves("perf.data").most_common(1)[0][0] == "busy_alpha"


def test_copies_from_before_the_setting_are_still_read(home):
    record_and_remove()
    (home / ".perfconfig").write_text(f"[buildid]\ndir = {home}/cache\n")
    assert leaves("perf.data").most_common(1)[0][0] == "busy_alpha"


def test_dev_null_turns_the_cache_off_as_in_perf(home):
    (home / ".perfconfig").write_text("[buildid]\ndir = /dev/null\n")
    said = record_and_remove().stderr.splitlines()
    assert [line for line in said if "the kernel skipped" not in line] == []
    assert not (home / ".debug").exists()
    assert "cannot read" not in report("perf.data").stderr


def test_another_user_s_perfconfig_is_ignored_as_in_perf(home):
    (home / ".perfconfig").write_text(f"[buildid]\ndir = {home}/cache\n")
    os.chown(home / ".perfconfig", NOBODY, NOBODY)
    record_and_remove()
    assert (home / ".debug").exists() and not (home / "cache").exists()


@pytest.mark.parametrize("option", ["--buildid-dir", "--debug-dir"])
@pytest.mark.parametrize("command", [["report"], ["lookup", "-p", 1, "0"]], ids=lambda c: c[0])
def test_a_directory_that_cannot_be_read_is_named_with_the_cause(account, command, option):
    synthtrace("-N", "-o", "perf.data", "--", "true")
    os.chown("perf.data", NOBODY, NOBODY)
    Path("closed").mkdir(0o700)
    Path("half/.build-id").mkdir(0o700, parents=True)
    for name, cause in [("absent", "No such file"), ("perf.data", "Not a directory"),
                        ("closed", "Permission denied"), ("half", "Permission denied")]:
        assert f" {name}: {cause}" in account.run([], *command, option, name, status=None).stderr
    assert "cannot read" not in account.run([], *command, option, ".", status=None).stderr
