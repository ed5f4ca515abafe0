"""A host that runs all five languages, in one recording of the whole machine."""
import re
from pathlib import Path

import pytest

from support import strict
from support.harness import Recording, need_program, run, spawn, synthtrace, wait_until
from support.java_stacks import java
from support.python_stacks import SYSTEM_PYTHON

pytestmark = [pytest.mark.pidns, pytest.mark.host_only]
# Each works and sleeps in turn, until it is killed.
SCRIPTS = {
    "a.py": "import time\ndef in_python(): sum(range(99999)); time.sleep(0.01)\n"
            "while True: in_python()",
    "a.rb": "def in_ruby; 99999.times {}; sleep 0.01; end\nloop { in_ruby }",
    "a.php": "<?php function in_php() { for ($i = 0; $i < 299999; $i++); usleep(10000); }\n"
             "while (true) in_php();",
    "a.js": "function in_javascript() { for (const end = Date.now() + 3; Date.now() < end;); }\n"
            "setInterval(() => in_javascript(), 10);",
}
# A function of each, and the way to it from its thread's root.
EXPECTED = {
    "in_python": r"_start;.*<module> \(a.py\);in_python \(a.py\)",
    "in_ruby": r"_start;.*<main> \(a.rb\);.*in_ruby \(a.rb\)",
    "in_php": r"_start;.*\{main\} \(a.php\);in_php \(a.php\)",
    "in_javascript": r"_start;.*listOnTimeout.*;in_javascript \(a.js\)",
    "Shapes.spin": r"JavaMain;.*;Shapes.main;.*Shapes.spin",
}


def has_every_stack():
    stacks = synthtrace("report", "--wall", "--format", "folded", status=None).stdout
    return all(re.search(stack, stacks) for stack in EXPECTED.values())


def test_each_has_its_frames_for_us_and_for_perf():
    for name, text in SCRIPTS.items():
        Path(name).write_text(text)
    commands = [[SYSTEM_PYTHON, "a.py"], [need_program("ruby"), "a.rb"],
                [need_program("php"), "a.php"], [need_program("node"), "a.js"],
                [*java(), "Shapes", 100000, "plain"]]
    for command in commands[:2]:
        spawn(*command)
    with Recording("-a", "--off-cpu"):
        for command in commands[2:]:
            spawn(*command)
        wait_until(has_every_stack, "a whole stack in every language")
    assert has_every_stack()
    script = run(need_program("perf"), "script", "-i", "perf.data", "-F", "ip,sym").stdout
    assert [name for name in EXPECTED if name not in script] == []
    checked = strict.check("perf.data")
    assert checked.mapped >= 0.95 * checked.samples
