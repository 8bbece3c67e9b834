"""Times heapprof's symbol reader beside nm, addr2line and llvm-symbolizer.

Usage: compare.py BUILD_FOLDER
"""

import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DWARF_BYTES = 200_000_000
ADDRESSES = 10_000
SCRIPT = "const kept = []; for (let i = 0; i < 100; i++) kept.push(Buffer.allocUnsafeSlow(65536))"

Command = list[str | Path]


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def measure(command: Command, stdin: str | Path = os.devnull) -> tuple[float, float]:
    """Seconds, and peak resident MiB."""
    environment = {k: v for k, v in os.environ.items() if k != "DEBUGINFOD_URLS"}
    with open(stdin) as source:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=source, stdout=subprocess.DEVNULL,
                                 stderr=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed with wait status {status}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def dwarf_size(binary: Path) -> int:
    return sum(map(int, re.findall(r"^\.debug_\w+ +(\d+)", output("size", "-A", binary), re.M)))


def large_binary(folder: Path) -> Path:
    """Compiles one unit, makes its symbols local so that copies do not merge, and links many."""
    unit, local, binary = folder / "unit.o", folder / "local.o", folder / "large.so"
    if binary.exists() and dwarf_size(binary) >= DWARF_BYTES:
        return binary
    output("g++", "-O2", "-g", "-fPIC", "-fno-gnu-unique", "-c",
           Path(__file__).with_name("unit.cc"), "-o", unit)
    output("ld", "-r", "--force-group-allocation", unit, "-o", local)
    output("objcopy", "--keep-global-symbol=none", local)
    sizes = []
    for copies in (1, 2):
        output("g++", "-shared", *[local] * copies, "-o", binary)
        sizes.append(dwarf_size(binary))
    output("g++", "-shared", *[local] * (DWARF_BYTES // (sizes[1] - sizes[0]) + 1), "-o", binary)
    return binary


def compare_large(build: Path) -> None:
    folder = build / "bench" / "symbols"
    binary = large_binary(folder)
    functions = re.findall(r"^(\w+) (\w+) t ", output("nm", "-S", binary), re.M)
    chance = random.Random(1)
    picks = chance.choices(functions, [int(size, 16) for _, size in functions], k=ADDRESSES)
    addresses = folder / "addresses"
    addresses.write_text("".join(
        f"{int(start, 16) + chance.randrange(int(size, 16)):#x}\n" for start, size in picks))
    tools: dict[str, Command] = {
        "heapprof": [build / "tests" / "symbols" / "resolve", binary],
        "addr2line -fCi": ["addr2line", "-fCi", "-e", binary],
        "llvm-symbolizer": ["llvm-symbolizer", f"--obj={binary}"],
    }
    rounds = [{name: measure(tool, addresses) for name, tool in tools.items()} for _ in range(3)]
    print(f"{ADDRESSES:,} addresses in {dwarf_size(binary) / 1e6:.0f} MB of DWARF:")
    for name in tools:
        seconds, memory = sorted(results[name] for results in rounds)[1]
        print(f"  {name:16} {seconds:6.2f} s {memory:6.0f} MiB")


def compare_node(build: Path) -> None:
    node = Path(shutil.which("node") or sys.exit("node is missing: run tools/setup test")).resolve()
    # Debian's node is a small program on top of libnode, which has only dynamic symbols.
    library = re.search(r"libnode\S* => (\S+)", output("ldd", node))
    nm: Command = ["nm", "-C", "-D", library[1]] if library else ["nm", "-C", node]
    plain: Command = [node, "-e", SCRIPT]
    added, listing = [], []
    for _ in range(15):
        with tempfile.TemporaryDirectory() as out:
            run: Command = [build / "heapprof", "run", "-i", "4096", "-o", f"{out}/profiles", "--"]
            added.append(measure(run + plain)[0] - measure(plain)[0])
        listing.append(measure(nm)[0])
    print(f"heapprof run -i 4096 adds {statistics.median(added) * 1000:.0f} ms to a node script; "
          f"nm -C takes {statistics.median(listing) * 1000:.0f} ms")


if __name__ == "__main__":
    compare_large(Path(sys.argv[1]).resolve())
    compare_node(Path(sys.argv[1]).resolve())
