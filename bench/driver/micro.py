"""The parts of the suite that run bench/allocation and bench/parts."""

import dataclasses
import itertools

from figures import Figure
from setups import (JEMALLOC_PROFILER, ON_JEMALLOC, ON_TCMALLOC, PLAIN, TCMALLOC, TCMALLOC_SAMPLER,
                    Setup, jemalloc_profiler)
from suite import Suite, reported

# In the order in which they run.
PAIRS = {
    "malloc+free, 80 B": "BM_Malloc/80",
    "malloc+free, 0.5 KiB": "BM_Malloc/512",
    "malloc+free, 8 KiB": "BM_Malloc/8192",
    "calloc+free, 80 B": "BM_Calloc/80",
    "new+delete, 80 B": "BM_New/80",
    "realloc, growing to 4 KiB": "BM_Realloc/4096",
}
ALL_PAIRS = f"({'|'.join(PAIRS.values())})(/iterations:[0-9]+)?(/threads:1)?$"

# Each profiler, with what it is compared against.
PAIR_PROFILERS = {
    "heapprof": (ON_JEMALLOC.tracked(), ON_JEMALLOC),
    "heapprof, exact": (ON_JEMALLOC.tracked(bitset="exact"), ON_JEMALLOC),
    "jemalloc's profiler": (JEMALLOC_PROFILER, ON_JEMALLOC),
    "tcmalloc's sampler": (TCMALLOC_SAMPLER, ON_TCMALLOC),
}


def setups_of(profilers: dict[str, tuple[Setup, Setup]]) -> list[Setup]:
    return list(dict.fromkeys(setup for pair in profilers.values() for setup in reversed(pair)))


def count_per_pair(suite: Suite, pattern: str, iterations: int,
                   profilers: dict[str, tuple[Setup, Setup]]) -> dict[str, list[Figure]]:
    """The instructions that each profiler adds to an iteration of each matching benchmark."""
    job = dataclasses.replace(suite.benchmark("allocation", pattern),
                              environment={"BENCH_ITERATIONS": str(iterations)})
    counts = suite.count_instructions(job, setups_of(profilers), [
        "--tool=callgrind", "--toggle-collect=loop_BM_*", "--dump-after=at_depth_without_fp"])
    return {name: [(more - fewer) / iterations for more, fewer in zip(counts[on], counts[off])]
            for name, (on, off) in profilers.items()}


def pair_instructions(suite: Suite) -> None:
    table = suite.table("Instructions added per pair, on jemalloc (tcmalloc for its sampler)")
    iterations = 1 << (12 if suite.smoke else 20)
    profilers = {"heapprof": PAIR_PROFILERS["heapprof"]} if suite.smoke else PAIR_PROFILERS
    for column, counts in count_per_pair(suite, ALL_PAIRS, iterations, profilers).items():
        for row, added in zip(PAIRS, counts, strict=True):
            table.put(row, column, added)
    if not suite.smoke:
        small = table.rows["malloc+free, 80 B"]
        suite.at_most(10.5, "Instructions added per 80 B pair", small["heapprof"].median)
        suite.at_most(11.5, "The same with the exact bitset", small["heapprof, exact"].median)
        for calls, limit in ("new+delete", 12), ("calloc+free", 13):
            suite.at_most(limit, f"The same for {calls}",
                          table.rows[f"{calls}, 80 B"]["heapprof"].median)


def sample_instructions(suite: Suite) -> None:
    """Blocks of 8 KiB at an interval of 64 bytes: each is sampled, and each needs a new draw."""
    table = suite.table("Instructions for a sample and its free, 20 frames deep")
    profilers = {"heapprof": (ON_JEMALLOC.tracked(interval="64"), ON_JEMALLOC)}
    if not suite.smoke:
        profilers["jemalloc's profiler"] = (jemalloc_profiler(interval_log2=6), ON_JEMALLOC)
        profilers["tcmalloc's sampler"] = (
            Setup(TCMALLOC, (("TCMALLOC_SAMPLE_PARAMETER", "64"),)), ON_TCMALLOC)
    pattern = "BM_Malloc/8192/.*threads:1$"
    counts = count_per_pair(suite, pattern, 1 << (10 if suite.smoke else 15), profilers)
    for column, (added,) in counts.items():
        table.put("malloc+free, 8 KiB", column, added)
    suite.at_most(1200, "Instructions for a sample and its free", counts["heapprof"][0].median)


