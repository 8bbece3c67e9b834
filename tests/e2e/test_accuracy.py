"""Profiles of programs whose true heap is known."""

import os
import re

import pytest

from harness import (ALLOCATORS, DEFAULT_INTERVAL, LIBRARY, MIB, Profile, assert_estimate,
                     compile_program, execute, profile_run)
from live import sites


@pytest.mark.parametrize("bitset", ["hashed", "exact"])
@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_gigabyte_freed_between_survivors_leaves_nothing(tmp_path, allocator, bitset):
    _, profile = profile_run(tmp_path, compile_program("known_heap.c"), "survivors",
                             flags=["--bitset", bitset, "--seed", 1],
                             env={"LD_PRELOAD": ALLOCATORS[allocator]})
    assert_estimate(profile.total("doomed", "alloc_space"), 6_000_000 * 168)
    assert profile.total("doomed") == profile.total("doomed", "inuse_objects") == 0
    assert_estimate(profile.total("survivor"), 750_000 * 168)
    assert profile.total("survivor") == profile.total("survivor", "alloc_space")


@pytest.mark.parametrize("interval, scale", [(DEFAULT_INTERVAL, 1000), (4096, 100), (1, 20)])
@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_estimates_of_a_known_heap(tmp_path, allocator, interval, scale):
    _, profile = profile_run(tmp_path, compile_program("known_heap.c"), scale,
                             flags=["-i", interval, "--seed", 2],
                             env={"LD_PRELOAD": ALLOCATORS[allocator]})
    mixed = [300000] + [8 + 8 * i for i in range(1, 100)]
    truth = {"tiny": [16] * 4096, "near_interval": [500000], "mixed": mixed,
             "periodic_small": [64 << 10], "periodic_rest": [448 << 10]}
    truth = {site: (sizes, scale) for site, sizes in truth.items()}
    truth |= {"huge": ([100 * MIB], 3), "short_thread": ([20000], 3000)}
    for site, (sizes, times) in truth.items():
        assert_estimate(profile.total(site), sum(sizes) * times, interval)
        error = 0 if interval == 1 else (times * sum(interval / s + 1 for s in sizes)) ** 0.5
        assert abs(profile.total(site, "inuse_objects") - len(sizes) * times) <= 4.5 * error
    assert profile.total("huge") == 300 * MIB


def every_hook(allocator):
    """The program and its environment. jemalloc is linked; the others are preloaded."""
    flags = ["-std=c++17", "-fno-builtin"]
    if allocator == "jemalloc":
        return compile_program("every_hook.cc", *flags, "-DWITH_JEMALLOC", "-ljemalloc"), {}
    return compile_program("every_hook.cc", *flags), {"LD_PRELOAD": ALLOCATORS[allocator]}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_hook_counts_its_block_once_under_its_caller(tmp_path, allocator):
    program, env = every_hook(allocator)
    _, profile = profile_run(tmp_path, program, flags=["-i", 1], env=env)
    cases = re.findall(r" T ((?:keep|gone)_\w+)$", execute("nm", program).stdout, re.M)
    assert len(cases) == (36 if allocator == "jemalloc" else 31)
    for case in cases:
        assert profile.total(case) == (1024 if case.startswith("keep") else 0), case
        assert profile.total(case, "alloc_objects") == 1 + bool(re.search("_(re|r|x)alloc", case))
        assert {s.functions[0] for s in profile.under(case)} <= {case, "aligned_by_posix"}
    assert profile.total("whole_page") == os.sysconf("SC_PAGESIZE")
    assert not any("libheapprof" in path for _, _, path in profile.mappings.values())


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_block_that_passes_two_hooks_is_not_sampled_twice_as_often(tmp_path, allocator):
    program, env = every_hook(allocator)
    _, profile = profile_run(tmp_path, program, flags=["-i", "8k", "--seed", 3], env=env)
    for case in ("new", "new_nothrow", "new_aligned", "new_aligned_nothrow", "reallocarray",
                 "calloc"):
        assert_estimate(profile.total(f"many_{case}"), 4000 * 1024, 8192)


