"""However a process comes about, its heap counts once, and the collector lets go of it."""

import collections
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import HEAPPROF, MIB, Profile, compile_program, execute, wait_until
from live import needs_root

KEPT = 128 * MIB  # by each call of a keep_* function; exact at this interval
INTERVAL = 4096


def holdings(pid):
    """What a collector has open, and how many outboxes it has mapped."""
    held = collections.Counter()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        try:
            target = os.readlink(descriptor)
        except FileNotFoundError:
            continue
        held[re.sub(r":\[\d+\]", "", target)] += 1
    held["outbox"] = Path(f"/proc/{pid}/maps").read_text().count("heapprof-outbox")
    return held


def is_binary(name):
    if name.startswith("/memfd:exports"):  # stands in for the vDSO, which has no file
        return True
    if not os.path.isfile(name):
        return False
    with open(name, "rb") as file:
        return file.read(4) == b"\x7fELF"


class Tree:
    """A shell under `heapprof run` that runs one command at a time."""

    def __init__(self, stage):
        self.output = stage.folder / "run"
        self.program = shutil.copy(compile_program("process_trees.c"), stage.folder)
        self.run = stage.start(stage.heapprof, "run", "-o", self.output, "-i", INTERVAL, "--", "sh",
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.do("true")
        wait_until(lambda: holdings(self.run.pid)["outbox"] == 1, "the shell to connect")
        self.at_rest = holdings(self.run.pid)

    def do(self, command):
        print(f"{command}; echo $?", file=self.run.stdin, flush=True)
        assert self.run.stdout.readline() == "0\n"

    def surplus(self):
        """A binary may stay open for each of the two users, and with it the root in which its debug
        files are to be sought."""
        extra = holdings(self.run.pid) - self.at_rest
        binaries = {name: min(count, 2) for name, count in extra.items() if is_binary(name)}
        roots = {name: sum(binaries.values()) for name in extra if "/jail." in name}
        return extra - collections.Counter(binaries | roots)

    def finish(self):
        try:
            wait_until(lambda: not self.surplus(), "the collector to let go")
        except AssertionError:
            pytest.fail(f"the collector still holds {self.surplus()}")
        self.run.communicate(timeout=60)
        assert self.run.returncode == 0
        return Profile(self.output / "exit.pb.gz")


@pytest.fixture
def tree(stage):
    return Tree(stage)


def check(profile, children, unfollowed=0):
    assert profile.total("keep_in_parent") == KEPT
    assert profile.total("keep_in_child") == children * KEPT
    assert profile.total("keep_for_a_while") == 0
    assert f"processes not followed: {unfollowed}" in profile.comments


@pytest.mark.parametrize("scenario, children, unfollowed", [
    ("fork_under_load", 50, 0),
    ("daemonize", 2, 0),
    ("by_vfork", 10, 0),
    ("by_posix_spawn", 10, 0),
    ("failed_exec", 1, 0),
    ("exec_unprofiled", 0, 9),
    ("raw_clone", 3, 0),
    pytest.param("jail", 2, 0, marks=needs_root),
    pytest.param("jail_without_descriptors", 0, 1, marks=needs_root),
    pytest.param("exec_as_nobody", 1, 0, marks=needs_root),
    pytest.param("pid_namespaces", 6, 0, marks=needs_root),
])
def test_tree(tree, scenario, children, unfollowed):
    tree.do(f"{tree.program} {scenario}")
    check(tree.finish(), children, unfollowed)


@pytest.mark.parametrize("scenario, children, unfollowed", [
    ("by_vfork", 10, 0), ("failed_exec", 1, 0), ("exec_unprofiled", 0, 9), ("raw_clone", 3, 0)])
def test_a_tree_that_is_gone_before_the_collector_looks(tree, scenario, children, unfollowed):
    tree.run.send_signal(signal.SIGSTOP)
    tree.do(f"{tree.program} {scenario}")
    tree.run.send_signal(signal.SIGCONT)
    check(tree.finish(), children, unfollowed)


@needs_root
def test_a_reused_pid_is_a_new_process(tmp_path):
    execute("unshare", "--pid", "--fork", "--mount-proc", HEAPPROF, "run", "-o", tmp_path / "out",
            "-i", INTERVAL, "--", compile_program("process_trees.c"), "reuse_pid")
    profile = Profile(tmp_path / "out" / "exit.pb.gz")
    check(profile, children=4)
    assert {sample.labels["pid"] for sample in profile.under("keep_in_child")} == {"500"}


def test_make_with_a_thousand_short_processes(stage, tree):
    (stage.folder / "Makefile").write_text(
        "all: $(shell seq 1000)\n"
        "Makefile: ;\n.PHONY: all\n"
        f"%:\n\t@{tree.program} work_in_child\n")
    tree.do("MAKEFLAGS= make -s -j8")
    profile = tree.finish()
    assert profile.total("keep_in_child") == 1000 * KEPT
    assert "processes not followed: 0" in profile.comments
