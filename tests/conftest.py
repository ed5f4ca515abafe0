"""What holds for every test: its own HOME and folder, no process left behind, and the markers."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import harness, pidns, users  # noqa: E402
from tools.test import results  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run the tests marked heavy")


def pytest_collection_modifyitems(config, items):
    """Tests meant for another kind of run are left out; a skip is for what this run lacks."""
    elsewhere = {"host_only" if harness.IN_GUEST else "guest"}
    if not config.getoption("--heavy"):
        elsewhere.add("heavy")
    left_out = [item for item in items if elsewhere & {m.name for m in item.iter_markers()}]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
    # Many short tests at the end keep every worker busy until then.
    items.sort(key=lambda item: (bool(item.get_closest_marker("last")),
                                 item.path.parent.name == "replay"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("privileged") or item.get_closest_marker("pidns"):
        harness.need_root()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not pyfuncitem.get_closest_marker("pidns"):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    pidns.call(lambda: pyfuncitem.obj(**arguments))
    return True


def pytest_runtest_logreport(report):
    # A worker's reports come to the main process too.
    if (report.when == "call" or not report.passed) and "PYTEST_XDIST_WORKER" not in os.environ:
        results.note(report.outcome, report.nodeid)
    # A guest that crashes or runs out of time never gets to the summary.
    if report.failed and harness.IN_GUEST:
        print(f"\n{report.nodeid} failed:\n{report.longreprtext}", flush=True)


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """Fixtures wider than one test must not see the real ~/.debug either."""
    os.environ["HOME"] = str(tmp_path_factory.mktemp("home"))
    for name in list(os.environ):
        if name.startswith(("SUDO_", "PERF_", "DEBUGINFOD_", "XDG_", "MAKE", "MFLAGS")) \
                or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(PERF_CONFIG_NOSYSTEM="1", LC_ALL="C.UTF-8")
    yield
    harness.reap()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, request):
    """The test's HOME. The test runs in tmp_path, and what it spawned ends with it."""
    path = tmp_path / "home"
    path.mkdir()
    monkeypatch.setenv("HOME", str(path))
    monkeypatch.chdir(tmp_path)
    older, failed = len(harness.spawned), request.session.testsfailed
    yield path
    harness.reap(keep=older)
    # The caches of a whole run are more than a guest's disk holds.
    if request.session.testsfailed == failed:
        shutil.rmtree(path / ".debug", ignore_errors=True)


@pytest.fixture
def perf_cache(home):
    """On another file system, since a hard link would change the ctime of everybody's libraries."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        (home / ".debug").symlink_to(folder)
        yield


@pytest.fixture
def sysctl():
    """sysctl(name, value) holds until the test ends. Only a guest's kernel is ever changed."""
    before = {}

    def change(name, value):
        assert harness.IN_GUEST
        path = Path("/proc/sys", *name.split("."))
        before.setdefault(path, path.read_text())
        path.write_text(str(value))

    yield change
    for path, value in reversed(before.items()):
        path.write_text(value)


@pytest.fixture
def cgroup():
    """A new, empty cgroup. It goes with the guest."""
    assert harness.IN_GUEST
    return Path(tempfile.mkdtemp(dir="/sys/fs/cgroup"))


@pytest.fixture
def account(home, monkeypatch, sysctl):
    """An unprivileged user, in whose home the test runs, and whom CAP_PERFMON lets take samples."""
    if harness.IN_GUEST:
        sysctl("kernel.perf_event_paranoid", 2)
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("kernel.perf_event_paranoid is above 2, so CAP_PERFMON gives no samples")
    user = users.Account()
    monkeypatch.setenv("HOME", str(user.home))
    monkeypatch.chdir(user.home)
    yield user
    shutil.rmtree(user.home)
