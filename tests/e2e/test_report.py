"""`heapprof report`: its formats and options, RSS, checkpoints and bad input."""

import gzip
import json
import os
import pty
import random
import re
import subprocess
import time

import pytest

from harness import HEAPPROF, MIB, ROOT, Profile, compile_program, heapprof, wait_until
from recordings import (ODD_FUNCTION, assert_near, by_name, leaky_shop, many_stacks, odd_names,
                        record, report, running, two_callers, verdicts)


@pytest.mark.parametrize("flags", [(), ("-O0",), ("-g0",)])
def test_wrappers_are_folded_into_their_callers(flags):
    folder = record(compile_program("wrapped.cc", *flags), interval=1)
    sites = by_name(report(folder))
    own = {"store::hold_string", "store::Index::hold_vector", "store::Index::hold_maps",
           "store::Index::operator<<", "hold_duplicate", "pool_grow", "main"}
    assert {name for name in sites if "libstdc++" not in name and sites[name]["live_bytes"]} == own
    assert sites["hold_duplicate"]["live_bytes"] == 50001
    assert by_name(report(folder, "--wrapper", "^pool_take$"))["hold_pooled"]["live_bytes"] == 70000
    assert "hold_duplicate" not in by_name(report(folder, "--no-fold"))
    assert Profile(folder / "exit.pb.gz").total("pool_take") == 70000


def test_groupings_and_filters_keep_the_total():
    folder = record(compile_program("workers.c"), "together", 2, 1)
    whole = report(folder)
    groups = {by: report(folder, "--by", by)["sites"]
              for by in ("function", "module", "thread", "process")}
    for sites in groups.values():
        assert sum(site["live_bytes"] for site in sites) == whole["live_bytes"]
    assert [site["name"] for site in groups["module"]] == ["workers"]
    assert {site["name"] for site in groups["thread"]} == {"workers", "worker"}
    assert len(groups["process"]) == len(whole["processes"]) == 3
    parent, *children = whole["processes"]
    assert (parent["ending"], children[0]["ending"]) == ("exited with status 0", "exited")
    assert list(by_name(report(folder, "--pid", children[0]["pid"]))) == ["take_job"]
    assert len(report(folder, "--top", 1)["sites"]) == 1


def test_text_reports_give_the_date_and_time():
    folder = two_callers()
    date = time.strftime("%F %T ABC", time.gmtime(report(folder)["unix_seconds"] + 2 * 3600))
    for words in ["report", folder], ["report", folder / "exit.pb.gz"], ["diff", folder, folder]:
        assert date in heapprof(*words, env={"TZ": "ABC-2"}).stdout


def test_the_heading_of_a_daemon_tells_of_its_child():
    folder = record(compile_program("two_callers.c"), "daemon")
    heading = heapprof("report", folder).stdout.splitlines()[1]
    assert re.search(r"status 0 after .*, but 1 other process ran on for [\d.]+ s;", heading)
    assert report(folder)["survivors"] in heading
    assert report(two_callers())["survivors"] is None


def test_folded_stacks_add_up():
    lines = heapprof("report", leaky_shop(), "--format", "folded").stdout.splitlines()
    stacks = dict(line.rsplit(" ", 1) for line in lines)
    assert sum(map(int, stacks.values())) == Profile(leaky_shop() / "exit.pb.gz").total()
    assert any(stack.endswith(";main;serve;open_session") for stack in stacks)


def test_rss_far_above_the_live_heap_is_explained():
    folder = record(compile_program("resident.c"), "slack", interval="64k")
    memory = report(folder)["memory"][0]
    assert_near(memory["heap_bytes"], memory["error_bytes"], 2 * MIB)
    parts = {"other_anonymous_bytes": (97, 110), "stack_bytes": (8, 12.5), "shared_bytes": (16, 18),
             "file_bytes": (0.1, 20), "heap_bytes": (0, 4)}
    for part, (least, most) in parts.items():
        assert least * MIB <= memory[part] <= most * MIB, part
    assert sum(memory[part] for part in parts) == memory["rss_bytes"]
    assert "allocator slack and direct mmap" in heapprof("report", folder).stdout


def test_untouched_blocks_are_live_but_not_resident():
    folder = record(compile_program("resident.c"), "untouched")
    assert 250 * MIB < report(folder)["memory"][0]["not_resident_bytes"] <= 256 * MIB
    assert "live heap is not resident" in heapprof("report", folder).stdout


