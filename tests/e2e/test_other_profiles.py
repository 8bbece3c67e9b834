"""`heapprof report` on the profiles that other tools write."""

import functools
import gzip
import json
import re

import pytest

from harness import COMPILED, MIB, Profile, compile_program, execute, heapprof
from recordings import (assert_near, bare_profile, difference_profile, forgotten_mappings, record,
                        report)


@functools.cache
def go_program():
    """Writes its heap profile to the first argument, in text if there is a second."""
    folder = COMPILED / "go_store"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "main.go").write_text("""package main
        import ("os"; "runtime"; "runtime/pprof")
        type Store struct{ rows [][]byte }
        func (s *Store) Fill() { for i := range s.rows { s.rows[i] = make([]byte, 1024) } }
        func main() {
            store := &Store{make([][]byte, 65536)}
            store.Fill()
            runtime.GC()
            file, _ := os.Create(os.Args[1])
            pprof.Lookup("heap").WriteTo(file, len(os.Args) - 2)
            runtime.KeepAlive(store)
        }""")
    execute("go", "build", "-gcflags=-l", "-o", "store", "main.go", cwd=folder,
            env={"GOCACHE": folder / "cache"})
    return folder / "store"


def test_a_profile_written_by_go(tmp_path):
    execute(go_program(), tmp_path / "go.pb.gz")
    result = report(tmp_path / "go.pb.gz")
    top = result["sites"][0]
    assert (top["name"], top["line"], top["verdict"]) == ("main.(*Store).Fill", 4, "unknown")
    assert_near(top["live_bytes"], top["error_bytes"], 64 * MIB)
    assert result["live_bytes"] == Profile(tmp_path / "go.pb.gz").total()


def convert_as_told(profile, program, writer):
    lines = heapprof("report", profile, status=2).stderr.splitlines()
    assert "text profile of" in lines[0] and writer in lines[0]
    commands = "\n".join(lines[1:-2]).replace("PROGRAM", str(program))
    execute("sh", "-ec", commands.replace("FILE", profile.name), cwd=profile.parent)
    return report(profile.parent / "heap.pb.gz")["sites"][0]


def test_gos_text_profile_is_converted_as_told(tmp_path):
    execute(go_program(), tmp_path / "go.txt", "text")
    top = convert_as_told(tmp_path / "go.txt", go_program(), "Go")
    assert top["name"] == "main.(*Store).Fill"
    assert top["live_bytes"] == pytest.approx(64 * MIB, rel=0.5)


JEMALLOC = {"MALLOC_CONF": "prof:true,prof_final:true,lg_prof_sample:14"}


@pytest.mark.parametrize("writer, flags, settings", [
    ("gperftools", ["-ltcmalloc"], {"HEAPPROFILE": "own"}),
    ("jemalloc", ["-ljemalloc"], JEMALLOC),
    ("jemalloc", ["-l:libjemalloc_pic.a", "-lm"], JEMALLOC),
], ids=["gperftools", "jemalloc", "linked-in jemalloc"])
def test_an_allocators_text_profile_is_converted_as_told(tmp_path, writer, flags, settings):
    program = compile_program("hoard.c", *flags)
    execute(program, env=settings, cwd=tmp_path)
    [profile] = tmp_path.glob("*.heap")
    top = convert_as_told(profile, program, writer)
    assert top["name"] == "hoard" and top["live_bytes"] == pytest.approx(64 * MIB, rel=0.1)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def string_count(data):
    """Every field of a profile is a number or has a length."""
    def take():
        number = shift = 0
        while True:
            byte = next(stream)
            number, shift = number | (byte & 127) << shift, shift + 7
            if byte < 128:
                return number

    stream, count = iter(data), 0
    for key in stream:
        value = take()
        for _ in range(value if key & 7 == 2 else 0):
            next(stream)
        count += key >> 3 == 6
    return count


def with_drop_frames(path, drop, keep=""):
    data = gzip.decompress((record(compile_program("wrapped.cc"), interval=1)
                            / "exit.pb.gz").read_bytes())
    for field, pattern in [(7, drop), (8, keep)]:
        data += (bytes([field << 3]) + varint(string_count(data))
                 + b"\x32" + varint(len(pattern)) + pattern.encode())
    path.write_bytes(gzip.compress(data))
    return path


@pytest.mark.parametrize("drop, keep, size, holder", [
    ("pool_take", "", 70000, "hold_pooled"),
    ("pool", "", 70000, "pool_grow"),  # only a whole name matches
    (r"(?:pool)_\w+", "", 70000, "hold_pooled"),
    ("pool_.*", "pool_take", 70000, "pool_take"),
    ("_start|pool_grow", "", 70000, "pool_take"),  # a match at the root stays
    ("std::vector<.*", "", 65536, "store::Index::hold_vector"),  # inlined there
])
def test_drop_frames_is_obeyed(tmp_path, drop, keep, size, holder):
    path = with_drop_frames(tmp_path / "dropping.pb.gz", drop, keep)
    sites = report(path, "--no-fold", "--top", 0)["sites"]
    assert [site["name"] for site in sites if site["live_bytes"] == size] == [holder]
    assert sum(site["live_bytes"] for site in sites) == Profile(path).total()


def test_a_bad_drop_frames_gets_its_cause(tmp_path):
    path = with_drop_frames(tmp_path / "dropping.pb.gz", "pool_(")
    assert "drop_frames is no regular expression" in heapprof("report", path, status=2).stderr


def test_a_difference_is_not_shown_as_a_live_heap():
    change = difference_profile()
    text = heapprof("report", change).stdout
    assert "net change" in text and "CHANGE" in text and "LIVE" not in text
    for words in (["check", change, "--max-live", "1G"], ["diff", change, bare_profile(1)],
                  ["diff", bare_profile(1), change]):
        assert f"{change} is a difference" in heapprof(*words, status=2).stderr


def test_what_a_profile_does_not_say_is_unknown(tmp_path):
    heapprof("report", bare_profile(100), "-o", tmp_path / "again.pb.gz")
    for path in bare_profile(100), tmp_path / "again.pb.gz":
        text = heapprof("report", path).stdout
        assert "100 B, with an unknown error" in text and "100 B ± unknown" in text
        assert "allocated    unknown" in text
        result = report(path)
        assert (result["error_bytes"], result["allocated_bytes"]) == (None, None)
    assert Profile(tmp_path / "again.pb.gz").types == ["inuse_objects", "inuse_space"]
    assert "unknown error" in heapprof("check", path, "--max-live", "1k").stdout
    change = json.loads(heapprof("diff", bare_profile(1), path, "--format", "json").stdout)
    for part in change["total"], *change["sites"]:
        assert (part["change_bytes"], part["error_bytes"], part["within_noise"]) == (99, None, None)


def test_mappings_are_not_shown_as_a_live_heap(tmp_path):
    mapped = forgotten_mappings() / "mapped.pb.gz"
    heapprof("report", mapped, "-o", tmp_path / "again.pb.gz")
    for path in mapped, tmp_path / "again.pb.gz", record("true") / "mapped.pb.gz":
        text = heapprof("report", path).stdout
        assert "  resident  " in text and not re.search("live|allocated", text, re.I)
        assert "not the heap" in heapprof("check", path, "--max-live", "1G", status=2).stderr
    top = report(mapped)["sites"][0]
    assert (top["name"], top["error_bytes"]) == ("forget_mapping", 0)
    heapprof("diff", mapped, tmp_path / "again.pb.gz")
    assert "same kind" in heapprof("diff", mapped, forgotten_mappings(), status=2).stderr
