"""The flight recorder: periodic snapshots, retention, marks and OOM kills."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import MIB, Profile, heapprof, wait_until
from live import Puppet, needs_root, sites
from web import Site

LIMIT = 64 * MIB


def snapshots(folder, reason="*"):
    return sorted((folder / "snapshots").glob(f"2*Z-{reason}-????????.pb.gz"))


def wait_for_snapshots(folder, reason, count=1):
    wait_until(lambda: len(snapshots(folder, reason)) >= count, f"{count} {reason} snapshots")
    return snapshots(folder, reason)


@pytest.fixture
def cgroup():
    """A real memory cgroup with a limit, below the one that the tests run in."""
    membership = Path("/proc/self/cgroup").read_text()
    if old := re.search(r"^\d+:memory:(.*)$", membership, re.M):
        parent, limits = f"/sys/fs/cgroup/memory{old[1]}", ["limit_in_bytes", "swappiness"]
    else:
        parent, limits = f"/sys/fs/cgroup{membership.split('::')[-1].strip()}", ["max", "swap.max"]
    folder = Path(parent) / f"heapprof-test-{os.getpid()}"
    try:
        try:
            folder.mkdir()
            for name, value in zip(limits, (LIMIT, 0)):
                (folder / f"memory.{name}").write_text(str(value))
        except OSError as error:
            pytest.skip(f"cannot make a memory cgroup: {error}")
        yield folder
    finally:
        if folder.exists():
            wait_until(lambda: not (folder / "cgroup.procs").read_text(), "an empty cgroup")
            folder.rmdir()


def inside(cgroup, *command):
    return ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "sh", *command]


def puppet_inside(cgroup, stage, *wrapper):
    command = inside(cgroup, *wrapper, "env", f"LD_PRELOAD={stage.library}", stage.program)
    return Puppet(stage, command, env={"HEAPPROF_SOCKET": stage.socket, "HEAPPROF_INTERVAL": 1})


def test_a_restart_loses_nothing(stage):
    collector = stage.collector("--every", "100ms")
    host = stage.puppet()
    host.do("keep a 10 1000")
    count = len(snapshots(collector.output))
    assert sites(Profile(wait_for_snapshots(collector.output, "every", count + 3)[-1])) == [
        10000, 0, 0]
    collector.stop()
    for ending in ("kill", "stop"):
        before = [path.read_bytes() for path in collector.output.rglob("[!.]*.gz")]
        earlier = snapshots(collector.output)
        collector = stage.collector("--every", "100ms")
        wait_until(lambda: host.do("churn 1") or stage.pids(), "the host to come back")
        wait_for_snapshots(collector.output, "every", len(earlier) + 2)
        getattr(collector, ending)()
        assert set(before) <= {path.read_bytes() for path in collector.output.rglob("*.gz")}
        assert snapshots(collector.output)[:len(earlier)] == earlier


def test_keep_deletes_only_the_oldest_of_its_own(stage):
    collector = stage.collector("--every", "100ms", "--dump-at", "5000")
    host = stage.puppet()
    host.do("keep a 10 1000")
    event, = wait_for_snapshots(collector.output, "heap")
    first, replaced, renamed, *_ = wait_for_snapshots(collector.output, "every", 4)
    collector.kill()
    folder = first.parent
    replaced.write_bytes(b"a colleague's notes, saved over a snapshot")
    foreign = [replaced, renamed.rename(folder / "wanted.pb.gz"),
               Path(shutil.copy(first, folder / ("1" + first.name[1:]))), folder / renamed.name]
    foreign[-1].symlink_to("wanted.pb.gz")
    budget = 8 * event.stat().st_size

    collector = stage.collector("--every", "100ms", "--keep", budget)
    wait_until(lambda: host.do("churn 1") or stage.pids(), "the host to come back")
    seen = set()
    wait_until(lambda: seen.update(snapshots(collector.output)) or len(seen) > 18, "turnover")
    collector.stop()
    ours = set(snapshots(collector.output)) - set(foreign)
    assert all(path.exists() for path in foreign)
    assert event in ours and not first.exists() and max(ours) >= max(seen)
    assert budget / 2 < sum(path.stat().st_size for path in ours) <= budget


def test_a_folder_that_cannot_be_written_is_reported_once(stage):
    site = Site(stage, "--every", "100ms")
    obstacle = site.collector.output / "snapshots"
    obstacle.touch()
    stage.puppet()
    wait_until(lambda: site.metrics()["snapshot_failures_total"] >= 3, "failures")
    assert site.log().count("cannot write a snapshot") == 1
    obstacle.unlink()
    wait_for_snapshots(site.collector.output, "every")


def test_a_size_mark_fires_once_for_each_crossing(stage):
    collector = stage.collector("--dump-at", "1M")
    host = stage.puppet()
    host.do("keep a 1 1000000")
    stage.dump()
    assert not snapshots(collector.output)
    host.do("keep b 1 50000")
    assert sites(Profile(*wait_for_snapshots(collector.output, "heap"))) == [1000000, 50000, 0]
    host.do("keep b 1 50000", "free b", "keep b 1 50000", "free a")
    stage.dump()
    host.do("keep c 1 2000000")
    wait_for_snapshots(collector.output, "heap", 2)
    collector.stop()
    _, second = snapshots(collector.output)
    assert sites(Profile(second)) == [0, 50000, 2000000]


def test_a_size_mark_catches_a_spike_that_is_already_over(stage):
    heapprof("run", "-i", "1", "-o", "out", "--dump-at", "1M", "--", stage.program,
             "keep a 1 3000000", "free a", cwd=stage.folder)
    assert sites(Profile(*snapshots(stage.folder / "out"))) == [3000000, 0, 0]


def test_a_percent_mark_follows_the_cgroup(cgroup, stage):
    collector = stage.collector("--dump-at", "50%")
    host = puppet_inside(cgroup, stage)
    host.do("keep a 10 1000", f"map {16 * MIB}")
    stage.dump()
    assert not snapshots(collector.output)
    host.do(f"map {24 * MIB}")
    profile = Profile(*wait_for_snapshots(collector.output, "limit"))
    assert sites(profile) == [10000, 0, 0]
    assert any("of its limit of 64.0 MiB" in comment for comment in profile.comments)


@needs_root
def test_a_sidecar_finds_a_cgroup_that_only_the_process_can_see(cgroup, stage):
    def seeing(mount, *command):
        script = f'mount {mount} /sys/fs/cgroup && exec "$@"'
        return ["unshare", "--mount", "sh", "-c", script, "sh", *command]

    stage.start(*seeing("-t tmpfs none", stage.heapprof, "collect", "--socket", stage.socket, "-o",
                        "out", "--dump-at", "50%"), stderr=subprocess.DEVNULL)
    wait_until(stage.socket.exists, "the socket")
    host = puppet_inside(cgroup, stage, *seeing(f"--bind {cgroup}"))
    host.do("keep a 10 1000", f"map {40 * MIB}")
    wait_until(lambda: host.do("churn 1") or snapshots(stage.folder / "out", "limit"), "a snapshot")


def test_an_oom_kill_is_named_and_no_other_death_is(cgroup, stage):
    site = Site(stage)
    victim, killed, stopped = (puppet_inside(cgroup, stage) for _ in range(3))
    victim.do("keep a 10 1000")
    killed.process.kill()
    wait_until(lambda: stage.pids() == {victim.pid, stopped.pid}, "the first death")
    # A kill that no profiled process suffered, which must not be pinned on the next to end.
    hog = subprocess.run(inside(cgroup, stage.program, f"map {2 * LIMIT}"), input="")
    assert hog.returncode == -signal.SIGKILL
    stopped.process.terminate()
    wait_until(lambda: stage.pids() == {victim.pid}, "the second death")
    print(f"map {2 * LIMIT}", file=victim.process.stdin, flush=True)
    profile = Profile(*wait_for_snapshots(site.collector.output, "oom"))
    sentence = f"puppet (pid {victim.pid}) was killed by the OOM killer"
    assert sites(profile) == [10000, 0, 0] and sentence in profile.text
    assert site.metrics()["oom_kills_total"] == 1
    assert [text for text in site.collector.stop().comments if "OOM" in text] == [sentence + "."]
    assert sentence in site.log() and "a cgroup limit of 64.0 MiB" in site.log()
    assert "killed by the OOM killer" in heapprof("report", site.collector.output).stdout


def test_run_names_an_oom_kill(cgroup, stage):
    host = Puppet(stage, [stage.heapprof, "run", "-i", "1", "-o", "run", "--socket", stage.socket,
                          "--", *inside(cgroup, stage.program)], stderr=subprocess.PIPE)
    host.do("keep a 10 1000")
    stage.dump()
    print(f"map {2 * LIMIT}", file=host.process.stdin, flush=True)
    assert "was killed by the OOM killer" in host.finish(128 + signal.SIGKILL)
    assert sites(Profile(*snapshots(stage.folder / "run", "oom"))) == [10000, 0, 0]


@pytest.mark.parametrize("flags, message", [
    (["--dump-at", "100%"], "not a percentage"), (["--dump-at", "nan%"], "not a percentage"),
    (["--dump-at", "lots"], "not a size"), (["--dump-at", "1G", "--dump-at", "2G"], "one size"),
    (["--every", "1ms"], "too short"), (["--keep", "0"], "above 0"),
])
def test_bad_flags_are_refused(tmp_path, flags, message):
    assert message in heapprof("collect", *flags, status=2, cwd=tmp_path).stderr
