"""The check of the source tree's layout, which `make lint` runs, finds each kind of fault."""
import sys
from pathlib import Path

import pytest

from support.harness import ROOT, run

SOUND = {"src/base/buffer.h": "struct buffer {\n};\n", "src/base/buffer.c": '#include "buffer.h"\n',
         "bpf/messages.h": "",
         "src/cli/help.h": '#include <stdio.h>\n#include "base/buffer.h"\n/* struct buffer { */\n'}


def check(files, status):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return run(sys.executable, ROOT / "tools/layout.py", status=status).stderr


def test_a_sound_tree_passes():
    assert check(SOUND, status=0) == ""


@pytest.mark.parametrize("name, text, said", [
    ("src/model/a.c", '#include "cli/help.h"\n', "cli is not below model"),
    ("src/model/a.c", '#include "../cli/help.h"\n', "cli is not below model"),
    ("src/unwind/deeper/a.c", '#include "bpf/messages.h"\n', "bpf is not below unwind"),
    pytest.param("src/base/a.c", "\n" * 4998, "src/base/ has 5001 lines", id="too large"),
    ("src/novel/a.c", "", "no place in FOLDERS"),
    ("src/model/buffer.c", "", "the file name buffer is in src/base/ and src/model/"),
    ("src/model/a.c", "struct buffer {\n};\n", "struct buffer is in src/base/buffer.h and"),
])
def test_a_fault_is_named(name, text, said):
    assert said in check({**SOUND, name: text}, status=1)
