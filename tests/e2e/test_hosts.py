"""Programs of the kinds that a preloaded profiler breaks run to their end, with the right heap."""

import subprocess

import pytest

from harness import ALLOCATORS, DEFAULT_INTERVAL, profile_run, wait_until
from hosts import HOSTS
from web import Site

SETTINGS = [(DEFAULT_INTERVAL, "hashed"), (4096, "hashed"), (4096, "exact")]
CASES = [
    pytest.param(host, allocator, *setting, id=f"{host.name}-{allocator}-{setting[0]}-{setting[1]}")
    for host in HOSTS for allocator in host.allocators
    for setting in (SETTINGS if allocator == "glibc" else SETTINGS[1:2])
]


@pytest.mark.parametrize("host, allocator, interval, bitset", CASES)
def test_host(tmp_path, host, allocator, interval, bitset):
    flags = ["-i", interval, "--bitset", bitset, "--seed", 1, *host.words("run-flags")]
    result, profile = profile_run(tmp_path, *host.build(), flags=flags, cwd=tmp_path, timeout=60,
                                  env={"LD_PRELOAD": ALLOCATORS[allocator]})
    host.check(result, profile, interval)


@pytest.mark.parametrize("host", [host for host in HOSTS if host.header("expect-mapped")],
                         ids=lambda host: host.name)
def test_mappings_of_host(stage, host):
    site = Site(stage)
    running = stage.start(*host.build(), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={"LD_PRELOAD": stage.library, "HEAPPROF_SOCKET": stage.socket})
    assert running.stdout.readline() == "ok\n"
    expected = {function: int(size) for function, size in host.header("expect-mapped")}

    def agrees():
        mapped = site.profile("mapped")
        seen = {function: mapped.total(function) for function in expected}
        print(seen)
        # A stack also holds its thread's descriptor and other frames.
        return all(0 <= seen[function] - size <= min(size, 256 << 10)
                   for function, size in expected.items())

    wait_until(agrees, expected)
