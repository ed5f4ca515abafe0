"""Without root, a binary that cannot be read is reported once, with what would help."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support import perf
from support.harness import run, workload
from support.profile import assert_ran, finish, start
from support.users import LEAST, NOBODY, as_user

pytestmark = pytest.mark.privileged


def execute_only(account):
    account.busy.chmod(0o711)
    return account.busy, start(*as_user(), account.busy, "say", "wait", 150)


def in_a_private_folder(account):
    folder = account.home / "private"
    folder.mkdir()
    path = shutil.copy(account.busy, folder)
    started = start(*as_user(uid=NOBODY - 1), path, "say", "wait", 150)
    folder.chmod(0o700)
    return path, started


def deleted_program_of_another_user(account):
    path = Path(shutil.copy(account.busy, account.home / "gone"))
    started = start(*as_user(uid=NOBODY - 1), path, "say", "wait", 150)
    path.unlink()
    return path, started


def deleted_file_that_a_loader_mapped(account):
    path = Path(shutil.copy(account.busy, account.home / "gone"))
    loader = re.search(r"interpreter: (.*)]", run("readelf", "-l", workload("busy")).stdout)[1]
    started = start(*as_user(), loader, path, "say", "wait", 150)
    path.unlink()
    return path, started


def record(account, case, capabilities):
    path, (process, pid) = case(account)
    recording = account.record([*LEAST, *capabilities], "-p", pid)
    finish(process)
    samples = perf.samples(recording.wait(), "-f")
    warnings = re.findall("(?:may|could) not read.*", recording.stderr)
    return os.fspath(path), samples, warnings


@pytest.mark.parametrize("case, capabilities", [
    (execute_only, ["dac_read_search"]),
    (in_a_private_folder, ["sys_ptrace", "dac_read_search"]),
    (deleted_program_of_another_user, ["sys_ptrace"]),
    (deleted_file_that_a_loader_mapped, ["checkpoint_restore"]),
])
def test_the_warning_names_the_file_and_capabilities_that_do_help(account, case, capabilities):
    path, _, warnings = record(account, case, [])
    warning, = warnings
    named = [name.lower() for name in re.findall(r"CAP_(\w+)", warning)]
    if "sys_ptrace" in capabilities and "the maps of 1 " in warning:
        assert named == ["sys_ptrace"]  # without iterators, not even the file's name is known
    else:
        assert path in warning and named == capabilities

    shutil.rmtree(account.home / "private", ignore_errors=True)
    _, samples, warnings = record(account, case, capabilities)
    assert not warnings
    assert_ran(samples, None, "busy_alpha")


def test_it_is_said_once_however_many_files_there_are(account):
    account.busy.chmod(0o711)
    other = shutil.copy(account.busy, account.home / "other")
    result = account.run(LEAST, "-o", "perf.data", "--", "sh", "-c",
                         f"{account.busy} 100; {other} 100")
    assert result.stderr.count("may not read") == 1 and "CAP_DAC_READ_SEARCH" in result.stderr
