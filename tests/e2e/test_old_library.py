"""A running program keeps its library while the collector is upgraded, so the two must agree."""

import shutil

import pytest

from harness import ROOT, execute, wait_until
from live import sites

RELEASE = "f9498690fdc3c629d9b99955f782c798e19c3c4e"  # 0.1.0


@pytest.fixture(scope="module")
def old_library(tmp_path_factory):
    if execute("git", "-C", ROOT, "cat-file", "-e", RELEASE, status=None).returncode != 0:
        pytest.skip("the release is built from git history, which this copy lacks")
    source = tmp_path_factory.mktemp("release")
    execute("git", "-C", ROOT, "archive", "-o", source / "all.tar", RELEASE)
    execute("tar", "xf", "all.tar", cwd=source)
    execute("make", "-s", "CI=", "CFLAGS=", "build/libheapprof.so", cwd=source,
            env={"MAKEFLAGS": ""}, timeout=600)
    return source / "build" / "libheapprof.so"


@pytest.fixture
def stage(stage, old_library):
    shutil.copy(old_library, stage.library)
    return stage


@pytest.mark.parametrize("transport", ["socket", "shm"])
def test_its_heap_is_exact_across_a_fork(stage, transport):
    collector = stage.collector()
    host = stage.puppet(env={"HEAPPROF_TRANSPORT": transport})
    host.do("keep a 100 1000", "keep b 7 10", "churn 20000", "free b", "fork", "keep c 3 100")
    assert sites(stage.dump("-p", host.pid)) == [100000, 0, 300]
    host.finish()
    profile = collector.stop()
    assert sites(profile) == [100000, 0, 300] and profile.warnings == []
    assert all("main" in sample.functions for sample in profile.under("site_a"))


def test_it_replays_its_heap_to_a_collector_that_starts_later(stage):
    host = stage.puppet()
    host.do("keep a 100 1000", "keep b 7 10", "free b")
    stage.collector()
    wait_until(lambda: host.do("churn 1") or stage.pids(), "the host")
    host.do("keep c 3 100")
    assert sites(stage.dump()) == [100000, 0, 300]
