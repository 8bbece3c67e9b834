"""Measures what an outage of the collector costs a host, and whether memory stays flat."""

import argparse
import contextlib
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

STEPS = 5_000_000
ROUNDS = 13
TEN_TIMES_THE_DEFAULT_RATE = "52429"


@contextlib.contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    """Yields a process once it has printed its first line."""
    with subprocess.Popen(command, env=os.environ | env, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            assert process.stdout is not None
            process.stdout.readline()
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def scene(build: Path, steps: int, interval: str | None) -> Iterator[
        tuple["subprocess.Popen[bytes]", "subprocess.Popen[bytes]", str]]:
    """A collector, a host that is tracked unless `interval` is None, and their socket."""
    with tempfile.TemporaryDirectory() as folder:
        socket = f"{folder}/socket"
        env = {} if interval is None else {
            "LD_PRELOAD": str(build / "libheapprof.so"), "HEAPPROF_SOCKET": socket,
            "HEAPPROF_INTERVAL": interval}
        collect = [str(build / "heapprof"), "collect", "--socket", socket, "-o", f"{folder}/out"]
        with running(collect, {}) as collector, \
                running([str(build / "bench/endurance/busy_host"), str(steps)], env) as host:
            yield collector, host, socket


def seconds_taken(build: Path, interval: str | None, fault: signal.Signals | None) -> float:
    with scene(build, STEPS, interval) as (collector, host, _):
        if fault is not None:
            collector.send_signal(fault)
        start = time.monotonic()
        host.communicate(b"\n")
        assert host.returncode == 0
        return time.monotonic() - start


def outage(build: Path) -> None:
    faults = {"running": None, "frozen": signal.SIGSTOP, "killed": signal.SIGKILL}
    ratios: dict[str, list[float]] = {name: [] for name in faults}
    for _ in range(ROUNDS):
        for name, fault in faults.items():
            alone = seconds_taken(build, None, None)
            ratios[name].append(seconds_taken(build, "512k", fault) / alone)
    for name, values in ratios.items():
        print(f"collector {name}: {statistics.median(values):.2f} times the host's time alone "
              f"({min(values):.2f} to {max(values):.2f}; alone {alone:.1f} s)")


def resident_mib(pid: int) -> float:
    found = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found is not None
    return int(found[1]) / 1024


def soak(build: Path, minutes: int) -> None:
    with scene(build, 0, TEN_TIMES_THE_DEFAULT_RATE) as (collector, host, socket), \
            scene(build, 0, None) as (_, twin, _):
        for process in (host, twin):
            assert process.stdin is not None
            process.stdin.close()
        print("minute  host MiB  untracked twin MiB  collector MiB")
        for minute in range(1, minutes + 1):
            time.sleep(60)
            dump = subprocess.run(
                [build / "heapprof", "dump", "--socket", socket, "-o", os.devnull],
                check=True, capture_output=True, text=True)
            print(f"{minute:6} {resident_mib(host.pid):9.1f} {resident_mib(twin.pid):19.1f} "
                  f"{resident_mib(collector.pid):14.1f}  {dump.stderr.strip()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["outage", "soak"])
    parser.add_argument("build", type=Path)
    parser.add_argument("--minutes", type=int, default=10)
    arguments = parser.parse_args()
    if arguments.what == "outage":
        outage(arguments.build.resolve())
    else:
        soak(arguments.build.resolve(), arguments.minutes)


if __name__ == "__main__":
    main()
