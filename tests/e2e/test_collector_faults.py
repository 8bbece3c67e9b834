"""Hosts run on, and the heap comes right, whatever happens to the collector."""

import os
import re
import resource
import subprocess
import time
from pathlib import Path

import pytest

from harness import Profile, execute, heapprof, wait_until
from live import needs_root, sites
from recordings import by_name, report

# At -i 1, far more events than an outbox holds.
FLOOD = "churn 150000"
NO_INODES = "touch $(seq -f filler%g 20)"


def wait_for_heap(stage, host, expected):
    """A replay comes with the next sampled call, once the collector has caught up."""
    def is_right():
        host.do("churn 1")
        profile = stage.dump()
        return sites(profile) == expected and "not caught up" not in profile.text and profile

    return wait_until(is_right, f"the heap to be {expected}")


def lost_events(profile):
    return int(re.search(r"^Comment: lost events: (\d+)$", profile.text, re.M)[1])


def change_heap_during_outage(host):
    host.do(FLOOD, "free b", "keep c 30 100", FLOOD)


@pytest.mark.parametrize("transport", ["socket", "shm"])
def test_frozen(stage, transport):
    collector = stage.collector()
    host = stage.puppet(env={"HEAPPROF_TRANSPORT": transport})
    host.do("keep a 10 100", "keep b 20 100")
    assert sites(stage.dump()) == [1000, 2000, 0]
    collector.freeze()
    change_heap_during_outage(host)
    collector.thaw()
    assert "not caught up" in " ".join(stage.dump().warnings)
    profile = wait_for_heap(stage, host, [1000, 0, 3000])
    assert lost_events(profile) > 0 and "replay restored" in " ".join(profile.warnings)
    assert [profile.total(f"site_{site}", "alloc_space") for site in "abc"] == [1000, 2000, 3000]


def test_lost_events_make_a_recording_incomplete_but_leave_the_history_of_a_block(stage):
    collector = stage.collector()
    host = stage.puppet()
    host.do("keep a 10 100")
    wait_until((collector.output / "recording.gz").exists, "a checkpoint")
    before = wait_until(lambda: "site_a" in by_name(now := report(collector.output)) and now,
                        "the blocks to be saved")
    collector.freeze()
    host.do(FLOOD, FLOOD)
    collector.thaw()
    wait_for_heap(stage, host, [1000, 0, 0])
    collector.stop()
    result = heapprof("check", collector.output, "--max-live", "1T", status=2)
    assert "events were lost" in result.stderr and "warning: puppet" in result.stdout
    # The replay neither counts a block twice nor makes it young again.
    after = report(collector.output)
    history = zip(after["timeline"]["seconds"], by_name(after)["site_a"]["timeline"])
    assert {size for time, size in history if time >= before["duration_seconds"]} == {1000}


def test_a_frozen_collector_is_waited_for_once(stage):
    collector = stage.collector()
    host = stage.puppet()
    stage.pids()
    collector.freeze()

    def sleeps():
        with open(f"/proc/{host.pid}/status") as status:
            return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status.read(), re.M)[1])

    start = sleeps()
    host.do(FLOOD)
    after_first = sleeps()
    host.do("churn 1000000")
    # Waiting is done in naps of 5 ms, so 100 ms is 20 of them. Each command is one more sleep.
    assert after_first - start <= 20 + 2 and sleeps() - after_first <= 2


def test_killed_and_restarted(stage):
    collector = stage.collector()
    host = stage.puppet()
    host.do("keep a 10 100", "keep b 20 100")
    stage.pids()
    collector.kill()
    change_heap_during_outage(host)
    collector = stage.collector()
    wait_for_heap(stage, host, [1000, 0, 3000])
    host.do("free a")
    host.finish()
    assert sites(collector.stop()) == [0, 0, 3000]


def test_one_sampled_call_after_a_restart_is_enough(stage):
    collector = stage.collector()
    host = stage.puppet()
    host.do("keep a 10 100")
    for round_number in (1, 2, 3):
        collector.kill()
        collector = stage.collector()
        time.sleep(0.1)  # a least time: longer than the host's pause between tries
        host.do("keep b 1 100")
        wait_until(lambda: sites(stage.dump()) == [1000, 100 * round_number, 0], "the replay")


