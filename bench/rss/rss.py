"""Measures what it costs to account for mappings, thread stacks and resident pages."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def follow(build: Path, folder: str, mebibytes: int, seconds: int) -> str:
    command = [f"{build}/heapprof", "run", "-o", folder, "--", f"{build}/bench/rss/resident"]
    with subprocess.Popen([*command, str(mebibytes)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as collector:
        assert collector.stdout is not None and collector.stdout.readline() == b"full\n"
        before, start = cpu_seconds(collector.pid), time.monotonic()
        time.sleep(seconds)
        share = (cpu_seconds(collector.pid) - before) / (time.monotonic() - start)
    report = json.loads(subprocess.check_output(
        [f"{build}/heapprof", "report", folder, "--format", "json"]))
    seen = report["memory"][0]["mapping_bytes"] >> 20
    return f"| {mebibytes} MiB | {seen} MiB | {share:.1%} | 2% |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--mebibytes", type=int, default=4096)
    parser.add_argument("--seconds", type=int, default=30)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([build / "heapprof", "run", "-o", f"{folder}/calls", "--",
                        build / "bench/rss/calls"], check=True, stderr=subprocess.DEVNULL)
        print("\n| Resident | Found in mappings | Collector's CPU, of one core | Target |\n"
              + "|---" * 4 + "|", flush=True)
        print(follow(build, f"{folder}/resident", arguments.mebibytes, arguments.seconds))


if __name__ == "__main__":
    main()
