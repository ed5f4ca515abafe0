"""The versions of PHP that conda-forge and a newer Debian have. `make interpreters` gets them."""
import json
import re
from collections import Counter

import pytest

from support.harness import ROOT, need_program, run
from support.interpreters import PHP, assert_same_shares, fetched
from support.python_stacks import record
from tools import interpreters

pytestmark = [pytest.mark.privileged, pytest.mark.host_only, pytest.mark.heavy]
VERSIONS = [version for version in interpreters.VERSIONS if version.startswith("php")]
each_version = pytest.mark.parametrize("version", VERSIONS)


def php(version):
    return [*fetched(version), "-n"]


@each_version
def test_every_shape_has_the_chain_that_php_gives(version):
    PHP.assert_every_shape(php(version))


@each_version
def test_frames_take_the_place_of_the_loop_around_a_callback(version):
    PHP.assert_places(php(version))


@each_version
@pytest.mark.parametrize("mode", ["tracing", "function"])
def test_compiled_code_has_its_frames_and_its_native_callers(version, mode):
    """From 8.5, opcache is built in."""
    found = interpreters.root(version).glob("lib/php/**/opcache.so")
    PHP.assert_jit([*php(version), *(f"-dzend_extension={path}" for path in found)], mode)


def test_an_exec_goes_from_one_version_into_another():
    """Debian's can call exec, and its layout differs from that of 8.5."""
    PHP.record([need_program("php"), "-n"], "names", "exec", fetched("php-8.5")[0], "warm_up",
               "plain", least=200)


@pytest.mark.parametrize("version", [name for name in VERSIONS if name in interpreters.CONDA])
def test_the_offsets_are_those_of_the_headers(version):
    fetched(version)
    headers = interpreters.root(version) / "include/php"
    run("cc", "-w", "-D_GNU_SOURCE", f"-I{ROOT}", ROOT / "tests/php/php_layout_check.c", "-o",
        "check", *(f"-I{headers}/{folder}" for folder in ("", "main", "Zend", "TSRM")))
    run("./check")


PARSER = """
    require "PhpParser/autoload.php";
    function measured($profiler) {
        $parser = (new PhpParser\\ParserFactory)->create(1);
        $text = file_get_contents("PhpParser/ParserAbstract.php", true);
        $profiler->start();
        while (getrusage()["ru_utime.tv_sec"] < 8)
            (new PhpParser\\PrettyPrinter\\Standard)->prettyPrintFile($parser->parse($text));
        $profiler->stop();
    }
    $profiler = new ExcimerProfiler;
    $profiler->setEventType(EXCIMER_CPU);
    $profiler->setPeriod(0.001);
    measured($profiler);
    foreach ($profiler->getLog() as $entry) {
        $names = array_map(fn($call) => $call["function"] ?? "", $entry->getTrace());
        echo str_repeat(json_encode($names) . "\\n", $entry->getEventCount());
    }"""


def test_the_top_ten_functions_have_the_shares_that_excimer_gives():
    """
    Both watch one run of PHP-Parser. Excimer sees no function that is written in C, and stops only
    at calls and jumps, which moves time into short callees. So this compares time with callees.
    Its timer is a thread, which is late unless a CPU is free.
    """
    if "excimer" not in run(need_program("php"), "-m").stdout:
        pytest.skip("no Excimer: install php-excimer and php-parser")
    samples, printed = record("php", "-r", PARSER)
    ours = [[frame["name"] for frame in sample["php_stack"] if frame["file"]]
            for sample in samples if "measured" in PHP.names([sample])]
    sides = ours, [json.loads(line) for line in printed.splitlines()]
    totals = [Counter(name for stack in side
                      for name in {re.split(r"::|\\", name)[-1] for name in stack}
                      if name.isidentifier()) for side in sides]
    assert_same_shares(*totals, counts=[len(side) for side in sides])
