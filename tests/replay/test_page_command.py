"""Making the page, and opening it. No browser runs here."""
import base64
import gzip
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support.harness import ROOT, synthtrace, wait_until
from support.page import recording_with_lines
from support.report import report, streamed
from support.users import NOBODY

RECORDING = ROOT / "tests/fixtures/format-2/python.data"


def data_of(page):
    return gzip.decompress(base64.b64decode(re.search(r'id="data"[^>]*>([^<]*)', page)[1]))


def test_it_is_the_same_for_any_number_of_threads_and_from_a_pipe():
    path, options = RECORDING.with_name("python-pipe.data"), ["--format", "html"]
    assert len({report(RECORDING, *options, "-j", threads).stdout for threads in (1, 4)}) == 1
    file, pipe = (data_of(how(path, *options).stdout) for how in (report, streamed))
    assert file[4:].replace(os.fsencode(path), b"standard input") == pipe[4:]


def test_it_holds_source_only_with_the_option_and_only_near_sampled_lines():
    recording = recording_with_lines()

    def data(*options):
        return data_of(report(recording, "--format", "html", *options).stdout)

    assert b"__asm__" not in data()
    assert b"__asm__" in data("--source") and b"far from" not in data("--source")
    os.renames("code.c", "moved/code.c")
    assert b"is missing" in data("--source")
    assert b"__asm__" in data("--source-dir", "moved")


@pytest.mark.parametrize("options, cause", [
    (["--source"], "only a page holds source"), (["--open", "-o", "a.svg"], "--open shows a page"),
    (["--open", "-o", "-", "--format", "html"], "--open shows a page")])
def test_an_option_of_the_page_is_refused_without_one(options, cause):
    assert cause in report(RECORDING, *options, status=2).stderr


def stand_in(folder, name):
    """A browser that notes its user and its argument."""
    program = folder / name
    program.write_text('#!/bin/sh\necho "$(id -u) $1" >"$0.new" && mv "$0.new" "$0.ran"\n')
    program.chmod(0o755)
    return program


def what_ran(program):
    wait_until(program.with_suffix(".ran").exists, "the browser")
    return program.with_suffix(".ran").read_text().strip()


@pytest.mark.parametrize("arguments, page", [(["report", RECORDING], "profile.html"),
                                             (["diff", RECORDING, RECORDING, "-o", "-d.html"],
                                              "-d.html")], ids=["report", "diff"])
def test_open_writes_the_page_and_hands_it_to_xdg_open(arguments, page):
    opener = stand_in(Path.cwd(), "xdg-open")
    synthtrace(*arguments, "--open",
               env={**os.environ, "BROWSER": "", "PATH": f"{Path.cwd()}:{os.environ['PATH']}"})
    assert what_ran(opener) == f"{os.getuid()} {Path(page).resolve()}"
    assert Path(page).read_text().startswith("<!DOCTYPE html>")


def test_without_a_browser_it_says_where_the_page_is():
    said = report(RECORDING, "--open", env={**os.environ, "BROWSER": "/nonexistent"}, status=1)
    assert "wrote profile.html, but /nonexistent cannot be run" in said.stderr
    assert Path("profile.html").exists()


@pytest.mark.privileged
def test_under_sudo_the_browser_runs_as_the_user():
    with tempfile.TemporaryDirectory(prefix="synthtrace-user-") as name:
        os.chown(name, NOBODY, NOBODY)
        browser, page = stand_in(Path(name), "browser"), Path(name, "profile.html")
        report(shutil.copy(RECORDING, name), "--open", "-o", page, env={
            **os.environ, "BROWSER": str(browser), "SUDO_UID": str(NOBODY),
            "SUDO_GID": str(NOBODY)})
        assert what_ran(browser) == f"{NOBODY} {page}" and page.stat().st_uid == NOBODY
