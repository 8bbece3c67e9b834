"""`heapprof ps` and `heapprof dump` against running collectors."""

import os
import re
import shutil
import time

import pytest

from harness import Profile, execute, heapprof, wait_until
from live import as_user, sites


@pytest.mark.parametrize("transport", ["socket", "shm"])
def test_a_dump_misses_nothing_that_happened_before_it(stage, transport):
    stage.collector()
    host = stage.puppet(env={"HEAPPROF_TRANSPORT": transport})
    for step in range(1, 4):
        host.do("keep a 1 100", "keep b 5 100", "free b")
        assert sites(stage.dump()) == [100 * step, 0, 0]


def test_collectors_are_found_without_a_socket(stage):
    """Where it can, as a user of its own, who has none of the other tests' collectors."""
    user = as_user(uid := 100_000 + os.getpid()) if os.geteuid() == 0 else {}
    if user:
        stage.callback(shutil.rmtree, f"/tmp/heapprof-{uid}")

    def heapprof(*arguments, **options):
        return execute(stage.heapprof, *arguments, **user, **options)

    stage.collector(**user)
    collected, run = stage.puppet(**user), stage.run_puppet("-i", 1, **user)
    collected.do("keep a 2 1048576")
    run.do("keep b 3 100")
    listing = heapprof("ps").stdout
    assert re.search(rf"^ *{collected.pid} +2\.0 MiB +2\.0 MiB .* puppet ", listing, re.M)
    assert re.search(rf"^ *{run.pid} ", listing, re.M)
    heapprof("dump", "-p", run.pid, "-o", stage.folder / "one")
    assert sites(Profile(stage.folder / "one")) == [0, 300, 0]
    assert "-p PID" in heapprof("dump", "-o", stage.folder / "any", status=2).stderr


def test_pid_peak_and_age_select(stage):
    stage.collector()
    first, second = stage.puppet(), stage.puppet()
    first.do("keep a 1 100", "keep b 9 100", "free b")
    second.do("keep a 2 100")
    older = time.monotonic()

    def dump_between():
        """Counts only if site c stayed under the age asked for, which grows with each try."""
        younger = time.monotonic()
        second.do("free c", "keep c 20 100")
        profile = stage.dump("--older-than", f"{younger - older:.6f}s")
        return time.monotonic() - younger < younger - older and profile

    assert sites(wait_until(dump_between, "a dump between the two ages")) == [300, 0, 0]
    assert sites(stage.dump()) == [300, 0, 2000]
    assert sites(stage.dump("-p", first.pid)) == [100, 0, 0]
    assert sites(stage.dump("-p", first.pid, "--peak")) == [100, 900, 0]


def test_a_child_has_what_it_inherited_and_the_family_has_it_once(stage):
    stage.collector()
    host = stage.puppet()
    host.do("keep a 4 100", "keep b 2 100")
    parent = host.pid
    host.do("fork", "free b", "keep c 1 100")
    own = stage.dump("-p", host.pid)
    assert sites(own) == [400, 0, 100]
    assert own.under("site_a")[0].labels["inherited"] == "true"
    assert "inherited" not in own.under("site_c")[0].labels
    family = stage.dump()
    assert sites(family) == [400, 200, 100]
    assert [sample.labels["pid"] for sample in family.under("site_a")] == [str(parent)]


def test_an_ended_process_leaves_dumps_and_stays_in_the_exit_profile(stage):
    collector = stage.collector()
    killed, running = stage.puppet(), stage.puppet()
    killed.do("keep a 1 100")
    running.do("keep b 1 100")
    killed.process.kill()
    wait_until(lambda: stage.pids() == {running.pid}, "the end to be noticed")
    assert sites(stage.dump()) == [0, 100, 0]
    error = heapprof("dump", "--socket", stage.socket, "-p", killed.pid, "-o", "/dev/null",
                     status=2).stderr
    assert "has ended" in error
    assert sites(collector.stop()) == [100, 100, 0]


def test_a_dump_overwrites_only_when_asked(stage):
    stage.collector()
    (path := stage.folder / "file").write_text("precious")
    dump = ("dump", "--socket", stage.socket, "-o")
    assert "--force" in heapprof(*dump, path, status=2).stderr
    assert path.read_text() == "precious"
    assert "No space left" in heapprof(*dump, "/dev/full", status=2).stderr
    heapprof(*dump, path, "--force")
    assert Profile(path).samples == []
