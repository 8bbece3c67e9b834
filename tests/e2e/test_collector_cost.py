"""What the collector holds follows what is live, and its work is in proportion to its input."""

import os
import re
from pathlib import Path

import pytest

from harness import BUILD, LIBRARY, MIB, compile_program, execute, heapprof, wait_until
from live import sites
from recordings import report
from web import Site


@pytest.mark.parametrize("work, count", [("fork", 20000), ("children", 1000), ("jit", 5000)])
def test_eight_times_the_work_takes_about_eight_times_the_instructions(tmp_path, work, count):
    def instructions(size):
        result = execute("valgrind", "--tool=callgrind", f"--callgrind-out-file={tmp_path}/cg",
                         BUILD / "tests/cost/work", work, size)
        return int(re.search(r"Collected : (\d+)", result.stderr)[1])

    start = instructions(0)
    # Quadratic work would take 64 times as many.
    assert instructions(8 * count) - start < 12 * (instructions(count) - start)


def test_a_child_that_has_ended_holds_nothing_that_it_only_inherited(stage):
    """As in redis, which forks for each BGSAVE while its cache turns over."""
    host = stage.run_puppet("-i", 1)
    for _ in range(15):
        host.do("free a", "keep a 10 1000", "fork", "keep b 1 100", "exit")
    host.finish()
    result = report(stage.folder / "run")
    assert result["live_together_bytes"] == 10000
    assert result["live_bytes"] == 10000 + 15 * 100
    heapprof("check", stage.folder / "run", "--max-live", 11500)
    heapprof("check", stage.folder / "run", "--max-live", 11499, status=1)


def open_files(collector):
    links = []
    for link in Path(f"/proc/{collector.process.pid}/fd").iterdir():
        try:
            links.append(os.readlink(link))
        except FileNotFoundError:
            pass
    return " ".join(links)


def test_the_binaries_of_ended_processes_are_let_go_and_their_names_stay(stage):
    collector = stage.collector()
    build_id = b"ABCDEFGHABCDEFGHABCD"
    program = compile_program("puppet.c", f"-Wl,--build-id=0x{build_id.hex()}").read_bytes()
    for number in range(10):
        stage.program = stage.folder / f"build{number}"
        stage.program.write_bytes(program.replace(build_id, build_id[:-1] + bytes([number])))
        stage.program.chmod(0o755)
        host = stage.puppet()
        host.do("keep a 1 100")
        wait_until(lambda: str(stage.program) in open_files(collector), "the binary to be opened")
        host.finish()
        stage.program.unlink()
    wait_until(lambda: "/build" not in open_files(collector), "the binaries to be closed")
    assert sites(collector.stop()) == [1000, 0, 0]


def test_the_jit_names_of_ended_processes_are_let_go_but_for_those_in_stacks(stage):
    # So that memory which the collector frees leaves its RSS.
    site = Site(stage, env={"MALLOC_MMAP_THRESHOLD_": 4096, "MALLOC_TRIM_THRESHOLD_": 4096})
    before = site.metrics()["collector_memory_bytes"]
    result = execute(compile_program("moving_code.c"), "map", "/tmp", "crowded", status=-9, env={
        "LD_PRELOAD": LIBRARY, "HEAPPROF_SOCKET": stage.socket, "HEAPPROF_INTERVAL": 1})
    wait_until(lambda: site.metrics()["collector_memory_bytes"] > before + 40 * MIB, "the names")
    Path(result.stdout.strip()).unlink()
    wait_until(lambda: site.metrics()["collector_memory_bytes"] < before + 20 * MIB,
               "the names to be freed")
    assert site.collector.stop().total("second") == 100003


def test_a_scrape_is_of_one_moment(stage):
    """Parca takes a profile that has a duration for a difference."""
    site = Site(stage)
    stage.puppet().do("keep a 1 100")
    for page in "heap", "allocs":
        profile = site.profile(page)
        assert sites(profile) == [100, 0, 0] and "Duration" not in profile.text
