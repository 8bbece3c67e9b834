"""Measures a collector that holds many processes while both its pages are scraped every second."""

import argparse
import contextlib
import http.client
import os
import re
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

MIB = 1 << 20


def fetch(port: int, path: str) -> bytes:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
        client.request("GET", path)
        response = client.getresponse()
        assert response.status == 200, response.status
        return response.read()


def metrics(port: int) -> dict[str, float]:
    pairs = re.findall(r"^heapprof_(\w+) (\S+)$", fetch(port, "/metrics").decode(), re.M)
    return {name: float(value) for name, value in pairs}


def scrape(port: int, seconds: int) -> list[float]:
    """How long each profile took to arrive."""
    end, delays = time.monotonic() + seconds, []
    while time.monotonic() < end:
        asked = time.monotonic()
        fetch(port, "/debug/pprof/allocs")
        delays.append(time.monotonic() - asked)
        metrics(port)
        time.sleep(max(0, asked + 1 - time.monotonic()))
    return delays


def watch_memory(pid: int, readings: list[float], stop: threading.Event) -> None:
    """Anonymous MiB, read often enough to see a copy of the heap come and go."""
    while not stop.wait(0.02):
        status = Path(f"/proc/{pid}/status").read_text()
        readings.append(int(status.split("RssAnon:")[1].split()[0]) / 1024)


def measure(port: int, memory: list[float], count: int, seconds: int) -> str:
    scrape(port, seconds // 2)
    before, start = metrics(port), time.monotonic()
    delays = scrape(port, seconds // 2)
    after, span = metrics(port), time.monotonic() - start
    assert after["processes"] == count
    rate = {name: (after[name] - before[name]) / span for name in after}
    tenth = len(memory) // 10
    fifth, last = (statistics.mean(memory[i * tenth:(i + 1) * tenth]) for i in (4, 9))
    return (f"| {count} | {after['live_bytes'] / MIB / 1024:.1f} GiB | {rate['events_total']:,.0f} "
            f"| {after['lost_events_total']:.0f} | {rate['collector_cpu_seconds_total']:.1%} "
            f"| {fifth:.0f} MiB | {last:.0f} MiB | {max(memory):.0f} MiB "
            f"| {statistics.median(delays) * 1000:.0f} ms |")


def run(build: Path, count: int, seconds: int) -> str:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        collector = stack.enter_context(subprocess.Popen(
            [build / "heapprof", "collect", "--socket", f"{folder}/socket", "-o", f"{folder}/out",
             "--http", "0"], stderr=subprocess.PIPE, text=True))
        stack.callback(collector.kill)
        assert collector.stderr is not None
        port = int(re.findall(r":(\d+)/", collector.stderr.readline())[0])
        env = {"LD_PRELOAD": str(build / "libheapprof.so"), "HEAPPROF_SOCKET": f"{folder}/socket"}
        memory: list[float] = []
        stop = threading.Event()
        watcher = threading.Thread(target=watch_memory, args=(collector.pid, memory, stop))
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(stop.set)
        lifeline, held_end = os.pipe()
        stack.callback(os.close, lifeline)
        try:
            for _ in range(count):
                stack.enter_context(
                    subprocess.Popen([build / "bench/scale/worker"], stdin=lifeline, env=env))
            row = measure(port, memory, count, seconds)
        finally:
            os.close(held_end)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--seconds", type=int, default=600, help="rates are of the second half")
    parser.add_argument("--processes", type=int, nargs="+", default=[500])
    arguments = parser.parse_args()
    print("| Processes | Their live heap | Events a second | Lost | CPU, of one core "
          "| Own memory in the fifth tenth | In the last | At most | Median scrape |")
    print("|---" * 9 + "|", flush=True)
    for count in arguments.processes:
        print(run(arguments.build.resolve(), count, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
