"""Runs a sanitized test program apart from the user's files, with a time limit."""
import os
import platform
import signal
import subprocess
import tempfile
from typing import Sequence

from tools.test.results import BUILD, ROOT


def run(command: Sequence[str], timeout: float) -> tuple[int, str]:
    """Returns the exit status and the output. Nothing in the program's session outlives it."""
    # Older sanitizer runtimes crash under the 32 bits of address randomization of newer kernels.
    fixed = ["setarch", platform.machine(), "-R"]
    if subprocess.run([*fixed, "true"], stderr=subprocess.DEVNULL).returncode:
        fixed = []
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as log:
        env = dict(os.environ, HOME=home, TMPDIR=home, SYNTHTRACE_BUILD=str(BUILD))
        env.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
        child = subprocess.Popen([*fixed, *command], cwd=ROOT, env=env, start_new_session=True,
                                 stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            child.wait(timeout)
        except subprocess.TimeoutExpired:
            os.write(log.fileno(), f"\nno result after {timeout} seconds\n".encode())
        finally:
            try:
                os.killpg(child.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
        status = child.wait()
        log.seek(0)
        return status, log.read().decode(errors="backslashreplace")
