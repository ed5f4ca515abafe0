"""Runs a function as pid 1 of fresh PID and mount namespaces, where -a sees only the test."""
import ctypes
import os
import pickle
import signal
import sys
import tempfile
import traceback

import pytest

CLONE_NEWNS, CLONE_NEWPID = 0x20000, 0x20000000
MS_REC, MS_PRIVATE = 0x4000, 0x40000
PR_SET_PDEATHSIG = 1

libc = ctypes.CDLL(None, use_errno=True)


def checked(result, what):
    if result:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def in_child(function):
    """Returns what function() returned in a forked child, which dies with this process."""
    with tempfile.TemporaryFile() as outcome:
        pid = os.fork()
        if not pid:
            try:
                libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
                outcome.write(pickle.dumps(attempt(function)))
                for stream in outcome, sys.stdout, sys.stderr:
                    stream.flush()
            finally:
                os._exit(0)
        try:
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        finally:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        outcome.seek(0)
        kind, value = pickle.load(outcome)
    if kind == "skipped":
        pytest.skip(value)
    if kind == "failed":
        pytest.fail(value, pytrace=False)
    return value


def attempt(function):
    try:
        return "returned", function()
    except pytest.skip.Exception as skip:
        return "skipped", skip.msg
    except BaseException as error:
        if isinstance(error, pytest.fail.Exception) and not error.pytrace:
            return "failed", error.msg
        return "failed", traceback.format_exc()


def call(function):
    """
    Returns function()'s result, which must pickle. Its mounts and processes end with it.
    For a whole test, use the marker pidns; this is for a fixture that several tests share.
    """
    def as_init():
        checked(libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None), "make mounts private")
        checked(libc.mount(b"proc", b"/proc", b"proc", 0, None), "mount /proc")
        return function()

    def as_parent():
        if libc.unshare(CLONE_NEWNS | CLONE_NEWPID):
            pytest.skip(f"cannot make a PID namespace: {os.strerror(ctypes.get_errno())}")
        return in_child(as_init)

    return in_child(as_parent)