def test_profiles_follow_the_conventions_of_go(tmp_path):
    _, profile = profile_run(tmp_path, compile_program("puppet.c"), "keep a 100 1000000")
    assert profile.types == ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
    assert "inuse_space/bytes[dflt]" in profile.text
    assert "PeriodType: space bytes\nPeriod: 524288\n" in profile.text
    sample, = profile.under("site_a")
    assert sample.labels["process"] == "puppet" and sample.labels["bytes"].startswith("1000000")
    assert sample.frames[0].file.endswith("puppet.c") and sample.frames[0].line > 0
    assert sample.functions[0] == "site_a" and sample.functions[-1] == "_start"


def test_the_peak_is_the_moment_of_the_highest_total(tmp_path):
    steps = ["keep a 10 1000", "keep b 50 1000", "free b", "keep c 20 1000", "free a"]
    _, profile = profile_run(tmp_path, compile_program("puppet.c"), *steps, flags=["-i", 1])
    assert sites(profile) == [0, 0, 20000]
    assert sites(Profile(tmp_path / "out" / "peak.pb.gz")) == [10000, 50000, 0]


def test_the_peak_of_several_processes_is_one_that_happened(stage):
    collector = stage.collector()
    first, second = stage.puppet(), stage.puppet()
    stage.pids()
    collector.freeze()  # so that it reads both streams at once
    for _ in range(3):
        second.do("keep b 7 1000", "free b")
        first.do("keep a 5 1000")
        second.do("keep c 1 1000")
        first.do("free a")
    collector.thaw()
    assert sites(stage.dump("--peak")) == [0, 7000, 2000]


def test_children_that_came_and_went_in_turn_do_not_add_up_to_a_peak(stage):
    collector = stage.collector()
    host = stage.puppet()
    host.do("keep a 100 100")
    stage.pids()
    collector.freeze()
    host.do(*["fork", "keep b 1 5000", "exit"] * 200)
    collector.thaw()
    assert sites(stage.dump("--peak")) == [10000, 5000, 0]
    assert sites(collector.stop()) == [10000, 200 * 5000, 0]


def test_a_seed_repeats_a_run(tmp_path):
    def values(run, seed):
        _, profile = profile_run(tmp_path / run, compile_program("puppet.c"), "keep a 20000 1000",
                                 flags=["-i", "4k", "--seed", seed])
        return [sample.values for sample in profile.samples]

    assert values("first", 5) == values("again", 5) != values("other", 6)


def test_a_pair_of_malloc_and_free_gains_at_most_20_instructions(stage):
    def instructions(pairs, **env):
        result = execute("valgrind", "--tool=callgrind", f"--callgrind-out-file={stage.folder}/cg",
                         compile_program("pairs.c"), pairs, env=env)
        return int(re.search(r"Collected : (\d+)", result.stderr)[1])

    collector = stage.collector()
    tracked = {"LD_PRELOAD": LIBRARY, "HEAPPROF_SOCKET": stage.socket, "HEAPPROF_SEED": 1}
    added = (instructions(2_000_000, **tracked) - instructions(0, **tracked)
             - instructions(2_000_000) + instructions(0)) / 2_000_000
    print(f"instructions added to a pair: {added:.2f}")
    assert_estimate(collector.stop().total("main", "alloc_space"), 159_000_000)
    assert added <= 20


@pytest.mark.parametrize("flags", [("-std=c99",), ("-O0", "-no-pie", "-fno-pie"),
                                   ("-Wextra",)])
def test_the_public_interface(tmp_path, flags):
    program = compile_program("uses_api.c", *flags, compiler="c++" if "-Wextra" in flags else "cc")
    execute(program)
    _, profile = profile_run(tmp_path, program, flags=["-i", 1])
    totals = {site: profile.total(site) for site in
              ("make_pool", "from_pool", "before_pause", "while_paused", "after_resume")}
    assert totals == {"make_pool": 100000, "from_pool": 50000, "before_pause": 0,
                      "while_paused": 0, "after_resume": 3000}
