"""Programs of the kinds that a preloaded profiler breaks run to their end, with the right heap."""

import pytest

from harness import ALLOCATORS, DEFAULT_INTERVAL, profile_run
from hosts import HOSTS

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
