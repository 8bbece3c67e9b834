"""Allocators that are linked into the executable."""

import functools
import re
import sys

import pytest

from harness import (COMPILED, LIBRARY, MIB, PROGRAMS, ROOT, assert_estimate, compile_program,
                     execute, profile_run)

JEMALLOC = ("-l:libjemalloc_pic.a", "-lm")
LINKED = {
    "jemalloc": ("-DWITH_JEMALLOC", *JEMALLOC),
    "jemalloc-no-pie": ("-DWITH_JEMALLOC", "-no-pie", *JEMALLOC),
    "tcmalloc": ("-l:libtcmalloc_minimal.a",),
}
CRATE = ROOT / "rust" / "heapprof"


def every_hook(allocator):
    return compile_program("every_hook.cc", "-std=c++17", "-fno-builtin", *LINKED[allocator])


def check_every_hook(profile, program):
    cases = re.findall(r" T ((?:keep|gone)_\w+)$", execute("nm", program).stdout, re.M)
    assert len(cases) >= 31
    for case in cases:
        assert profile.total(case) == (1024 if case.startswith("keep") else 0), case
        assert profile.total(case, "alloc_objects") == 1 + bool(re.search("_(re|r|x)alloc", case))
        assert {s.functions[0] for s in profile.under(case)} <= {case, "aligned_by_posix"}
    assert not profile.warnings


@pytest.mark.parametrize("bitset", ["hashed", "exact"])
@pytest.mark.parametrize("allocator", LINKED)
def test_each_entry_counts_its_block_once_under_its_caller(tmp_path, allocator, bitset):
    program = every_hook(allocator)
    _, profile = profile_run(tmp_path, program, flags=["-i", 1, "--bitset", bitset])
    check_every_hook(profile, program)


@pytest.mark.parametrize("allocator", ["libmimalloc.so", "libtcmalloc_minimal.so.4"])
def test_an_allocator_that_is_preloaded_ahead_of_the_library(tmp_path, allocator):
    program = compile_program("every_hook.cc", "-std=c++17", "-fno-builtin")
    _, profile = profile_run(tmp_path, "env", f"LD_PRELOAD={allocator} {LIBRARY}", program,
                             flags=["-i", 1])
    check_every_hook(profile, program)


@pytest.mark.parametrize("allocator", LINKED)
def test_a_block_that_passes_two_entries_is_not_sampled_twice_as_often(tmp_path, allocator):
    _, profile = profile_run(tmp_path, every_hook(allocator), flags=["-i", "8k", "--seed", 3])
    for case in ("new", "new_nothrow", "new_aligned", "new_aligned_nothrow", "reallocarray",
                 "calloc"):
        assert_estimate(profile.total(f"many_{case}"), 4000 * 1024, 8192)


@pytest.mark.parametrize("flags", [JEMALLOC, LINKED["tcmalloc"] + ("-lstdc++", "-lm")])
def test_a_stripped_program_is_patched_by_its_exports(tmp_path, flags):
    program = compile_program("puppet.c", "-s", *flags)
    _, profile = profile_run(tmp_path, program, "keep a 100 100000", "keep b 900 100000", "free b",
                             flags=["-i", 1])
    assert 100 * 100000 <= profile.total() < 100 * 100000 + MIB
    assert not profile.warnings


def test_a_program_that_may_not_write_its_code(tmp_path):
    forbid = ("import ctypes, os, sys; error = ctypes.CDLL(None).prctl(65, 1, 0, 0, 0);"
              "sys.exit(77) if error else os.execv(sys.argv[1], sys.argv[1:])")
    result, profile = profile_run(tmp_path, sys.executable, "-c", forbid,
                                  compile_program("puppet.c", *JEMALLOC), "keep a 100 1000",
                                  flags=["-i", 1], status=None)
    if result.returncode == 77:
        pytest.skip("PR_SET_MDWE needs Linux 6.3")
    assert (result.returncode, profile.total("site_a")) == (0, 100000)


@functools.cache
def prefixed_jemalloc():
    """Debian's, renamed as the Rust crates configure theirs."""
    archive = execute("cc", "-print-file-name=libjemalloc_pic.a").stdout.strip()
    names = set(re.findall(r" [TW] (?!je_)(\w+)$", execute("nm", archive).stdout, re.M))
    COMPILED.mkdir(parents=True, exist_ok=True)
    execute("objcopy", *(f"--redefine-sym={name}=_rjem_{name}" for name in names), archive,
            COMPILED / "libprefixed.a")
    return COMPILED / "libprefixed.a"


def rust_program(folder, *, prefixed, stripped, wrapped):
    flags = ["--edition", "2021", "-O", "-Dwarnings"]
    if wrapped:
        execute("rustc", *flags, "--crate-type", "rlib", "--crate-name", "heapprof",
                CRATE / "src" / "lib.rs", "--out-dir", folder)
        flags += ["--cfg", "wrapped", "--extern", f"heapprof={folder}/libheapprof.rlib"]
    flags += ["--cfg", "prefixed"] * prefixed + ["-Cstrip=symbols"] * stripped
    library = "prefixed" if prefixed else "jemalloc_pic"
    places = [prefixed_jemalloc().parent, execute("cc", "-print-file-name=").stdout.strip()]
    execute("rustc", *flags, *(f"-L{place}" for place in places), f"-lstatic:-bundle={library}",
            "-lm", PROGRAMS / "linked_jemalloc.rs", "-o", folder / "server")
    return folder / "server"


@pytest.mark.parametrize("prefixed, stripped, wrapped", [
    (True, False, False), (False, False, False), (True, False, True), (True, True, True),
    (False, True, True)])
def test_rust_on_a_static_jemalloc(tmp_path, prefixed, stripped, wrapped):
    program = rust_program(tmp_path, prefixed=prefixed, stripped=stripped, wrapped=wrapped)
    _, profile = profile_run(tmp_path, program, flags=["-i", "16k", "--seed", 1])
    assert_estimate(profile.total(None if stripped else "keep"), 64 * MIB, 16 << 10)
    assert profile.total("churn") == 0 and not profile.warnings
    execute(program)  # and without the library


@pytest.mark.parametrize("prefixed", [True, False])
def test_stripped_rust_is_told_of_the_crate_and_shows_no_phantom(tmp_path, prefixed):
    program = rust_program(tmp_path, prefixed=prefixed, stripped=True, wrapped=False)
    _, profile = profile_run(tmp_path, program, flags=["-i", "16k"])
    assert profile.total() < MIB
    assert "linked into the executable" in " ".join(profile.warnings)


def test_the_example_of_the_crate_builds(tmp_path):
    execute("cargo", "build", "--offline", "--example", "leak", "--manifest-path",
            CRATE / "Cargo.toml", "--target-dir", tmp_path)
    assert (tmp_path / "debug" / "examples" / "leak").exists()
