"""`heapprof check` as a gate, and `heapprof diff`."""

import json

import pytest

from harness import MIB, PROGRAMS, Profile, compile_program, heapprof, wait_until
from recordings import assert_near, by_name, leaky_shop, record, running, sound_shop


@pytest.mark.parametrize("limits, status, named", [
    (["--max-peak", "1GiB", "--max-live", "300 MB"], 0, "the limit is 1.0 GiB"),
    (["--max-peak", "600m", "--max-live", "300m"], 1, "export_orders"),
    (["--max-live", "100M"], 1, "cache_insert"),
    (["--no-growth"], 1, "open_session")])
def test_limits(limits, status, named):
    assert named in heapprof("check", leaky_shop(), *limits, status=status).stdout


def test_a_cache_is_not_growth():
    heapprof("check", sound_shop(), "--no-growth")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_suppressions(tmp_path, encoding):
    file = tmp_path / "lsan.supp"
    file.write_bytes("# Known\r\n\r\n  leak:^open_*n$  \r\nleak:stale".encode(encoding))
    result = heapprof("check", leaky_shop(), "--no-growth", "--suppressions", file)
    assert "MiB by leak:^open_*n$\nnothing matches leak:stale" in result.stdout


def test_a_suppression_matches_any_frame_but_spares_the_peak(tmp_path):
    file = tmp_path / "lsan.supp"
    file.write_text("leak:serve\n")
    heapprof("check", leaky_shop(), "--max-live", "100m", "--suppressions", file)
    heapprof("check", leaky_shop(), "--max-peak", "500m", "--suppressions", file, status=1)
    file.write_text("leak:serve\nopen_session\n")
    result = heapprof("check", leaky_shop(), "--no-growth", "--suppressions", file, status=2)
    assert 'line 2 is "open_session"' in result.stderr


@pytest.mark.parametrize("pattern, kibibytes", [
    ("operator new", 255),
    ("operator new[](unsigned long)", 1 + 2),  # on the stack, these two look the same
    ("operator new(unsigned long, std::align_val_t)", 16 + 32),
    ("align_val_t", 16 + 32 + 64 + 128),
    ("nothrow", 4 + 8 + 64 + 128),
    ("operator new[](unsigned long, std::nothrow_t const&)", 8),
    ("operator new(unsigned long, std::align_val_t, std::nothrow_t const&)", 64)])
def test_a_suppression_matches_a_form_of_new(tmp_path, pattern, kibibytes):
    (tmp_path / "lsan.supp").write_text(f"leak:{pattern}\n")
    result = heapprof("check", record(compile_program("new_forms.cc"), interval=1), "--max-live",
                      "1G", "--suppressions", tmp_path / "lsan.supp")
    assert f"suppressed {kibibytes}.0 KiB by" in result.stdout


def test_a_gate_that_could_not_fail_is_an_error():
    assert "needs a limit" in heapprof("check", leaky_shop(), status=2).stderr
    result = heapprof("check", leaky_shop() / "exit.pb.gz", "--no-growth", status=2)
    assert "one moment only" in result.stderr
    unseen = record("env", "-u", "LD_PRELOAD", compile_program("shop.c"), 0.3)
    assert "could not be followed" in heapprof("check", unseen, "--no-growth", status=2).stderr


def diff(*arguments):
    return json.loads(heapprof("diff", *arguments, "--format", "json").stdout)


def test_diff_tells_a_leak_from_noise():
    sites = by_name(diff(sound_shop(), leaky_shop()))
    assert {name for name, site in sites.items() if not site["within_noise"]} == {"open_session"}
    assert sites["cache_insert"]["change_bytes"] != 0
    assert_near(sites["open_session"]["change_bytes"], sites["open_session"]["error_bytes"],
                48 * MIB)
    lines = heapprof("diff", sound_shop(), leaky_shop() / "exit.pb.gz").stdout.splitlines()
    assert "open_session" in lines[3] and "noise" not in lines[3] and "noise" in lines[4]


def test_two_dumps_of_one_process_share_their_samples(tmp_path):
    socket = tmp_path / "socket"

    def dump(name):
        heapprof("dump", "--socket", socket, "--force", "-o", tmp_path / name)
        return tmp_path / name

    def once_grown():
        sites = by_name(diff(tmp_path / "before", dump("after")))
        return not sites["open_session"]["within_noise"] and sites

    with running(tmp_path / "out", compile_program("shop.c"), 600, 8, flags=["--socket", socket]):
        wait_until((tmp_path / "out" / "recording.gz").exists, "a checkpoint")
        wait_until(lambda: Profile(dump("before")).under("open_session"), "the start-up to end")
        sites = wait_until(once_grown, "the leak to show")
    assert sites["load_catalog"]["change_bytes"] == 0
    assert sites["load_catalog"]["error_bytes"] < 1.1 * MIB  # between runs it is 16 MiB


def test_diff_survives_moved_lines(tmp_path):
    moved = tmp_path / "wrapped.cc"
    source = (PROGRAMS / "wrapped.cc").read_text()
    moved.write_text("\n\n\n" + source.replace("60000", "61000"))
    before = record(compile_program("wrapped.cc"), interval=1)
    after = record(compile_program(moved, "-DMOVED"), interval=1)
    changes = {site["name"]: site["change_bytes"] for site in diff(before, after)["sites"]}
    assert {name: change for name, change in changes.items() if change} == {
        "store::Index::operator<<": 1000}
