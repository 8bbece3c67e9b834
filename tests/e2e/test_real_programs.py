"""Debian's own programs give profiles that are readable, whole and of the right size."""

import re
import subprocess

from harness import (MIB, PROGRAMS, Profile, execute, heapprof, pprof_tool, profile_run,
                     wait_until)


def top(path):
    return execute(pprof_tool(), "-top", "-cum", path).stdout


def share_under(profile, *functions):
    reaching = [s for s in profile.samples if set(functions) & set(s.functions)]
    return sum(sample.values["inuse_space"] for sample in reaching) / profile.total()


def test_python(tmp_path):
    script = "import os; kept = [bytes(1000) for _ in range(200000)]; os._exit(0)"
    _, profile = profile_run(tmp_path, "/usr/bin/python3", "-c", script,
                             env={"PYTHONMALLOC": "malloc"})
    assert 150 * MIB < profile.total() < 260 * MIB
    assert share_under(profile, "Py_BytesMain") > 0.99
    assert share_under(profile, "<listcomp>") > 0.9
    assert "<listcomp>" in top(tmp_path / "out" / "exit.pb.gz")


def test_sqlite(tmp_path):
    result, _ = profile_run(
        tmp_path, "sqlite3", ":memory:",
        "create table t as select randomblob(1000) from generate_series(1, 100000);"
        "select count(*) from t")
    assert result.stdout == "100000\n"
    peak = Profile(tmp_path / "out" / "peak.pb.gz")
    assert 70 * MIB < peak.total() < 140 * MIB
    assert share_under(peak, "_start", "__libc_start_main", "__libc_start_main_impl") > 0.99
    assert "sqlite3_step" in top(tmp_path / "out" / "peak.pb.gz")


def test_gcc_and_its_children(tmp_path):
    _, profile = profile_run(tmp_path, "gcc", "-O2", "-D_GNU_SOURCE", "-c", PROGRAMS / "puppet.c",
                             "-o", tmp_path / "puppet.o", flags=["-i", "4k"])
    assert {"cc1", "as"} <= {sample.labels["process"] for sample in profile.samples}
    assert "toplev::main" in top(tmp_path / "out" / "exit.pb.gz")


def test_redis_agrees_with_its_own_count(stage):
    address = stage.folder / "redis.sock"
    run = stage.start(stage.heapprof, "run", "-o", "out", "--seed", 1, "--socket", stage.socket,
                      "--", "redis-server", "--port", 0, "--unixsocket", address, "--save", "",
                      "--enable-debug-command", "yes", stdout=subprocess.DEVNULL,
                      stderr=subprocess.PIPE)

    def redis(*words, **options):
        return execute("redis-cli", "-s", address, *words, **options).stdout

    wait_until(lambda: redis("ping", status=None) == "PONG\n", "redis")
    redis("debug", "populate", 1_000_000, "key", 1000)
    info = redis("info")
    used = int(re.search(r"^used_memory:(\d+)", info, re.M)[1])
    assert used > 1e9 and "mem_allocator:jemalloc" in info
    pid = re.search(r"^process_id:(\d+)", info, re.M)[1]
    heapprof("dump", "--socket", stage.socket, "-p", pid, "-o", stage.folder / "now.pb.gz")
    redis("shutdown", "nosave")
    assert run.wait(60) == 0
    for name in ("now.pb.gz", "out/exit.pb.gz"):
        profile = Profile(stage.folder / name)
        print(f"{name}: {profile.total() / used:.3f} of used_memory, "
              f"{share_under(profile, 'main'):.4f} under main")
        assert abs(profile.total() / used - 1) < 0.1
        assert share_under(profile, "main") > 0.99
        assert not profile.warnings
