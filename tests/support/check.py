"""Holds `synthtrace check` and a failed start to the same story."""
import json
import os

from support import harness


def check(*arguments, prefix=(), program=harness.SYNTHTRACE, status=0):
    """The rows of `check`, by name."""
    result = harness.run(*prefix, program, "check", "--format", "json", *arguments, status=status)
    report = json.loads(result.stdout)
    assert report["can_record"] == (status == 0)
    return {row["name"]: row for row in report["checks"]}


def refusal(row_name, prefix=(), program=harness.SYNTHTRACE):
    """The one line of a start that fails, which must be what `check` says in that row."""
    result = harness.run(*prefix, program, "-o", "refused.data", "--", "touch", "ran", status=1)
    assert not os.path.exists("refused.data") and not os.path.exists("ran")
    row = check(prefix=prefix, program=program, status=1)[row_name]
    assert row["status"] == "no"
    assert result.stderr == f"synthtrace: {row['detail']}; {row['cure']}\n"
    return result.stderr
