"""A cached stack is the one that a walk gives. These tests run with cache_checker.c."""

import re

import pytest

from harness import ALLOCATORS, ROOT, compile_program, profile_run
from test_stacks import cxx_command, python_command, rust_command, sqlite_command


def run_checked(folder, *command, **options):
    """Returns the result, the profile, and how many stacks came from the cache."""
    result, profile = profile_run(folder, *command, flags=["-i", 1, "--python", "off"], **options)
    counts = re.findall(r"^compared (\d+) cached stacks$", result.stderr, re.M)
    return result, profile, sum(map(int, counts))


def compiler_command():
    return ["cc", "-O2", "-S", "-o", "/dev/null", ROOT / "tests/programs/many_stacks.c"]


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
@pytest.mark.parametrize(
    "make_command", [python_command, sqlite_command, cxx_command, rust_command, compiler_command])
def test_real_programs(tmp_path, make_command, allocator):
    _, _, compared = run_checked(tmp_path, *make_command(), env={
        "PYTHONMALLOC": "malloc", "LD_PRELOAD": ALLOCATORS[allocator]})
    assert compared > 50


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_paths_that_look_alike(tmp_path, flag):
    plugins = [compile_program("named_plugin.c", "-shared", "-fPIC", f"-DNAME={name}", flag)
               for name in ("alpha", "omega")]
    result, profile, compared = run_checked(
        tmp_path, compile_program("similar_stacks.c", flag), *plugins * 3)
    addresses = result.stdout.split()
    assert any(a == b for a, b in zip(addresses, addresses[1:])), "no address was reused"
    assert compared > 1000
    expected = {"through_left": 200, "through_right": 400, "in_shallow_frame": 300,
                "in_deep_frame": 400, "alpha": 2100, "omega": 2100}
    assert {name: profile.total(name) for name in expected} == expected
    assert {sample.labels["thread"]: sample.values["inuse_space"]
            for sample in profile.under("run_named")} == {"first": 500, "second": 600}
