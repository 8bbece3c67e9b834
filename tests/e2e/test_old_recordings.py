"""Recordings of format 1 read as they did under the release that wrote them.

tests/fixtures/recording-1/record made them, and saved that release's reports beside them.
"""

import collections
import json

import pytest

from harness import MIB, ROOT, Profile, heapprof
from recordings import report

FIXTURES = ROOT / "tests" / "fixtures" / "recording-1"
# In `tree`, the release counts these blocks at exit, in ended children that only inherited them.
ONLY_INHERITED, ONLY_INHERITED_BYTES = "handed_over", 3 * MIB

each_recording = pytest.mark.parametrize("name", ["single", "tree", "jit", "unfinished"])


def then_and_now(name):
    return json.loads((FIXTURES / name / "report.json").read_text()), report(FIXTURES / name)


def fields(item, *names):
    return {name: item[name] for name in names}


def by_site(result, *names):
    return {(site["function"], site["file"], site["line"], site["module"]): fields(site, *names)
            for site in result["sites"]}


def stacks(folded):
    sums = collections.Counter()
    for line in folded.splitlines():
        stack, size = line.rsplit(" ", 1)
        sums[stack] += int(size)
    return sums


@each_recording
def test_the_peak_and_the_allocated_bytes_are_the_same(name):
    then, now = then_and_now(name)
    amounts = ("peak_bytes", "peak_error_bytes", "allocated_bytes", "allocated_error_bytes")
    assert fields(now, *amounts) == fields(then, *amounts)
    assert by_site(now, *amounts) == by_site(then, *amounts)


@each_recording
def test_the_live_bytes_are_the_same_but_for_what_was_only_inherited(name, tmp_path):
    then, now = then_and_now(name)
    if name == "tree":
        site, = (site for site in then["sites"] if site["function"] == ONLY_INHERITED)
        assert site["live_bytes"] == ONLY_INHERITED_BYTES
        site.update(live_bytes=0, live_objects=0)
        then["live_bytes"] -= ONLY_INHERITED_BYTES
    amounts = ("live_bytes", "error_bytes")
    assert fields(now, *amounts) == fields(then, *amounts)
    assert by_site(now, "live_objects", *amounts) == by_site(then, "live_objects", *amounts)
    heapprof("report", FIXTURES / name, "-o", tmp_path / "exit.pb.gz")
    assert Profile(tmp_path / "exit.pb.gz").total() == then["live_bytes"]


@each_recording
def test_the_timeline_is_the_same(name):
    then, now = then_and_now(name)
    if name == "tree":  # the last child ended in the last tick, with one such block
        site, = (site for site in then["sites"] if site["function"] == ONLY_INHERITED)
        for series in site["timeline"], then["timeline"]["live_bytes"]:
            series[-1] -= MIB
    for series in ("start_seconds", "seconds", "live_bytes", "rss_bytes"):
        assert now["timeline"][series] == pytest.approx(then["timeline"][series], abs=1e-9, rel=0)
    histories = ("timeline", "freed_bytes_by_lifetime")
    assert by_site(now, *histories) == by_site(then, *histories)


@each_recording
def test_the_run_and_its_processes_are_the_same(name):
    then, now = then_and_now(name)
    facts = ("finished", "interval", "unix_seconds", "duration_seconds", "peak_seconds")
    assert fields(now, *facts) == fields(then, *facts)
    for new, old in zip(now["processes"], then["processes"], strict=True):
        assert fields(new, *old) == old
    sizes = ("pid", "rss_bytes", "highest_rss_bytes", "file_bytes", "shared_bytes", "stack_bytes")
    assert sorted([*fields(item, *sizes).values()] for item in now["memory"]) == sorted(
        [*fields(item, *sizes).values()] for item in then["memory"])


@each_recording
def test_the_stacks_at_exit_are_the_same(name):
    then = stacks((FIXTURES / name / "exit.folded").read_text())
    now = stacks(heapprof("report", FIXTURES / name, "--format", "folded").stdout)
    assert now == {stack: size for stack, size in then.items() if ONLY_INHERITED not in stack}


@each_recording
def test_the_stacks_at_the_peak_are_the_same(name):
    now = stacks(heapprof("report", FIXTURES / name, "--format", "folded", "--peak").stdout)
    assert now == stacks((FIXTURES / name / "peak.folded").read_text())
