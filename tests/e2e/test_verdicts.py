"""Whether real programs get the right answer to "is it a leak, and where?"."""

import functools
import re
import subprocess
import time

import pytest

from harness import MIB, Profile, compile_program, execute, heapprof, wait_until
from recordings import (assert_near, by_name, leaky_shop, record, report, running, sound_shop,
                        two_callers, verdicts)


def test_only_the_leak_is_growing():
    result = report(leaky_shop())
    assert verdicts(result) == {"load_catalog": "startup", "cache_insert": "plateau",
                                "open_session": "growing", "export_orders": "transient"}
    sites = by_name(result)
    leak = sites["open_session"]
    assert abs(leak["bytes_per_second"] - 4 * MIB) <= leak["error_bytes_per_second"] < MIB
    for name, truth in [("load_catalog", 64), ("cache_insert", 96), ("open_session", 48)]:
        assert_near(sites[name]["live_bytes"], sites[name]["error_bytes"], truth * MIB)


def test_the_peak_holds_the_spike():
    assert Profile(leaky_shop() / "peak.pb.gz").total("export_orders") == 512 * MIB
    top = report(leaky_shop(), "--peak")["sites"][0]
    assert (top["function"], top["live_bytes"], top["error_bytes"]) == (
        "export_orders", 512 * MIB, 0)


def test_ages_and_lifetimes_tell_the_kinds_apart():
    sites = by_name(report(leaky_shop()))
    for site in sites.values():
        assert sum(site["live_bytes_by_age"]) == site["timeline"][-1] == site["live_bytes"]
        assert sum(site["freed_bytes_by_lifetime"]) == site["allocated_bytes"] - site["live_bytes"]
    assert sites["load_catalog"]["live_bytes_by_age"][-1] == sites["load_catalog"]["live_bytes"]
    assert all(sites["open_session"]["live_bytes_by_age"])
    assert sum(sites["export_orders"]["freed_bytes_by_lifetime"][2:6]) == 512 * MIB  # 1 ms to 1 s


def test_the_summary_and_the_text_report_lead_to_the_leak():
    for text in (leaky_shop() / "summary").read_text(), heapprof("report", leaky_shop()).stdout:
        answer = text.split("1 call path keeps growing, in shop (pid ")[1].splitlines()[1]
        assert "MiB/s ± " in answer and "open_session  shop.c:" in answer


def test_a_finding_shows_the_callers_that_grow():
    text = heapprof("report", two_callers()).stdout
    assert re.search(r"  new_record  two_callers.c:\d+\n +called from   "
                     r"handle_request  two_callers.c:\d+ < main  two_callers.c:", text)
    assert "load_table" not in text


@functools.cache
def late_leak():
    """Returns the recording, and the time at which the leak began."""
    folder = record(compile_program("late_leak.c"), interval=1)
    [finding] = report(folder)["findings"]
    return folder, finding["from_seconds"]


def test_from_and_to_choose_the_time_that_is_judged():
    folder, began = late_leak()
    before, during = int(800 * began), int(1300 * began)
    assert report(folder, "--to", f"{before}ms")["answer"] == "bounded"
    [finding] = report(folder, "--from", f"{during}ms")["findings"]
    assert finding["from_seconds"] > 1.15 * began
    assert finding["grown_bytes"] < report(folder)["findings"][0]["grown_bytes"]
    assert "; growth is judged from 1.0 s to 3.0 s" in heapprof(
        "report", folder, "--from", "1s", "--to", "3s").stdout


def test_a_pool_may_have_been_filled_for_others():
    [finding] = report(late_leak()[0])["findings"]
    assert (finding["function"], finding["advice"]) == (
        "take_note", ["g_slice_alloc is a pool: this path may only have filled it for others."])
    assert report(two_callers())["findings"][0]["advice"] == []


def test_own_says_whose_code_is_blamed():
    def blamed(*flags):
        [finding] = report(late_leak()[0], *flags)["findings"]
        return finding["function"], finding["allocated_in"]
    assert blamed() == ("take_note", "g_slice_alloc")
    assert blamed("--own", "/glib-2.0/") == ("refill", None)


def test_a_short_run_without_a_leak():
    result = report(sound_shop())
    assert result["headline"] == "No growth was found."
    assert verdicts(result)["cache_insert"] == "plateau"


def test_a_program_whose_blocks_are_brief_is_not_said_to_idle():
    result = report(record(compile_program("growth_kinds.c"), "serve_on", 5))
    assert result["answer"] == "bounded" and result["live_bytes"] > 5 * MIB


def test_a_collector_remembers_what_grew_long_ago(stage):
    collector = stage.collector()
    stage.puppet()
    execute(compile_program("growth_kinds.c"), "forget_mapping", 2,
            env={"LD_PRELOAD": stage.library, "HEAPPROF_SOCKET": stage.socket})
    time.sleep(5)  # so that it has lived for under a third of the recording
    collector.stop()
    assert report(collector.output)["findings"][0]["function"] == "forget_mapping"


def test_thin_evidence_comes_with_advice_that_works():
    command = compile_program("shop.c"), 2, 1
    leak = by_name(report(record(*command)))["open_session"]
    assert leak["verdict"] == "unknown"
    interval = leak["advice"].split("use -i ")[1].split(",")[0]
    assert verdicts(report(record(*command, interval=interval)))["open_session"] == "growing"


@pytest.mark.parametrize("mode, count, at_once", [("together", 3, 3), ("in-turn", 2, 1),
                                                  ("tidy", 1, 1)])
def test_workers_are_judged_over_their_own_lives(mode, count, at_once):
    result = report(record(compile_program("workers.c"), mode, count, 2, interval="128k"))
    sites = by_name(result)
    assert verdicts(result) == {"take_job": "growing", "build_table": "startup"}
    leak, table = sites["take_job"], sites["build_table"]
    assert_near(leak["bytes_per_second"], leak["error_bytes_per_second"], at_once * 16 * MIB)
    assert (leak["live_bytes"] == 0) == (mode == "tidy")
    assert max(leak["timeline"]) <= 1.1 * leak["peak_bytes"]  # an end is rounded to a tick
    assert max(table["timeline"]) == table["live_bytes"]  # once, however many share it


@pytest.mark.parametrize("limit, verdict", [
    ([], "growing"), (["--maxmemory", "48mb", "--maxmemory-policy", "allkeys-lru"], "plateau")])
def test_redis(tmp_path, limit, verdict):
    socket = tmp_path / "redis.sock"
    server = ["redis-server", "--port", 0, "--unixsocket", socket, "--save", "", *limit]
    with running(tmp_path / "out", *server) as run:
        wait_until(socket.exists, "redis")
        # Runs of redis-benchmark can share a seed, so each round has keys of its own.
        for turn in range(30):
            execute("redis-benchmark", "-s", socket, "-r", 10 ** 9, "-n", 5000, "-c", 1, "-P", 50,
                    "set", f"{turn}:__rand_int__", "x" * 1000)
            with pytest.raises(subprocess.TimeoutExpired):
                run.wait(0.1)
        execute("redis-cli", "-s", socket, "shutdown", "nosave")
        assert run.wait(60) == 0
    top = report(tmp_path / "out")["sites"][0]
    assert (top["function"].endswith("StringObject"), top["verdict"]) == (True, verdict)
    # Debian's redis-server is a link to redis-check-rdb.
    assert top["module"].endswith("/redis-server")
    assert "redis-check-rdb" not in heapprof("report", tmp_path / "out").stdout
    assert "malloc" in report(tmp_path / "out", "--no-fold")["sites"][0]["function"]
