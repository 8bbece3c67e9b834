"""Builds the programs of tests/hosts, and checks how they ran and what their profiles hold.

A host's opening comment may have these lines:

    // build: FLAGS                   for the compiler
    // plugin: yes                    built again with -DPLUGIN; the host gets that file's path
    // library: yes                   built again with -DLIBRARY, and linked to the host
    // run-flags: FLAGS               for `heapprof run`
    // expect-live: FUNCTION BYTES    what is live under that function at the end
    // expect-mapped: FUNCTION BYTES  what is resident in its mappings and threads' stacks
    // expect-total: BYTES            what is live in all, give or take a little
    // expect-warning: TEXT           part of a warning that the profile has
    // may-lose-events: yes           otherwise the library must note down every sample
    // not-under: ALLOCATOR...        the host does not work with these, even when not profiled
"""

import dataclasses
import functools
import re
from pathlib import Path

from harness import ALLOCATORS, COMPILED, ROOT, execute

FOLDER = ROOT / "tests" / "hosts"
LOSS_WARNING = "may be wrong by that many samples"


@dataclasses.dataclass(frozen=True)
class Host:
    source: Path

    @property
    def name(self):
        return self.source.stem

    def header(self, key):
        lines = re.findall(rf"^// {key}:(.*)$", self.source.read_text(), re.M)
        return [line.split() for line in lines]

    def words(self, key):
        return [word for line in self.header(key) for word in line]

    @property
    def allocators(self):
        return [name for name in ALLOCATORS if name not in self.words("not-under")]

    @functools.cache
    def build(self, folder=COMPILED / "hosts", cc=("cc",), cxx=("c++",)):
        """Compiles the host once for each folder and pair of compilers; returns its command."""
        folder.mkdir(parents=True, exist_ok=True)
        compiler = [*(cxx if self.source.suffix == ".cc" else cc), "-O2", "-g", "-D_GNU_SOURCE",
                    "-Wall", "-Werror", "-pthread", f"-I{ROOT}", self.source]
        flags = self.words("build")
        program, shared = folder / self.name, folder / f"{self.name}.so"
        for kind in ("plugin", "library"):
            if self.header(kind):
                execute(*compiler, f"-D{kind.upper()}", "-shared", "-fPIC", "-o", shared, *flags,
                        cwd=ROOT)
        linked = ["-Wl,--no-as-needed", shared] if self.header("library") else []
        execute(*compiler, "-o", program, *linked, *flags, cwd=ROOT)
        return (program, shared) if self.header("plugin") else (program,)

    def check(self, result, profile, interval):
        assert result.stdout.split()[-1:] == ["ok"], result.stdout + result.stderr
        assert self.header("expect-live")
        assert "libheapprof" not in "".join(
            profile.mappings[frame.mapping][2]
            for sample in profile.samples for frame in sample.frames if frame.mapping)
        for function, text in self.header("expect-live"):
            expected, seen = int(text), profile.total(function)
            # Five standard errors; a zero must be exact.
            allowed = 5 * (expected * interval) ** 0.5
            assert abs(seen - expected) <= allowed, f"{function}: {seen} live, not {expected}"
        for total in map(int, self.words("expect-total")):
            assert abs(profile.total() - total) <= 5 * (total * interval) ** 0.5 + (1 << 20)
        warnings = "\n".join(profile.warnings)
        for words in self.header("expect-warning"):
            assert " ".join(words) in warnings
        assert self.header("may-lose-events") or LOSS_WARNING not in warnings, warnings


HOSTS = [Host(source) for source in sorted([*FOLDER.glob("*.c"), *FOLDER.glob("*.cc")])]
