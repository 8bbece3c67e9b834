"""Profiles and the summary say what they could not see, and say nothing when they saw it all."""

import os
import re
import signal
import subprocess
import sys

import pytest

from harness import MIB, Profile, compile_program, profile_run, wait_until
from live import Puppet, sites
from recordings import report


def test_a_whole_profile_says_so(tmp_path):
    result, profile = profile_run(tmp_path, compile_program("puppet.c"), "keep a 100 1000000")
    for said in ("lost events: 0", "cut stacks: 0.0% of live bytes", "processes not followed: 0"):
        assert said in profile.comments and said in result.stderr
        assert said in Profile(tmp_path / "out" / "peak.pb.gz").comments
    assert not profile.warnings and "warning" not in result.stderr


def test_the_share_of_cut_stacks_is_given(tmp_path):
    (source := tmp_path / "deep.c").write_text("""
        #include <stdlib.h>
        void *volatile kept;
        void dive(int depth) { if (depth > 0) dive(depth - 1); else kept = malloc(1 << 20); }
        int main(void) { dive(200); kept = malloc(3 << 20); }""")
    result, profile = profile_run(tmp_path, compile_program(source, "-O0"), flags=["-i", 1])
    assert "cut stacks: 25.0% of live bytes" in profile.comments
    assert "25% of the live bytes have cut stacks" in result.stderr


def test_an_unknown_allocator_in_the_executable_is_named(tmp_path):
    (tmp_path / "own.c").write_text(
        "#include <stddef.h>\nvoid *__libc_malloc(size_t);\n"
        "void *malloc(size_t size) { return __libc_malloc(size); }\n")
    result, profile = profile_run(tmp_path, compile_program("puppet.c", tmp_path / "own.c"))
    assert re.search("allocator linked into the executable.*Link the allocator dynamically",
                     " ".join(profile.warnings))
    assert "linked into the executable" in result.stderr


def test_memory_that_bypasses_malloc_is_named(stage):
    output = stage.collector().output
    stage.puppet().do(f"map {200 * MIB}")
    stage.puppet(env={"HEAPPROF_MAPPINGS": "off"}).do(f"map {300 * MIB}")
    wait_until((output / "recording.gz").exists, "a checkpoint")

    def measured():
        result = report(output)
        parts = [each["mapping_bytes"] + each["allocator_bytes"] for each in result["memory"]]
        mapped = sum(each["mapping_bytes"] for each in result["memory"])
        return sum(parts) >= 500 * MIB and mapped >= 200 * MIB and result

    result = wait_until(measured, "the memory to be measured")
    unrecorded, recorded = sorted(result["memory"], key=lambda each: each["mapping_bytes"])
    assert recorded["mapping_bytes"] == 200 * MIB
    assert unrecorded["allocator_bytes"] >= 300 * MIB and "not recorded" in unrecorded["notes"][0]
    warning, = [line for line in result["warnings"] if "of anonymous memory" in line]
    assert f"pid {unrecorded['pid']}" in warning


@pytest.mark.parametrize("interval, blocks", [(1, 700_000), (512 << 10, 6_000_000)])
def test_the_overhead_of_small_blocks_is_not_taken_for_such_memory(stage, interval, blocks):
    output = stage.collector().output
    stage.puppet(interval).do(f"keep a {blocks} 8")
    held = sites(stage.dump())[0]

    def measured():
        result = report(output)
        return any(reading["live_bytes"] >= held and reading["rss_bytes"] > 32 * blocks
                   for reading in result["memory"]) and result

    wait_until((output / "recording.gz").exists, "a checkpoint")
    warnings = wait_until(measured, "a reading of the whole heap")["warnings"]
    assert "anonymous memory" not in " ".join(warnings) + stage.dump().text


def test_a_program_that_cannot_be_followed_is_counted_and_its_forerunners_heap_is_gone(stage):
    host = Puppet(stage, [stage.heapprof, "run", "-i", 1, "-o", "out", "--socket", stage.socket,
                          "--", "env", "-i", stage.program], stderr=subprocess.PIPE)
    wait_until(lambda: not stage.pids(), "the exec to be noticed")
    host.finish()
    profile = Profile(stage.folder / "out" / "exit.pb.gz")
    assert "processes not followed: 1" in profile.comments
    assert "lacks LD_PRELOAD" in " ".join(profile.warnings)
    assert profile.total() == 0 < profile.total(value="alloc_space")


def test_a_spawned_program_that_never_connects_is_named_but_a_child_from_before_is_not(stage):
    spawn = "import os, sys; os.waitpid(os.posix_spawn(sys.argv[1], ['p'], {}), 0)"
    host = Puppet(stage, ["sh", "-c", 'sleep 30 >&- 2>&- & exec "$@"', "-", stage.heapprof, "run",
                          "-o", "out", "--socket", stage.socket, "--", sys.executable, "-c", spawn,
                          stage.program], stderr=subprocess.PIPE)
    stage.callback(os.killpg, host.process.pid, signal.SIGKILL)
    profile = wait_until(lambda: (dump := stage.dump()).warnings and dump, "the warning")
    assert "processes not followed: 1" in profile.comments
    assert f"puppet (pid {host.pid}) never connected" in profile.warnings[0]


def test_a_collector_that_nobody_reached_says_so(stage):
    collector = stage.collector()
    collector.stop()
    assert "no process connected" in collector.log.read_text()
