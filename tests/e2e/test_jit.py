"""Memory that generated code allocates is attributed to the function that the runtime names."""

import os
from pathlib import Path

import pytest

from harness import MIB, PROGRAMS, compile_program, execute, profile_run

KILLED = 128 + 9
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="making namespaces needs root")


def run_runtime(folder, *command, **options):
    """The command prints the path of the file that it published, which is then removed."""
    result, profile = profile_run(folder, *command, cwd=folder, **options)
    Path(result.stdout.strip()).unlink(missing_ok=True)
    return result, profile


def samples_under(profile, part):
    return [s for s in profile.samples if any(part in frame.function for frame in s.frames)]


def bytes_under(profile, part):
    return sum(sample.values["inuse_space"] for sample in samples_under(profile, part))


def leaves(profile):
    """The generated frame of each of moving_code's blocks, whose stack must go on to main."""
    samples = [s for s in profile.under("run") if s.values["inuse_space"] > 100000]
    assert all(sample.functions[1:3] == ["run", "main"] for sample in samples)
    return {sample.values["inuse_space"]: sample.frames[0] for sample in samples}


def check_moves(profile):
    names = {size: frame.function for size, frame in leaves(profile).items()}
    assert names == {100001: "first", 100002: "first", 100003: "second"}


def run_moving_code(folder, *arguments):
    program = compile_program("moving_code.c")
    return run_runtime(folder, program, *arguments, flags=["-i", 1], status=KILLED)[1]


@pytest.mark.parametrize("clock", ["monotonic", "ticks"])
def test_a_jitdump_follows_moved_code(tmp_path, clock):
    (tmp_path / "elsewhere").mkdir()
    profile = run_moving_code(tmp_path, clock, tmp_path / "elsewhere")
    check_moves(profile)
    assert {(frame.file, frame.line) for frame in leaves(profile).values()} == {("script.toy", 7)}


def test_a_map_follows_a_reused_address(tmp_path):
    check_moves(run_moving_code(tmp_path, "map", "/tmp"))


def test_a_stub_like_those_of_cpython_is_walked_through(tmp_path):
    """A stand-in: Debian 12's Python is too old to generate them."""
    program = compile_program("moving_code.c", "-DLIKE_CPYTHON")
    check_moves(run_runtime(tmp_path, program, "map", "/tmp", flags=["-i", 1], status=KILLED)[1])


def test_a_forked_child_has_the_names_of_its_parent_at_the_fork(tmp_path):
    frames = leaves(run_moving_code(tmp_path, "map", "/tmp", "fork"))
    assert {size: frame.function for size, frame in frames.items()} == {
        100001: "first", 100004: "first"}


@needs_root
@pytest.mark.parametrize("published", ["map", "monotonic"])
def test_names_are_read_inside_namespaces(tmp_path, published):
    wrapper = ["unshare", "--mount", "--pid", "--fork"]
    _, profile = profile_run(tmp_path, *wrapper, compile_program("moving_code.c"), published,
                             "/tmp", "private", flags=["-i", 1], status=None)
    check_moves(profile)


def check_node(profile):
    # Blocks of 1 MiB are all sampled at this interval, and little else is allocated there.
    assert 64 * MIB <= bytes_under(profile, "hoardLarge") < 65 * MIB
    assert 16 * MIB <= bytes_under(profile, "hoardSmall") < 17 * MIB
    assert all("__libc_start_main" in s.functions for s in samples_under(profile, "hoardLarge"))


@pytest.mark.parametrize("kill", [[], ["kill"]], ids=["exit", "sigkill"])
@pytest.mark.parametrize("option", ["--perf-basic-prof", "--perf-prof"])
def test_node(tmp_path, option, kill):
    _, profile = run_runtime(
        tmp_path, "node", option, "--interpreted-frames-native-stack", PROGRAMS / "hoard.js", *kill,
        flags=["-i", "32K"], status=KILLED if kill else 0)
    check_node(profile)


def test_the_jit_flag_makes_node_publish(tmp_path):
    result, profile = run_runtime(
        tmp_path, "node", PROGRAMS / "hoard.js", flags=["--jit", "-i", "32K"],
        env={"NODE_OPTIONS": "--max-old-space-size=200"})
    check_node(profile)
    assert "--jit" not in result.stderr


def test_the_summary_suggests_the_jit_flag(tmp_path):
    result, profile = run_runtime(
        tmp_path, "node", "--interpreted-frames-native-stack", PROGRAMS / "hoard.js")
    assert "--jit" in result.stderr
    assert bytes_under(profile, "hoardLarge") == 0
    assert bytes_under(profile, "[generated]") > 32 * MIB


def test_java(tmp_path):
    execute("javac", "-d", tmp_path, PROGRAMS / "Hoard.java")
    # -Xbatch waits for each compilation, so that the method is surely compiled in time.
    _, profile = run_runtime(tmp_path, "java", "-Xbatch", "-cp", tmp_path, "Hoard",
                             flags=["--jit", "-i", "32K"])
    assert 64 * MIB <= bytes_under(profile, "Hoard.hoard") < 66 * MIB
