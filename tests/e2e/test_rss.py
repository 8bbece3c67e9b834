"""Each way for RSS to rise gets a finding of its kind, and the parts of RSS add up."""

import functools
import os
import re
import shutil
import subprocess
import time

import pytest

from harness import MIB, Profile, compile_program, execute, heapprof, wait_until
from live import NOBODY, as_user
from recordings import record, report
from web import Site

ANONYMOUS = ["heap_bytes", "overhead_bytes", "mapping_bytes", "stack_bytes", "static_data_bytes",
             "allocator_bytes"]


@functools.cache
def kind(mode, allocator="glibc"):
    flags = ["-Wl,--no-as-needed", "-ljemalloc"] if allocator == "jemalloc" else []
    return record(compile_program("growth_kinds.c", *flags), mode, 3,
                  interval="64k" if mode == "thin_out" else "512k")


@pytest.mark.parametrize("mode, expected, advice", [
    ("forget_mapping", "mapping", None),
    ("map_after_unseen_unmap", "mapping", None),
    ("fill_reserve", "heap", "more and more of it is in use"),
    ("forget_to_join", "thread_stacks", "ended without a join"),
    ("leave_blocked", "thread_stacks", "still blocked")])
def test_the_code_is_named(mode, expected, advice):
    result = report(kind(mode))
    finding, = result["findings"]
    assert (finding["kind"], finding["function"]) == (expected, mode)
    assert finding["file"].endswith("growth_kinds.c")
    # glibc gives back all but the top of the stack of a thread that has ended.
    least, most = (1, 4) if mode == "forget_to_join" else (20, 32)
    assert least * MIB < finding["bytes_per_second"] < most * MIB
    assert [advice in line for line in finding["advice"]] == ([True] if advice else [])
    assert finding["timeline"][-1] > 2 * finding["timeline"][len(finding["timeline"]) // 3] > 0
    heapprof("check", kind(mode), "--no-growth", status=1)


@pytest.mark.parametrize("mode", ["reserve_only", "join_each", "detach_by_default",
                                  "slow_cache"])
def test_what_is_not_resident_or_is_given_back_is_no_growth(mode):
    heapprof("check", kind(mode), "--no-growth")


def test_memory_that_no_hook_sees_is_not_put_down_to_the_allocator_for_sure():
    finding, = report(kind("map_unseen"))["findings"]
    assert (finding["kind"], finding["function"]) == ("allocator", None)
    assert 20 * MIB < finding["bytes_per_second"] < 32 * MIB
    assert "raw system calls" in finding["advice"][0] and "MALLOC_ARENA_MAX" in finding["advice"][1]


def test_where_pages_may_not_be_read_the_report_says_so(stage):
    # The kernel hides the pages of a program that its user may run but not read. This one's main
    # thread also ends early, which leaves its RSS to be found under another.
    program = shutil.copy(compile_program("growth_kinds.c"), stage.folder)
    os.chmod(program, 0o111)
    execute(stage.heapprof, "run", "-o", "out", "--", program, "forget_mapping", 3,
            cwd=stage.folder, **(as_user(NOBODY) if os.geteuid() == 0 else {}))
    finding, = report(stage.folder / "out")["findings"]
    assert finding["kind"] == "allocator"
    assert any("may not read this process's pages" in line for line in finding["advice"])


@pytest.mark.parametrize("allocator, function", [("glibc", None), ("jemalloc", "thin_out")])
def test_survivors_that_keep_rss_high(allocator, function):
    result = report(kind("thin_out", allocator))
    finding, = result["findings"]
    assert (finding["kind"], finding["function"]) == ("allocator", function)
    assert 50 * MIB < finding["grown_bytes"] < 70 * MIB
    assert result["headline"].startswith("RSS stays high after the heap has shrunk")


def test_the_parts_add_up_at_every_moment():
    result = report(kind("forget_mapping"))
    memory, timeline = result["memory"][0], result["timeline"]
    assert sum(memory[part] for part in [*ANONYMOUS, "file_bytes", "shared_bytes"]) == (
        memory["rss_bytes"])
    assert [sum(parts) for parts in zip(*timeline["rss_parts"].values())] == timeline["rss_bytes"]
    assert max(timeline["rss_parts"]["allocator_bytes"]) < 4 * MIB
    # How near the end the last reading was depends on the machine's load.
    assert timeline["rss_parts"]["mapping_bytes"][-1] > memory["rss_bytes"] - 4 * MIB > 40 * MIB


def test_mappings_have_a_profile_of_their_own():
    folder = kind("forget_mapping")
    mapped = Profile(folder / "mapped.pb.gz").total("forget_mapping")
    assert report(folder)["memory"][0]["rss_bytes"] - 4 * MIB < mapped <= 76 * MIB
    assert Profile(folder / "exit.pb.gz").total("forget_mapping") == 0


def test_a_limit_on_rss():
    folder = kind("forget_mapping")
    assert "ok    the highest RSS" in heapprof("check", folder, "--max-rss", "100M").stdout
    assert "of growth_kinds" in heapprof("check", folder, "--max-rss", "70M", status=1).stdout
    assert "--max-rss" in heapprof("check", folder, "--max-peak", "10M", status=2).stderr


def test_a_limit_on_the_heap_does_not_pass_shared_memory():
    folder = record(compile_program("growth_kinds.c"), "forget_shared", 2)
    assert "--max-rss" in heapprof("check", folder, "--max-peak", "10M", status=2).stderr


def test_a_limit_on_rss_covers_a_process_that_ends_before_it_is_read():
    folder = record("sh", "-c", "dd if=/dev/zero of=/dev/null bs=20M count=1; true")
    heapprof("check", folder, "--max-rss", "19M", status=1)


def test_pages_that_children_share_count_once(stage):
    script = ("import os, time\nkept = b'x' * (100 << 20)\n"
              "children = [os.fork() or time.sleep(3) or os._exit(0) for _ in range(3)]\n"
              "time.sleep(3)")
    timeline = report(record("/usr/bin/python3", "-c", script))["timeline"]
    assert 100 * MIB < timeline["rss_bytes"][-len(timeline["rss_bytes"]) // 4] < 160 * MIB


def test_metrics_give_the_findings_and_the_parts(stage):
    site = Site(stage)
    program = stage.start(compile_program("growth_kinds.c"), "forget_mapping", 20, env={
        "LD_PRELOAD": stage.library, "HEAPPROF_SOCKET": stage.socket}, stdout=subprocess.DEVNULL)
    wait_until(lambda: site.metrics().get('answer{answer="growing"}'), "a finding")
    text = site.request("/metrics").data.decode()
    assert re.search(r'^heapprof_finding_bytes_per_second{process="growth_kinds",kind="mapping",'
                     r'function="forget_mapping",place="growth_kinds.c:\d+"} \d{8}$', text, re.M)
    assert re.search(r'process_rss_bytes{process="growth_kinds",part="mapping"} \d{7}', text)
    assert site.profile("mapped").total("forget_mapping") > MIB
    program.kill()
    wait_until(lambda: b"forget_mapping" not in site.request("/metrics").data, "the finding to go")


def test_redis_that_was_filled_and_thinned_out(stage):
    socket = stage.folder / "redis"
    run = stage.start(stage.heapprof, "run", "-o", "out", "--", "redis-server", "--port", 0,
                      "--unixsocket", socket, "--save", "", stdout=subprocess.DEVNULL,
                      stderr=subprocess.DEVNULL)
    wait_until(socket.exists, "redis")

    def ask(*words):
        return execute("redis-cli", "-s", socket, *words).stdout

    began = time.monotonic()
    for command in ["redis.call('set', i, string.rep('x', 400))",
                    "if i % 8 > 0 then redis.call('del', i) end"]:
        for start in range(0, 400000, 20000):
            ask("eval", f"for i = {start}, {start + 19999} do {command} end", 0)
    # Deleting just before the exit would be a clean-up. And redis reads its RSS ten times a second.
    time.sleep(max(1, time.monotonic() - began))
    figures = {name: int(value) for name, value in re.findall(r"(\w+):(\d+)\s", ask("info"))}
    ask("shutdown")
    run.wait()
    finding = report(stage.folder / "out")["findings"][0]
    waste = figures["used_memory_rss"] - figures["used_memory"]
    assert finding["kind"] == "allocator" and abs(finding["grown_bytes"] - waste) < 0.2 * waste


@pytest.mark.parametrize("command", [
    ["node", "-e", "const kept = []; for (let i = 0; i < 2e6; i++) kept.push({i, s: 'n' + i});"
                   "setTimeout(() => process.kill(process.pid, 9), 1500)"],
    ["java", "Keep.java"],
    ["/usr/bin/python3", "-c", "import os, time; kept = [{'n': str(i)} for i in range(700000)];"
                               "time.sleep(1.5); os._exit(0)"],
    ["ruby", "-e", "kept = Array.new(1_000_000) { |i| i.to_s * 20 }; sleep 1.5; exit!"],
], ids=lambda command: command[0].split("/")[-1])
def test_a_runtimes_memory_is_explained(tmp_path, command):
    (tmp_path / "Keep.java").write_text(
        "class Keep { public static void main(String[] a) throws Exception { var kept = new "
        "java.util.ArrayList<int[]>(); while (kept.size() < 400000) kept.add(new int[100]); "
        "Thread.sleep(1500); Runtime.getRuntime().halt(0); } }")
    heapprof("run", "-o", "out", "-i", "64k", "--", *command, cwd=tmp_path, status=None)
    memory = report(tmp_path / "out")["memory"][0]
    anonymous = sum(memory[part] for part in ANONYMOUS)
    print(command[0], anonymous // MIB, memory["allocator_bytes"] / anonymous)
    assert anonymous > 100 * MIB and memory["allocator_bytes"] < anonymous / 10