def pairs(suite: Suite) -> None:
    table = suite.table("CPU nanoseconds added per pair, on jemalloc (tcmalloc for its sampler)")
    job = suite.benchmark("allocation", ALL_PAIRS, 0.02)
    costs = suite.interleave(job, setups_of(PAIR_PROFILERS), rounds=15)
    for row, name in PAIRS.items():
        table.put(row, "jemalloc alone", reported(costs[ON_JEMALLOC], name))
        for column, (profiled, plain) in PAIR_PROFILERS.items():
            table.put(row, column, reported(costs[profiled], name) - reported(costs[plain], name))
    for size, limit in ("0.5 KiB", 0.35), ("8 KiB", 0.15):
        added = table.rows[f"malloc+free, {size}"]
        suite.at_most(limit, f"Time added at {size}, over what jemalloc's profiler adds",
                      added["heapprof"].median / added["jemalloc's profiler"].median)


def scaling(suite: Suite) -> None:
    table = suite.table("CPU nanoseconds per malloc+free pair, by threads, on jemalloc")
    setups = {"untracked": ON_JEMALLOC, "tracked": ON_JEMALLOC.tracked()}
    costs = suite.interleave(suite.benchmark("allocation", "BM_Malloc/", 0.02),
                             list(setups.values()), rounds=15)
    for row, name in list(PAIRS.items())[:3]:
        for column, setup in setups.items():
            one, two = (reported(costs[setup], f"{name}/threads:{count}") for count in (1, 2))
            table.put(row, f"{column}, one", one)
            table.put(row, f"{column}, two / one", two / one)
    ratios = table.rows["malloc+free, 0.5 KiB"]
    suite.at_most(1.05, "Cost per 0.5 KiB pair at two threads over one, relative to untracked",
                  (ratios["tracked, two / one"] / ratios["untracked, two / one"]).median)


def threads(suite: Suite) -> None:
    table = suite.table("Four threads with 1,000 blocks of 1 KiB each, at an interval of 200,000")
    allocators = {"glibc": PLAIN, "jemalloc": ON_JEMALLOC}
    for (allocator, plain), name in itertools.product(
            allocators.items(), ("BM_ShortLived", "BM_LongLived", "BM_CrossThread")):
        row, tracked = f"{name}, {allocator}", plain.tracked(interval="200000")
        peers = [jemalloc_profiler(interval_log2=18)] if plain == ON_JEMALLOC else []
        costs = suite.interleave(suite.benchmark("allocation", name, 0.05),
                                 [plain, tracked, *peers], rounds=15)
        for clock, field in ("CPU", "cpu_time"), ("wall", "real_time"):
            untracked = reported(costs[plain], f"{name}_NoTracking", field)
            table.put(row, f"NoTracking {clock}, µs", untracked / 1000)
            table.put(row, f"Tracking, {clock} ratio",
                      reported(costs[tracked], f"{name}_Tracking", field) / untracked)
            for peer in peers:
                table.put(row, f"jemalloc's profiler at 262,144, {clock} ratio",
                          reported(costs[peer], f"{name}_NoTracking", field) / untracked)
        if name != "BM_CrossThread":
            suite.at_most(1.05, f"{name} on {allocator}, tracked over untracked CPU time",
                          table.rows[row]["Tracking, CPU ratio"].median)


def heaps(suite: Suite) -> None:
    table = suite.table("CPU nanoseconds on a heap of 1 KiB blocks in random order, on jemalloc")
    setups = {"untracked": ON_JEMALLOC, "hashed": ON_JEMALLOC.tracked(),
              "exact": ON_JEMALLOC.tracked(bitset="exact")}
    small, large = (41943, 419430) if suite.smoke else (419430, 4194304)
    costs = suite.interleave(suite.benchmark("allocation", f"BM_BigHeap/({small}|{large})/"),
                             list(setups.values()), rounds=3)
    for work, field in ("free+malloc", "pair_ns"), ("free all", "free_ns"):
        for column, setup in setups.items():
            before, after = (reported(costs[setup], f"BM_BigHeap/{blocks}", field)
                             for blocks in (small, large))
            table.put(f"{work}, {small / 2**20:.1f} GiB", column, before)
            table.put(f"{work}, {large / 2**20:.1f} GiB", column, after)
            table.put(f"{work}, growth", column, after / before)
    growth = table.rows["free+malloc, growth"]
    suite.at_most(1, "Growth in cost per pair on a tenfold heap, relative to untracked",
                  (growth["hashed"] / growth["untracked"]).median)


