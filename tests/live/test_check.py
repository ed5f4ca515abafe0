"""What `check` says is what a recording then meets."""
import shutil

import pytest

from support import perf
from support.check import check, refusal
from support.harness import run, synthtrace, workload
from support.users import LEAST, as_user

pytestmark = pytest.mark.privileged


def test_root_can_do_everything():
    rows = check()
    assert {name for name, row in rows.items() if row["status"] != "ok"} <= {"hooks", "counters"}
    assert not any("cure" in row for row in rows.values() if row["status"] == "ok")


def test_the_text_has_every_row_and_cure_of_the_json(account):
    text = " ".join(account.run([], "check", status=1).stdout.split())
    for row in check(prefix=as_user(), program=account.synthtrace, status=1).values():
        assert f"{row['status']} {row['name']} {row['detail']}" in text
        assert row.get("cure", "") in text


@pytest.mark.parametrize("capabilities, words", [
    ([], "has neither"), (["bpf"], "lacks CAP_PERFMON"), (["perfmon"], "lacks CAP_BPF")])
def test_a_missing_capability_is_named(account, capabilities, words):
    assert words in refusal("privileges", as_user(*capabilities), account.synthtrace)


def test_root_of_a_user_namespace_is_told_why_that_is_not_enough():
    if run("unshare", "-r", "true", status=None).returncode:
        pytest.skip("user namespaces are not allowed here")
    assert "user namespace" in refusal("privileges", ["unshare", "-r"])


@pytest.mark.parametrize("call, row", [("bpf", "kernel"), ("perf_event_open", "samples")])
def test_a_seccomp_filter_is_suspected(call, row):
    line = refusal(row, [workload("deny"), call])
    assert f"the {call} system call is refused" in line and "seccomp" in line


def test_the_least_capabilities_can_record_and_are_told_what_more_would_give(account):
    rows = check(prefix=as_user(*LEAST), program=account.synthtrace)
    assert rows["privileges"]["status"] == rows["samples"]["status"] == "ok"
    assert "CAP_SYS_PTRACE" in rows["processes"]["cure"]
    assert "CAP_CHECKPOINT_RESTORE" in rows["binaries"]["cure"]
    assert "CAP_SYSLOG" in rows["kallsyms"]["cure"]


def test_the_cures_cure(account):
    more = as_user(*LEAST, "sys_ptrace", "dac_read_search", "checkpoint_restore", "syslog")
    assert check(prefix=more, program=account.synthtrace) == check()


@pytest.mark.pidns
def test_hidepid_is_named_until_a_capability_lifts_it(account):
    run("mount", "-o", "remount,hidepid=2", "/proc")
    hidden = check(prefix=as_user(*LEAST), program=account.synthtrace)["processes"]
    assert "hidepid" in hidden["detail"]
    lifted = check(prefix=as_user(*LEAST, "sys_ptrace"), program=account.synthtrace)["processes"]
    assert lifted["status"] == "ok"


@pytest.mark.pidns
def test_without_btf_the_cure_is_a_file_and_it_works():
    shutil.copy("/sys/kernel/btf/vmlinux", "saved.btf")
    run("mount", "-t", "tmpfs", "empty", "/sys/kernel/btf")
    assert "--btf FILE" in refusal("btf")
    assert check("--btf", "saved.btf")["btf"]["status"] == "ok"
    synthtrace("--btf", "saved.btf", "-o", "perf.data", "--", workload("busy"), 200)
    assert perf.top_symbol(perf.samples("perf.data")) == "busy_alpha"


@pytest.mark.parametrize("path", ["/etc/passwd", "/no/such/file"])
def test_a_btf_file_that_is_none_is_named(path):
    row = check("--btf", path, status=1)["btf"]
    assert row["status"] == "no" and path in row["detail"]


def test_the_portable_hooks_state_their_cost():
    row = check("--hooks", "portable")["hooks"]
    assert row["status"] == "partly" and "every system call" in row["detail"]


def test_hardware_events_are_promised_only_where_they_work():
    result = synthtrace("-e", "cycles", "-o", "perf.data", "--", workload("busy"), 100, status=None)
    assert (result.returncode == 0) == (check()["counters"]["status"] == "ok")
    if result.returncode:
        line, = result.stderr.splitlines()
        assert "'cycles'" in line and "cpu-clock" in line


@pytest.mark.parametrize("arguments", [["--format", "xml"], ["--hooks", "best"], ["now"], ["-z"]])
def test_a_bad_argument_is_quoted(arguments):
    assert f"'{arguments[-1]}'" in synthtrace("check", *arguments, status=2).stderr
