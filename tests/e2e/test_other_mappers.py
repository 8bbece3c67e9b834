"""Mappings and threads are followed where the loader binds their functions elsewhere."""

import platform
import subprocess
import urllib.request

import pytest

from harness import MIB, compile_program, wait_until
from web import Site, free_port, profile_of

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
TCMALLOC = ("-l:libtcmalloc.a", "-lunwind", "-lstdc++", "-lm")
KEPT = ["keep_thread", "keep_mapping", "keep_mapping64", "keep_remapped"]


def start(stage, *command, preload=""):
    host = stage.start(*command, env={"LD_PRELOAD": preload, "HEAPPROF_SOCKET": stage.socket},
                       **PIPES)
    assert host.stdout.readline() == "ready\n"
    return host


def check(host, read_mapped):
    def with_all_kept():
        mapped = read_mapped()
        return mapped if all(mapped.total(function) >= MIB for function in KEPT) else None

    print(file=host.stdin, flush=True)
    mapped = wait_until(with_all_kept, "the mappings")
    assert mapped.total("give_mapping") == mapped.total("give_thread") == 0
    assert mapped.total("work") < 4.5 * MIB
    host.stdin.close()
    assert host.wait() == 0


def check_preloaded(stage, *command, preload):
    site = Site(stage)
    check(start(stage, *command, preload=preload), lambda: site.profile("mapped"))


def test_tcmalloc_in_the_executable(stage):
    check_preloaded(stage, compile_program("mapping_plugin.c", *TCMALLOC), preload=stage.library)


def test_tcmalloc_ahead_of_the_library(stage):
    check_preloaded(stage, compile_program("mapping_plugin.c"),
                    preload=f"libtcmalloc.so.4 {stage.library}")


def test_a_simple_mmap_in_the_executable_keeps_its_callers_registers(stage):
    Site(stage)
    host = stage.start(compile_program("own_mmap.c"), **PIPES,
                       env={"LD_PRELOAD": stage.library, "HEAPPROF_SOCKET": stage.socket})
    assert host.stdout.read() == "50\n"


@pytest.mark.parametrize("behind", ["", "libtcmalloc.so.4"])
def test_a_deeply_bound_plugin(stage, behind):
    plugin = compile_program("mapping_plugin.c", "-DPLUGIN", "-shared", "-fPIC")
    check_preloaded(stage, compile_program("mapping_plugin.c"), plugin,
                    preload=f"{stage.library} {behind}")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="attach needs x86-64")
def test_attached_to_tcmalloc_in_the_executable(stage):
    host, port = start(stage, compile_program("mapping_plugin.c", *TCMALLOC)), free_port()
    command = stage.start(stage.heapprof, "attach", host.pid, "-o", "out", "--http", port,
                          stderr=subprocess.PIPE)
    assert any("attached to" in line for line in command.stderr)
    url = f"http://127.0.0.1:{port}/debug/pprof/mapped"
    check(host, lambda: profile_of(stage, urllib.request.urlopen(url).read()))
