"""aarch64 programs under qemu, with the cross-built library. `make test-aarch64` runs this."""

import os
import re
from pathlib import Path

import pytest

from harness import Profile, compile_program, execute, heapprof
from hosts import HOSTS
from test_stacks import CHAIN_SOURCES, check_shapes

CROSS_BUILD = Path(os.environ["AARCH64_BUILD"])
SYSROOT = f"--sysroot={os.environ['AARCH64_SYSROOT']}"
EMULATOR = os.environ["AARCH64_EMULATOR"].split()
CC, CXX = "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"


def preloaded(*command, qemu_flags=(), allocator=""):
    """The command with the library in the emulated program, and not in the emulator itself."""
    libraries = f"{CROSS_BUILD}/libheapprof.so:{allocator}".rstrip(":")
    return ["env", "-u", "LD_PRELOAD", *EMULATOR, *qemu_flags, "-E", f"LD_PRELOAD={libraries}",
            *command]


def stack_shapes(*flags):
    return compile_program("stack_shapes.c", *CHAIN_SOURCES, SYSROOT, *flags, compiler=CC)


def exact_profile(folder, command, *flags):
    heapprof("run", "-o", folder / "out", "-i", 1, *flags, "--", *command)
    return Profile(folder / "out" / "exit.pb.gz")


@pytest.mark.parametrize("mode", ["hybrid", "libunwind"])
@pytest.mark.parametrize("protection", ["none", "standard"])
@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_each_shape_of_stack(tmp_path, frames, protection, mode):
    command = preloaded(stack_shapes(frames, f"-mbranch-protection={protection}"))
    check_shapes(exact_profile(tmp_path, command, "--unwind", mode))


@pytest.mark.parametrize("options", [
    pytest.param({"qemu_flags": ["-cpu", "cortex-a72"]}, id="cpu-that-does-not-sign"),
    # With larger pages, qemu 7.2's SVE instructions fault on memory that is mapped.
    pytest.param({"qemu_flags": ["-p", 65536, "-cpu", "cortex-a72"]}, id="64k-pages"),
    pytest.param({"qemu_flags": ["-E", "GLIBC_TUNABLES=glibc.mem.tagging=3"]}, id="tagged-heap"),
    pytest.param({"allocator": "libjemalloc.so.2"}, id="jemalloc"),
])
def test_other_machines(tmp_path, options):
    program = stack_shapes("-fno-omit-frame-pointer", "-mbranch-protection=standard")
    check_shapes(exact_profile(tmp_path, preloaded(program, **options)))


def test_cross_built_command(tmp_path):
    program = stack_shapes("-fno-omit-frame-pointer", "-mbranch-protection=standard")
    result = execute(*EMULATOR, CROSS_BUILD / "heapprof", "run", "-o", tmp_path / "out", "-i", 1,
                     "--", *preloaded(program))
    assert "keep_in_recursion" in result.stderr
    check_shapes(Profile(tmp_path / "out" / "exit.pb.gz"))


def failure(result):
    return result.returncode, re.findall(r"^.*failed: .*$", result.stderr, re.M)[:1]


@pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)
def test_host(tmp_path, host):
    """A host that needs what qemu lacks must fail just as it does without the library."""
    interval = 4096
    command = host.build(CROSS_BUILD / "hosts", (CC, SYSROOT), (CXX, SYSROOT))
    result = heapprof("run", "-o", tmp_path / "out", "-i", interval, "--seed", 1,
                      *host.words("run-flags"), "--", *preloaded(*command),
                      cwd=tmp_path, status=None)
    if result.returncode == 0:
        host.check(result, Profile(tmp_path / "out" / "exit.pb.gz"), interval)
    else:
        assert failure(result) == failure(execute(*EMULATOR, *command, cwd=tmp_path, status=None))
