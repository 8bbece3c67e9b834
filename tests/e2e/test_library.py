"""The library by itself: what it links to, its races, and its failures."""

import errno
import re
import subprocess

import pytest

from harness import (ALLOCATORS, LIBRARY, MIB, assert_estimate, compile_program, execute,
                     profile_run, wait_until)

# Each must be safe inside malloc: no lock, no allocation, no cancellation point.
IMPORTS_FOR_HOOKS = {
    "__errno_location", "abort", "environ", "memchr", "strchr", "strrchr", "strstr",
    "getauxval", "memcmp", "memcpy", "memmove", "memset", "pthread_self", "strcmp", "strlen",
    "strncmp", "strnlen"}

NEW_FORMS = ["", "RKSt9nothrow_t", "St11align_val_t", "St11align_val_tRKSt9nothrow_t"]
DELETE_FORMS = [*NEW_FORMS, "m", "mSt11align_val_t"]
EXPORTS = {
    "malloc", "free", "calloc", "realloc", "reallocarray", "posix_memalign",
    "aligned_alloc", "memalign", "valloc", "pvalloc", "free_sized", "free_aligned_sized",
    "mallocx", "rallocx", "xallocx", "dallocx", "sdallocx", "heapprof_api_v1",
    "mmap", "mmap64", "munmap", "mremap", "pthread_create", "pthread_join", "pthread_tryjoin_np",
    "pthread_timedjoin_np", "pthread_clockjoin_np", "pthread_detach", "thrd_create", "thrd_join",
    "thrd_detach", "dlopen", "heapprof_attach_v1", "heapprof_finish_call_v1",
    "heapprof_sees_allocator",
    *(start + form for start in ("_Znwm", "_Znam") for form in NEW_FORMS),
    *(start + form for start in ("_ZdlPv", "_ZdaPv") for form in DELETE_FORMS)}


def symbols(flag):
    """Without weak references, which no loader insists on."""
    rows = [line.split()[-2:] for line in execute("nm", "-D", flag, LIBRARY).stdout.splitlines()]
    return {name.split("@")[0] for kind, name in rows if kind != "w"}


def test_imports():
    assert symbols("--undefined-only") <= IMPORTS_FOR_HOOKS
    assert "GLIBC_" not in execute("readelf", "--version-info", LIBRARY).stdout


def test_exports():
    assert symbols("--defined-only") == EXPORTS


def test_it_needs_only_libc_and_is_bound_at_once():
    dynamic = execute("readelf", "--dynamic", LIBRARY).stdout
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)
    assert needed == ["libc.so.6"]
    assert "BIND_NOW" in dynamic and "NODELETE" in dynamic


@pytest.mark.parametrize("allocator, bitset, transport", [
    *((allocator, "hashed", "socket") for allocator in ALLOCATORS), ("glibc", "exact", "shm")])
def test_racing_threads_agree_with_an_exact_model(stage, allocator, bitset, transport):
    stage.collector()
    settings = {
        "LD_PRELOAD": f"{stage.library} {ALLOCATORS[allocator]}", "HEAPPROF_SOCKET": stage.socket,
        "HEAPPROF_INTERVAL": 1, "HEAPPROF_BITSET": bitset, "HEAPPROF_TRANSPORT": transport,
        # So that what one thread frees is the next block that another gets.
        "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1"}
    host = stage.start(compile_program("shared_blocks.c"), env=settings, stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE)
    model = [int(word) for word in host.stdout.readline().split()]
    assert len(model) == 8 and all(model)

    def current_profile():
        profile = stage.dump()
        return "out of date" not in "".join(profile.warnings) and profile

    profile = wait_until(current_profile, "a replay, if the collector was starved")
    assert model == [profile.total(f"site_{site}", value)
                     for site in range(4) for value in ("inuse_objects", "inuse_space")]


def test_a_program_built_with_address_sanitizer_runs(tmp_path):
    program = compile_program("puppet.c", "-fsanitize=address")
    # Older runtimes cannot cope with the address randomization of newer kernels.
    _, profile = profile_run(tmp_path, "setarch", "-R", program, "keep a 100 1000", "keep b 5 99",
                             "free b", flags=["-i", 1], env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (profile.total("site_a"), profile.total("site_b")) == (100000, 0)


HARMLESS, REPORTED = "harmless", "reported"
FAILURES = [
    # The call, its error, and the outcome if it fails from the start or only later.
    ("mmap", errno.ENOMEM, REPORTED, REPORTED),
    ("munmap", errno.ENOMEM, HARMLESS, HARMLESS),
    ("madvise", errno.EINVAL, HARMLESS, HARMLESS),
    ("mprotect", errno.EACCES, HARMLESS, HARMLESS),
    ("socket", errno.EMFILE, REPORTED, HARMLESS),
    ("socketpair", errno.ENFILE, HARMLESS, HARMLESS),
    ("connect", errno.EAGAIN, REPORTED, HARMLESS),
    ("sendmsg", errno.ETOOMANYREFS, REPORTED, REPORTED),
    ("sendto", errno.EPERM, HARMLESS, HARMLESS),
    ("sendto", errno.ENOBUFS, HARMLESS, HARMLESS),
    ("memfd_create", errno.ENOSYS, HARMLESS, HARMLESS),
    ("ftruncate", errno.ENOSPC, HARMLESS, HARMLESS),
    ("fcntl", errno.EMFILE, REPORTED, REPORTED),
    ("fstat", errno.EPERM, REPORTED, REPORTED),
    ("prlimit64", errno.EPERM, REPORTED, REPORTED),
    ("getpid", errno.EPERM, REPORTED, REPORTED),
    ("getrandom", errno.ENOSYS, HARMLESS, HARMLESS),
    ("futex", errno.EPERM, HARMLESS, HARMLESS),
    ("prctl", errno.EPERM, HARMLESS, HARMLESS),
    ("readlinkat", errno.ENOENT, HARMLESS, HARMLESS),
]


@pytest.mark.parametrize("call, error, moment, outcome", [
    (call, error, moment, outcome) for call, error, *outcomes in FAILURES
    for moment, outcome in zip(("start", "later"), outcomes)])
def test_a_failing_system_call(tmp_path, call, error, moment, outcome):
    result, profile = profile_run(tmp_path, compile_program("failing_calls.c"), call, error, moment,
                                  flags=["-i", 4096, "--bitset", "exact", "--seed", 1])
    assert result.stdout == "ok\n"
    if outcome == HARMLESS:
        assert_estimate(profile.total("keep_blocks"), 128 * MIB, 4096)
    else:
        assert profile.warnings or "no process connected" in result.stderr, result.stderr
