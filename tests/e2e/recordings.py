"""Recordings that several tests read, each made once, and ways to read them."""

import atexit
import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import HEAPPROF, compile_program, environment, execute, heapprof, pprof_tool

# What the names in odd_names() must come out as.
ODD_FUNCTION = "</script><b>&amp;\\x1b[31m\"<!--"
ODD_ARGUMENT = "</script><img src=x onerror=alert(1)>@DATA@"


@functools.cache
def scratch():
    folder = Path(tempfile.mkdtemp(prefix="heapprof-test-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def record(*command, interval="512k"):
    folder = Path(tempfile.mkdtemp(dir=scratch()))
    result = heapprof("run", "-o", folder, "-i", interval, "--seed", 1, "--", *command)
    (folder / "summary").write_text(result.stderr)
    return folder


@contextlib.contextmanager
def running(folder, *command, flags=()):
    """`heapprof run` in a process group of its own, which is killed afterwards."""
    words = [HEAPPROF, "run", "-o", folder, "--seed", 1, *flags, "--", *command]
    with subprocess.Popen([str(word) for word in words], env=environment(), start_new_session=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        try:
            yield run
        finally:
            if run.poll() is None:
                os.killpg(run.pid, signal.SIGKILL)


@functools.cache
def leaky_shop():
    return record(compile_program("shop.c"), 12)


@functools.cache
def sound_shop():
    return record(compile_program("shop.c"), 3, 0)


@functools.cache
def many_stacks():
    """65,536 of them."""
    return record(compile_program("call_tree.c"), 8, interval=1)


@functools.cache
def odd_names():
    program = scratch() / "odd"
    name = ODD_FUNCTION.replace("\\x1b", "\x1b")
    execute("objcopy", "--strip-debug", "--redefine-sym", f"load_catalog={name}",
            compile_program("shop.c"), program)
    return record(program, 1, 0, ODD_ARGUMENT, "\x1b]0;title\x07")


@functools.cache
def two_callers():
    return record(compile_program("two_callers.c"), interval=1)


@functools.cache
def forgotten_mappings():
    return record(compile_program("growth_kinds.c"), "forget_mapping", 2)


@functools.cache
def difference_profile():
    before, after = (record(compile_program(source), interval=1) / "exit.pb.gz"
                     for source in ["wrapped.cc", "hoard.c"])
    path = scratch() / "change.pb.gz"
    execute(pprof_tool(), "-proto", "-symbolize=none", "-output", path, "-diff_base", before, after)
    return path


def bare_profile(size):
    """Has `size` live bytes, under 128, and says neither what was allocated nor how it sampled."""
    strings = b"".join(b"\x32" + bytes([len(text)]) + text
                       for text in [b"", b"inuse_space", b"bytes"])
    path = scratch() / f"bare{size}.pb"
    path.write_bytes(b"\x0a\x04\x08\x01\x10\x02" + b"\x12\x02\x10" + bytes([size]) + strings)
    return path


def report(path, *flags):
    return json.loads(heapprof("report", path, "--format", "json", *flags).stdout)


def by_name(result):
    """The largest site of each name."""
    return {site["name"]: site for site in reversed(result["sites"])}


def verdicts(result):
    return {name: site["verdict"] for name, site in by_name(result).items()}


def assert_near(value, error, truth):
    """`error` is that of a 95% interval. Twice as much is passed once in 10,000 runs."""
    assert abs(value - truth) <= 2 * error, f"{value} ± {error} is far from {truth}"
