"""Checks what each folder includes, and which ones name /proc. Run it from the project's root."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder may include, besides itself and the public headers in include/.
LIBRARY = {
    "include": "",
    "src/common": "",
    "src/preload/os": "src/common",
    "bitset": "src/common src/preload/os",
    "src/preload": "src/common src/preload/os bitset",
    "alloc_hooks": "src/common src/preload/os bitset src/preload",
}
# These may also include src/common and src/base.
COMMAND = {
    "src/base": "",
    "src/linux": "",
    "src/model": "",
    "src/heap": "src/model",
    "src/analysis": "src/model",
    "src/symbols": "src/model src/linux",
    "src/report": "src/model src/analysis",
    "src/ingest": "src/model src/linux src/heap src/symbols",
    "src/outputs": "src/model src/linux src/heap src/symbols src/analysis src/report",
}
COMMAND["tools"] = " ".join(COMMAND)
MAY_INCLUDE = LIBRARY | {name: f"src/common src/base {more}" for name, more in COMMAND.items()}

MAY_NAME_PROC = ("src/linux", "src/preload")
# linkat has no other way to give a name to an O_TMPFILE, and src/base may not include src/linux.
PROC_EXCEPTION = ("src/base/files.c", '"/proc/self/fd/%d"')

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<](.+?)[">]', re.M)
# Comments and characters are matched too, so that a quote inside one starts no string.
TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|'(?:\\.|[^\\'])+'|"(?:\\.|[^\\"])*\"""", re.S)
# A string that is a path, unlike a message that mentions one.
PROC_PATH = re.compile(r'"\S*/proc[/"]')


def folder_of(path: Path) -> str:
    if str(path.parent) in MAY_INCLUDE:
        return str(path.parent)
    return "/".join(path.parts[:2 if path.parts[0] == "src" else 1])


def problems_in(path: Path) -> Iterator[str]:
    folder, text = folder_of(path), path.read_text()
    if folder not in MAY_INCLUDE:
        yield f"{path}:1: {folder} has no rule in {Path(__file__).name}"
        return

    def place(found: re.Match[str]) -> str:
        line = text.count("\n", 0, found.start()) + 1
        return f"{path}:{line}"

    for found in INCLUDE.finditer(text):
        header = next((h for h in (path.parent / found[1], Path(found[1])) if h.is_file()), None)
        other = folder_of(Path(os.path.relpath(header))) if header else folder
        if other not in (folder, "include", *MAY_INCLUDE[folder].split()):
            yield f"{place(found)}: {folder} may not include {other} ({found[1]})"
    for found in TOKEN.finditer(text) if not folder.startswith(MAY_NAME_PROC) else ():
        if PROC_PATH.match(found[0]) and (str(path), found[0]) != PROC_EXCEPTION:
            yield f"{place(found)}: only {' and '.join(MAY_NAME_PROC)} may name {found[0]}"


def main() -> int:
    tops = {folder.split("/")[0] for folder in MAY_INCLUDE}
    paths = sorted(path for top in tops for path in Path(top).rglob("*.[ch]"))
    problems = [problem for path in paths for problem in problems_in(path)]
    if not paths:
        problems.append("there are no sources here: run this from the project's root")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
