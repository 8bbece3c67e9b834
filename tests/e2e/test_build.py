"""What makes `make` rebuild. The real makefiles run on a tree of a few tiny sources."""

import shutil

import pytest

from harness import ROOT, execute

SOURCES = {
    "tools/main.c": '#include <stdio.h>\n#include "src/base/word.h"\n'
                    "int main(void) { puts(WORD); }\n",
    "src/base/word.h": '#ifndef WORD\n#define WORD "plain"\n#endif\n',
    "src/base/part.c": "int part;\n",
    "alloc_hooks/hook.c": "int hook;\n",
    "alloc_hooks/exports.map": "{ global: *; };\n",
}


class Tree:
    def __init__(self, folder):
        self.folder = folder
        for pattern in ("Makefile", "tests/tests.mk", "tools/*/*.mk", "src/preload/*/*.txt"):
            for path in ROOT.glob(pattern):
                self.write(path.relative_to(ROOT), path.read_text())
        for name, text in SOURCES.items():
            self.write(name, text)
        self.write("build/dependencies-found", "")

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def make(self, *arguments, **options):
        return execute("make", "COLLECTOR_LIBS=", *arguments, cwd=self.folder,
                       env={"MAKEFLAGS": "", "CFLAGS": "-O0"}, **options)

    def output(self):
        return execute(self.folder / "build/heapprof").stdout


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


def test_a_change_of_cflags_rebuilds_and_so_does_its_undoing(tree):
    flags = """CFLAGS=-DWORD='"it  is"'"""
    for arguments, word in [([], "plain"), ([flags], "it  is"), ([], "plain")]:
        tree.make(*arguments)
        assert tree.output() == f"{word}\n"
        tree.make("--question", *arguments)


@pytest.mark.parametrize("setting", [
    "CPPFLAGS=-DX", "LDFLAGS=-s", "SANITIZE=-fsanitize=undefined", "VERSION=9", "HOOK_FLAGS=",
    f"CC={shutil.which('cc')}", "COLLECTOR_LIBS=-lm"])
def test_any_other_setting_rebuilds(tree, setting):
    tree.make()
    commands = tree.make(setting).stdout
    assert "-o build/heapprof " in commands and "-o build/libheapprof.so " in commands


@pytest.mark.parametrize("source, result", [
    ("tools/extra.c", "heapprof"), ("src/base/extra.c", "collector.a"),
    ("alloc_hooks/extra.c", "libheapprof.so"), ("src/preload/os/extra.c", "libheapprof.so"),
    ("src/preload/os/extra.c", "host.a")])
def test_a_deleted_source_leaves_what_it_was_in(tree, source, result):
    def holds_it():
        tree.make(f"build/{result}")
        return "soon_deleted" in execute("nm", tree.folder / "build" / result).stdout

    tree.write(source, "int soon_deleted;\n")
    assert holds_it()
    (tree.folder / source).unlink()
    assert not holds_it()


def test_a_deleted_header_fails_the_source_that_needs_it(tree):
    tree.make()
    (tree.folder / "src/base/word.h").unlink()
    assert "word.h" in tree.make(status=2).stderr