def bitsets(suite: Suite) -> None:
    table = suite.table("The test in free on its own: CPU nanoseconds, at random addresses")
    sizes = [1000] if suite.smoke else [1000, 10000, 100000, 1000000]
    pattern = f"BM_Bitset/.*/({'|'.join(map(str, sizes))})(/threads:2)?$"
    costs = suite.interleave(suite.benchmark("parts", pattern, 0.02), [PLAIN], rounds=3)[PLAIN]
    for kind in "hashed", "exact", "locked map":
        for size in sizes:
            row, name = f"{kind}, {size:,} live", f"BM_Bitset/{kind.upper().replace(' ', '_')}"
            for probe in "hit", "miss", "contended":
                table.put(row, probe, reported(costs, f"{name}/{probe.upper()}/{size}"))
            for column, field in ("false hits, %", "false_hit_percent"), ("KiB", "resident_kib"):
                table.put(row, column, reported(costs, f"{name}/MISS/{size}", field))


def walker(suite: Suite) -> None:
    table = suite.table("A warm walk: CPU nanoseconds per frame")
    costs = suite.interleave(suite.benchmark("parts", "BM_Walk/", 0.01), [PLAIN], rounds=9)[PLAIN]
    for code in "with", "without":
        for depth in 20, 100:
            row = f"{depth} frames {code} frame pointers"
            for mode in "hybrid", "unw_backtrace", "libunwind", "fp":
                name = f"BM_Walk/{mode}/{code}_fp/{depth}"
                if mode != "fp" or code == "with":
                    table.put(row, mode, reported(costs, name) / reported(costs, name, "frames"))
        times = table.rows[f"20 frames {code} frame pointers"]
        suite.at_most(1, f"The hybrid walker over unw_backtrace, {code} frame pointers",
                      (times["hybrid"] / times["unw_backtrace"]).median)


def collector(suite: Suite) -> None:
    table = suite.table("The collector, with every block recorded and freed in random order")
    setup = ON_JEMALLOC.tracked(interval="1")
    blocks = 20000 if suite.smoke else 2000000
    job = suite.benchmark("allocation", f"BM_ManyBlocks/{blocks}/")
    costs = suite.interleave(job, [setup], rounds=5)[setup]
    rate = Figure.of(2 * blocks / 1e6 / cost.draining_cpu for cost in costs)
    memory = Figure.of(cost.collector_growth / blocks for cost in costs)
    table.put(f"{blocks:,} live samples", "million events per CPU second", rate)
    table.put(f"{blocks:,} live samples", "bytes per live sample", memory)
    suite.at_least(2, "Million events per CPU second of the collector", rate.median)
    suite.at_most(100, "The collector's bytes per live sample", memory.median)


def footprint(suite: Suite) -> None:
    table = suite.table("What a process pays once, on glibc")

    def measure(row: str, name: str, field: str, unit: float, rounds: int) -> float:
        job = suite.benchmark("allocation", f"{name}/", 0.05)
        costs = suite.interleave(job, [PLAIN, PLAIN.tracked(), ON_JEMALLOC, JEMALLOC_PROFILER],
                                 rounds)
        plain, tracked, jemalloc, peer = (reported(runs, name, field) / unit
                                          for runs in costs.values())
        table.put(row, "untracked", plain)
        table.put(row, "added", tracked - plain)
        table.put(row, "added to jemalloc by its profiler", peer - jemalloc)
        return (tracked - plain).median

    suite.at_most(0.7, "Milliseconds added to starting a process",
                  measure("Running /bin/true, wall ms", "BM_StartProcess", "real_time", 1e6, 15))
    heap = f"BM_Footprint/{1 << (14 if suite.smoke else 20)}"
    suite.at_most(2, "MiB of resident memory added on a 1 GiB heap",
                  measure("Resident MiB with a 1 GiB heap", heap, "resident_kib", 1024, 3))
