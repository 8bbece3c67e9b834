"""The parts of the suite that run whole programs."""

import importlib.util
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from figures import Figure
from micro import setups_of
from setups import (HEAPTRACK, JEMALLOC_PROFILER, ON_JEMALLOC, ON_TCMALLOC, PLAIN,
                    TCMALLOC_SAMPLER, TIMED_LOCK, Cost, Job, Setup, jemalloc_profiler,
                    wait_for_file)
from suite import Suite

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"
# Cachegrind counts as callgrind does, and sooner, since it keeps no call graph.
CACHEGRIND = ["--tool=cachegrind", "--cache-sim=no"]

PROFILERS = {
    "heapprof": (PLAIN.tracked(), PLAIN),
    "heapprof on jemalloc": (ON_JEMALLOC.tracked(), ON_JEMALLOC),
    "jemalloc's profiler": (JEMALLOC_PROFILER, ON_JEMALLOC),
    "tcmalloc's sampler": (TCMALLOC_SAMPLER, ON_TCMALLOC),
}


def python(scale: float) -> Job:
    return Job([sys.executable, "-s", str(WORKLOADS / "round_trip.py"), str(int(50000 * scale))],
               {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "1"})


def sqlite(scale: float) -> Job:
    return Job(["sqlite3", "-bail", ":memory:", f".parameter set @rows {int(200000 * scale)}",
                f".read '{WORKLOADS / 'insert_and_index.sql'}'"])


def compiler(_: float) -> Job:
    """The compiler proper, since heaptrack would not follow g++ into it."""
    plan = subprocess.run(["g++", "-###", "-O2", "-S", "-o", "out.s", WORKLOADS / "word_count.cc"],
                          check=True, capture_output=True, text=True).stderr
    return Job(shlex.split(next(line for line in plan.splitlines() if "cc1plus" in line)))


def redis(scale: float) -> Job:
    def load(folder: Path) -> None:
        wait_for_file(folder / "redis")
        for client in (["redis-benchmark", "-n", str(int(80000 * scale)), "-P", "32", "-c", "1",
                        "-r", "100000", "-d", "100", "-t", "set,get,lpush,hset"],
                       ["redis-cli", "shutdown", "nosave"]):
            subprocess.run([client[0], "-s", str(folder / "redis"), *client[1:]], check=True,
                           stdout=subprocess.DEVNULL)

    # One client and a slow timer, so that the server's work depends little on its speed.
    return Job(["redis-server", "--port", "0", "--unixsocket", "redis", "--save", "", "--hz", "1",
                "--activerehashing", "no"], client=load)


PROGRAMS: dict[str, Callable[[float], Job]] = {
    "python3": python, "sqlite3": sqlite, "g++": compiler, "redis": redis}


def jobs(suite: Suite, scale: float) -> dict[str, Job]:
    if suite.smoke:
        return {"sqlite3": sqlite(0.2)}
    return {name: program(scale) for name, program in PROGRAMS.items()}


def program_instructions(suite: Suite) -> None:
    table = suite.table("Instructions added to whole programs, %")
    for name, job in jobs(suite, 0.3).items():
        counts = suite.count_instructions(job, setups_of(PROFILERS), CACHEGRIND)
        for column, (profiled, plain) in PROFILERS.items():
            table.put(name, column, (counts[profiled][0] / counts[plain][0] - 1) * 100)
    for name, limit in ("python3", 1.6), ("sqlite3", 0.45):
        suite.at_most(limit, f"Instructions added to {name}, %",
                      table.rows[name]["heapprof"].median)


def python_instructions(suite: Suite) -> None:
    """With the interpreter's own allocator. memray is measured if this Python can import it."""
    script = [str(WORKLOADS / "round_trip.py"), "5000" if suite.smoke else "30000"]
    peers = {"tracemalloc, 1 frame": ["-X", "tracemalloc=1"],
             "tracemalloc, 25 frames": ["-X", "tracemalloc=25"]}
    environment = {"PYTHONHASHSEED": "1"}
    if (memray := importlib.util.find_spec("memray")) is not None:
        environment["PYTHONPATH"] = str(Path(str(memray.origin)).parents[1])
        peers["memray"] = ["-m", "memray", "run", "-q", "--no-compress"]
        peers["memray, small objects too"] = [*peers["memray"], "--trace-python-allocators"]

    def count(setup: Setup, flags: list[str], *arguments: str) -> Figure:
        job = Job([sys.executable, "-s", *flags, *arguments], environment)
        return suite.count_instructions(job, [setup], CACHEGRIND)[setup][0]

    # Without the same run on no records, memray would be charged for importing itself.
    def work(setup: Setup, flags: list[str]) -> Figure:
        return count(setup, flags, *script) - count(setup, flags, script[0], "0")

    table, plain = suite.table("Instructions added to Python's work, %"), work(PLAIN, [])
    rows: list[tuple[str, Setup, list[str]]] = [
        ("heapprof", PLAIN.tracked(), []), ("--python off", PLAIN.tracked(python="off"), []),
        *((name, PLAIN, flags) for name, flags in peers.items())]
    for name, setup, flags in rows:
        table.put(name, "added", (work(setup, flags) / plain - 1) * 100)
    suite.at_most(5, "Instructions added to Python with its small objects, %",
                  table.rows["heapprof"]["added"].median)


