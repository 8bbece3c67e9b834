"""The lint step that keeps folders from including what they may not, on trees of a few files."""

import sys

import pytest

from harness import ROOT, execute

HEADERS = ["src/base/a.h", "src/model/a.h", "src/linux/a.h", "src/ingest/a.h", "src/preload/os/a.h",
           "src/preload/b/a.h", "include/a.h", "tools/a.h", "tests/a.h"]


def check(folder, name, text, status):
    for path, contents in [*((header, "") for header in HEADERS), (name, f"\n{text}\n")]:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(contents)
    return execute(sys.executable, ROOT / "tools/scripts/check_layers.py", cwd=folder,
                   status=status).stderr


@pytest.mark.parametrize("name, text, complaint", [
    ("src/heap/x.c", '#include "src/linux/a.h"', ":2: src/heap may not include src/linux"),
    ("src/heap/x.h", '# include "../linux/a.h"', ":2: src/heap may not include src/linux"),
    ("src/outputs/http/x.c", "#include <src/ingest/a.h>", ":2: src/outputs may not include"),
    ("src/outputs/x.c", '#include "tools/a.h"', ":2: src/outputs may not include tools"),
    ("src/preload/b/x.c", '#include "src/base/a.h"', ":2: src/preload may not include src/base"),
    ("bitset/x.c", '#include "src/preload/b/a.h"', ":2: bitset may not include src/preload"),
    ("tools/x.c", '#include "src/preload/os/a.h"', ":2: tools may not include src/preload"),
    ("tools/x.c", '#include "tests/a.h"', ":2: tools may not include tests"),
    ("src/new/x.c", "", ":1: src/new has no rule"),
    ("tools/x.c", """f('"', "/proc/%d/maps");""", ":2: only src/linux and src/preload may name"),
    ("src/base/files.c", 'opendir("/proc");', ":2: only src/linux"),
    ("src/symbols/x.c", 'f("%s/proc/self/exe");', ":2: only src/linux"),
])
def test_a_breach_fails_and_is_placed(tmp_path, name, text, complaint):
    assert check(tmp_path, name, text, 1).startswith(name + complaint)


@pytest.mark.parametrize("name, text", [
    ("src/heap/x.c", '#include <stdio.h>\n#include "src/model/a.h"\n#include "src/base/a.h"'),
    ("alloc_hooks/x.c", '#include "src/preload/os/a.h"\n#include "include/a.h"'),
    ("bitset/x.c", '#include "src/preload/os/a.h"'),
    ("src/preload/os/x.c", 'open("/proc/self/maps");'),
    ("src/linux/x.c", 'open("/proc/self/maps");'),
    ("tools/x.c", '// Not "/proc/self".\nsay("cannot read /proc/1"); f("src/process.h");'),
])
def test_what_the_rules_allow_passes(tmp_path, name, text):
    assert check(tmp_path, name, text, 0) == ""
