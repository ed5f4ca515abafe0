"""Running things as someone other than root, with chosen capabilities."""
import os
import shutil
import tempfile
from pathlib import Path

from support import harness

NOBODY = 65534
LEAST = ("bpf", "perfmon")


def as_user(*capabilities, uid=NOBODY):
    """A prefix for a command."""
    granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups",
            f"--inh-caps={granted}", f"--ambient-caps={granted}"]


class Account:
    """A home that belongs to nobody, with the programs in it: the checkout may be out of reach."""

    def __init__(self):
        harness.need_root()
        self.home = Path(tempfile.mkdtemp(prefix="synthtrace-user-"))
        self.home.chmod(0o755)
        os.chown(self.home, NOBODY, NOBODY)
        self.synthtrace = Path(shutil.copy(harness.SYNTHTRACE, self.home / "synthtrace"))
        self.busy = Path(shutil.copy(harness.workload("busy"), self.home))

    def run(self, capabilities, *arguments, **options):
        return harness.run(*as_user(*capabilities), self.synthtrace, *arguments, **options)

    def record(self, capabilities, *arguments):
        return harness.Recording(*arguments, program=self.synthtrace, prefix=as_user(*capabilities))