def programs(suite: Suite) -> None:
    table = suite.table("CPU time of whole programs, profiled over unprofiled")
    extra = suite.table("The same runs under heapprof, in milliseconds")
    for name, job in jobs(suite, 1).items():
        costs = suite.interleave(job, setups_of(PROFILERS), rounds=5)
        cpu = {setup: Figure.of(cost.cpu for cost in runs) for setup, runs in costs.items()}
        for column, (profiled, plain) in PROFILERS.items():
            table.put(name, column, cpu[profiled] / cpu[plain])
        tracked = costs[PLAIN.tracked()]
        draining = Figure.of(cost.draining_cpu for cost in tracked)
        extra.put(name, "the program's CPU", cpu[PLAIN.tracked()] * 1000)
        extra.put(name, "the collector's CPU meanwhile", draining * 1000)
        extra.put(name, "its CPU to name and write profiles",
                  (Figure.of(cost.collector_cpu for cost in tracked) - draining) * 1000)


def lock(suite: Suite) -> None:
    """The share of a thread's time in the lock tells how many such threads would saturate it."""
    table = suite.table("The library's lock, at the default interval")
    loops = {"two threads that fill 1 KiB blocks":
             suite.benchmark("allocation", "BM_Fill/.*:2$", 1),
             "two threads of bare 8 KiB pairs":
             suite.benchmark("allocation", "BM_Malloc/8192/.*:2$", 1)}
    for name, job in (jobs(suite, 1) | ({} if suite.smoke else loops)).items():
        costs = suite.interleave(job, [TIMED_LOCK], rounds=5)[TIMED_LOCK]
        held = Figure.of(cost.lock_held / cost.samples for cost in costs)
        rate = Figure.of(cost.samples / cost.cpu for cost in costs)
        table.put(name, "ns held for a sample and its free", held * 1e9)
        table.put(name, "samples a second that saturate it",
                  Figure.of(1 / seconds for seconds in held.rounds))
        table.put(name, "samples per CPU second", rate)
        table.put(name, "held by 64 such threads, %", held * rate * 64 * 100)
    suite.at_most(100, "Time in the lock for 64 threads of the busiest program, %", max(
        table.rows[name]["held by 64 such threads, %"].median for name in jobs(suite, 1)))


MEASURES: dict[str, Callable[[Cost], float]] = {
    "run": lambda cost: cost.wall,
    "until written": lambda cost: cost.wall + cost.finishing,
    "all CPU": lambda cost: cost.cpu + cost.collector_cpu,
}


def subshells(suite: Suite) -> None:
    """heaptrack is no peer here: it does not follow a fork, and a subshell can hang in it."""
    table = suite.table("A script with 1,500 subshells: time over that of the unprofiled script")
    setups = {"-i 1": PLAIN.tracked(interval="1")}
    if not suite.smoke:
        setups |= {"-i 16k": PLAIN.tracked(interval="16k"),
                   "jemalloc's profiler, every block": jemalloc_profiler(interval_log2=0)}
    job = Job(["bash", str(WORKLOADS / "subshells.sh"), "20" if suite.smoke else "1500"])
    costs = suite.interleave(job, [PLAIN, *setups.values()], rounds=5)
    for label, measure in MEASURES.items():
        plain = Figure.of(map(measure, costs[PLAIN]))
        for row, setup in setups.items():
            table.put(row, label, Figure.of(map(measure, costs[setup])) / plain)
    suite.at_most(2, "1,500 subshells with -i 1, over unprofiled",
                  table.rows["-i 1"]["until written"].median)


def every_block(suite: Suite) -> None:
    table = suite.table("Recording every block: time over that of the unprofiled program")
    setups = {"-i 1": PLAIN.tracked(interval="1", python="off"), "heaptrack": HEAPTRACK}
    for name, job in jobs(suite, 1).items():
        costs = suite.interleave(job, [PLAIN, *setups.values()], rounds=3)
        for label, measure in MEASURES.items():
            plain = Figure.of(map(measure, costs[PLAIN]))
            for column, setup in setups.items():
                table.put(name, f"{column}, {label}", Figure.of(map(measure, costs[setup])) / plain)
        row = table.rows[name]
        suite.at_least(2, f"Speed of {name} with -i 1 over its speed under heaptrack",
                       (row["heaptrack, until written"] / row["-i 1, until written"]).median)