def test_started_late_with_a_heap_larger_than_the_outbox(stage):
    host = stage.puppet()
    host.do("keep a 300000 16", "keep b 20 100", "free b", "fork", "keep c 1 100")
    stage.collector()
    wait_for_heap(stage, host, [4800000, 0, 100])
    host.do("exit")
    wait_for_heap(stage, host, [4800000, 0, 0])


def test_a_host_that_dies_unheard_is_marked_as_out_of_date(stage):
    collector = stage.collector()
    host = stage.puppet()
    collector.freeze()
    host.do(FLOOD)
    host.process.kill()
    host.process.wait()
    collector.thaw()
    profile = collector.stop()
    assert lost_events(profile) > 0 and "out of date" in " ".join(profile.warnings)
    assert "out of date" in collector.log.read_text()


def test_a_host_that_lived_and_died_during_a_freeze_loses_nothing(stage):
    collector = stage.collector()
    collector.freeze()
    host = stage.puppet()
    host.do("keep a 10 100", "keep b 1 100", "free b")
    host.process.kill()
    host.process.wait()
    collector.thaw()
    profile = collector.stop()
    assert sites(profile) == [1000, 0, 0] and not profile.warnings


def test_a_restarted_collector_keeps_the_earlier_profiles(stage):
    for site in "ab":
        collector = stage.collector()
        stage.puppet().do(f"keep {site} 1 100")
        latest = collector.stop()
    assert sites(Profile(collector.output / "earlier.1" / "exit.pb.gz")) == [100, 0, 0]
    assert latest.total("site_b") == 100


def test_force_removes_the_earlier_run_before_it_starts(stage):
    host = stage.run_puppet("-i", 1)
    host.do("keep a 1 100")
    host.finish()
    (stage.folder / "run" / "notes").touch()
    host = stage.run_puppet("-i", 1, "--force", preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_FSIZE, (100, 100)))
    assert os.listdir(stage.folder / "run") == ["notes"]
    assert "cannot write run/exit.pb.gz: File too large" in host.finish(status=2)
    assert os.listdir(stage.folder / "run") == ["notes"]
    heapprof("check", stage.folder / "run", "--max-live", "1T", status=2)


@needs_root
@pytest.mark.parametrize("before, fill", [
    ("true", "cat /dev/zero >filler"), ("true", NO_INODES), ("echo old >out/exit.pb.gz", NO_INODES),
], ids=["no blocks", "no room for the folder", "no room to set files aside"])
def test_collect_starts_on_a_full_disk_and_writes_once_there_is_room(stage, before, fill):
    has_earlier = before != "true"
    script = ("mkdir disk && mount -t tmpfs -o size=256k,nr_inodes=16 none disk && cd disk && "
              f"mkdir -p {'out' if has_earlier else '.'} && {before}; ({fill}) 2>/dev/null; "
              "echo; read line")
    mount = stage.start("unshare", "--mount", "sh", "-c", script, stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE)
    mount.stdout.readline()
    disk = Path(f"/proc/{mount.pid}/cwd")
    collector = stage.collector("-o", disk / "out")
    collector.output = disk / "out"
    assert "No space left on device" in collector.log.read_text()
    stage.puppet().do("keep a 1 100")
    assert sites(stage.dump()) == [100, 0, 0]
    for filler in disk.glob("filler*"):
        filler.unlink()
    wait_until((disk / "out" / "recording.gz").exists, "a checkpoint")
    assert sites(collector.stop()) == [100, 0, 0]
    if has_earlier:
        assert (disk / "out" / "earlier.1" / "exit.pb.gz").read_text() == "old\n"


@needs_root
def test_a_full_disk_is_named_and_leaves_no_broken_file(stage):
    script = ('mkdir disk && mount -t tmpfs -o size=64k none disk && '
              '"$0" run -o disk/out -- sh -c "cat /dev/zero >disk/out/filler"; ls -A disk/out')
    result = execute("unshare", "--mount", "sh", "-c", script, stage.heapprof, cwd=stage.folder)
    assert "cannot write disk/out/exit.pb.gz: No space left on device" in result.stderr
    assert not {"exit.pb.gz", "peak.pb.gz"} & set(result.stdout.split())
    assert ".tmp" not in result.stdout