def test_a_killed_group_leaves_a_recent_checkpoint(tmp_path):
    out = tmp_path / "out"
    with running(out, compile_program("shop.c"), 8, 16):
        wait_until(lambda: (out / "recording.gz").exists()
                   and report(out)["duration_seconds"] > 2, "a checkpoint")
    assert os.listdir(out) == ["recording.gz"]
    result = report(out)
    assert not result["finished"] and "unfinished" in result["warnings"][0]
    assert verdicts(result)["open_session"] == "growing"
    assert "unfinished" in heapprof("check", out, "--max-live", "1T", status=2).stderr
    heapprof("check", out, "--max-live", "1T", "--allow-incomplete")
    heapprof("report", out, "-o", tmp_path / "rescued.pb.gz")
    assert Profile(tmp_path / "rescued.pb.gz").total() == result["live_bytes"]


def test_names_stay_text():
    assert by_name(report(odd_names()))[ODD_FUNCTION]["verdict"] == "startup"
    outputs = [heapprof("report", odd_names(), "--format", name).stdout
               for name in ("text", "folded", "html")]
    assert ODD_FUNCTION in outputs[0] and outputs[2].count("</script>") == 3
    assert not any("\x1b" in text for text in [*outputs, (odd_names() / "summary").read_text()])


def test_only_reports_are_overwritten(tmp_path):
    for name in "report.html", "report.json":
        heapprof("report", leaky_shop(), "-o", tmp_path / name)
        heapprof("report", leaky_shop(), "-o", tmp_path / name)
    assert json.loads((tmp_path / "report.json").read_text())["version"] == 1
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    assert "--force" in heapprof("report", leaky_shop(), "-o", notes, status=2).stderr
    assert notes.read_text() == "mine"


def test_progress_goes_to_a_terminal_only():
    def slow_report(stderr):
        """The input comes late, so the work is long on any machine."""
        script = '(sleep 0.5; cat "$1") | "$0" report /dev/stdin'
        return subprocess.run(["sh", "-c", script, HEAPPROF, many_stacks() / "recording.gz"],
                              stdout=subprocess.DEVNULL, stderr=stderr, check=True)
    assert slow_report(subprocess.PIPE).stderr == b""
    ours, theirs = pty.openpty()
    slow_report(theirs)
    os.close(theirs)
    assert b"heapprof: finding call sites..." in os.read(ours, 4096)
    os.close(ours)


def edited_format_1(**changes):
    data = (ROOT / "tests/fixtures/recording-1/single/recording.json.gz").read_bytes()
    return gzip.compress(json.dumps(json.loads(gzip.decompress(data)) | changes).encode())


def with_version(data, version):
    """It is the second field, in one byte."""
    name = b"heapprof-recording\x10"
    return gzip.decompress(data).replace(name + b"\x02", name + bytes([version]), 1)


BAD_FILES = {
    "truncated": (lambda data: data[:len(data) // 2], "truncated"),
    "truncated inside": (lambda data: gzip.decompress(data)[:500], "truncated"),
    "empty": (lambda data: b"", "empty"),
    "text": (lambda data: b"time,bytes\n", "not a pprof profile"),
    "noise": (lambda data: random.Random(1).randbytes(5000), "not a pprof profile"),
    "other JSON": (lambda data: b'{"format": "sarif"}', "not a heapprof recording"),
    "newer": (lambda data: with_version(data, 3), "needs a newer heapprof"),
    "inconsistent": (lambda data: gzip.decompress(data) + b"\x6a\x02\x08\x7f", "damaged"),
    "inconsistent format 1": (lambda data: edited_format_1(processes=[]),
                              '"histories" is missing or wrong'),
    "bomb": (lambda data: gzip.compress(bytes(MIB)) * 4096, "256.0 MiB, which is the limit"),
    "JSON bomb": (lambda data: gzip.compress(b'{"a":[') + gzip.compress(b"{}," * MIB) * 20,
                  "which is the limit"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_gets_its_cause(tmp_path, kind):
    spoil, cause = BAD_FILES[kind]
    spoilt = spoil((leaky_shop() / "recording.gz").read_bytes())
    (tmp_path / "recording.gz").write_bytes(spoilt)
    result = heapprof("report", tmp_path, status=2)
    assert cause in result.stderr and result.stdout == ""


@pytest.mark.parametrize("flags, cause", [
    (["--wrapper", "("], "regular expression"), (["--by", "colour"], "not one of site"),
    (["--top", "-1"], "whole number"), (["--pid", "1"], "no process 1"),
    (["--format", "pprof", "-p", "1"], "-tagfocus=pid=1"),
    (["--from", "2s", "--to", "1s"], "later than --from"), (["--from", "1h"], "before --from"),
    (["-o", "/dev/full"], "No space left")])
def test_a_bad_option_gets_its_cause(flags, cause):
    assert cause in heapprof("report", leaky_shop(), *flags, status=2).stderr


def test_a_path_with_no_recording(tmp_path):
    assert "holds no recording" in heapprof("report", tmp_path, status=2).stderr
    assert "No such file" in heapprof("report", tmp_path / "absent", status=2).stderr
    assert "one moment only" in heapprof("report", leaky_shop() / "exit.pb.gz", "--peak",
                                         status=2).stderr
