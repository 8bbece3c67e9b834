"""Odd paths, namespaces, other collectors, and the user's other programs."""

import re
import shutil
import signal
import subprocess

import pytest

from harness import (HEAPPROF, LIBRARY, Profile, compile_program, execute, heapprof, profile_run,
                     wait_until)
from live import Puppet, as_user, needs_root, sites
from recordings import report

SPARE_USER = 54321
PASS_A_DESCRIPTOR = "import socket; socket.send_fds(*(s := socket.socketpair())[:1], [b'x'], [0])"


@pytest.mark.parametrize("name", ["with space", "with:colon"])
def test_any_folder_will_do_for_installing(tmp_path, name):
    (tmp_path / name).mkdir()
    command, _ = (shutil.copy(file, tmp_path / name) for file in (HEAPPROF, LIBRARY))
    execute(command, "run", "-i", 1, "-o", tmp_path / "out", "--", compile_program("puppet.c"),
            "keep a 1 100")
    assert sites(Profile(tmp_path / "out" / "exit.pb.gz")) == [100, 0, 0]


def test_ldd_is_no_gap(tmp_path):
    _, profile = profile_run(tmp_path, "ldd", "/bin/ls")
    assert profile.warnings == []


def test_a_nested_run_is_named_as_that(tmp_path):
    _, profile = profile_run(tmp_path, HEAPPROF, "run", "-o", tmp_path / "inner", "--", "sleep", 1)
    assert any("another collector" in warning for warning in profile.warnings)
    assert "static or setuid" not in " ".join(profile.warnings)


def test_glibs_pool_is_off_unless_the_user_has_chosen(tmp_path):
    for env, expected in ({}, "always-malloc\n"), ({"G_SLICE": ""}, "\n"):
        result = heapprof("run", "-f", "-o", tmp_path, "--", "printenv", "G_SLICE", env=env)
        assert result.stdout == expected


@needs_root
def test_a_stopped_collector_lets_others_pass_descriptors_and_misses_no_process(stage):
    collector = stage.collector("--allow-user", SPARE_USER)
    collector.freeze()
    execute("bash", "-c", f"""ulimit -Sn 1024
        for i in {{1..1100}}; do LD_PRELOAD={stage.library} /bin/true; done
        /usr/bin/python3 -c "{PASS_A_DESCRIPTOR}" """,
            env={"HEAPPROF_SOCKET": stage.socket}, cwd="/", **as_user(SPARE_USER, SPARE_USER))
    collector.thaw()
    collector.stop()
    assert len(report(collector.output)["processes"]) == 1100


@needs_root
@pytest.mark.parametrize("exported", [True, False])
def test_a_library_that_is_loaded_and_deleted_keeps_its_exports_without_root(stage, exported):
    shutil.copy(compile_program("plugin_script.c"), stage.folder / "host")
    library = shutil.copy(
        compile_program("named_plugin.c", "-shared", "-fPIC", "-DNAME=alpha",
                        *["-Dstatic="] * exported),
        stage.folder / "alpha.so")
    shutil.chown(library, SPARE_USER)
    execute(stage.heapprof, "run", "-o", "out", "--", "./host", "load", "./alpha.so", "shell",
            "rm alpha.so", "sleep-ms", 30, "allocate", 50 << 20, "sleep-ms", 1000,
            cwd=stage.folder, **as_user(SPARE_USER, SPARE_USER))
    profile = Profile(stage.folder / "out" / "exit.pb.gz")
    assert profile.total("alpha") == (50 << 20 if exported else 0)
    assert any("alpha.so was deleted" in warning for warning in profile.warnings) != exported


@needs_root
def test_a_collector_outlives_an_application_in_its_pid_namespace(stage):
    """As with Docker's --pid container:heapprof."""
    outer = stage.start("unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                        stage.heapprof, "collect", "--socket", stage.socket, "-o", "out",
                        stderr=subprocess.PIPE)
    assert "listening" in outer.stderr.readline()
    collector = execute("pgrep", "-P", outer.pid).stdout.strip()
    application = Puppet(stage, ["nsenter", "-t", collector, "--pid", "env", "HEAPPROF_INTERVAL=1",
                                 f"LD_PRELOAD={stage.library}", f"HEAPPROF_SOCKET={stage.socket}",
                                 stage.program])
    application.do("keep a 3 1000")
    execute("nsenter", "-t", collector, "--pid", "sh", "-c", f"kill -9 {application.pid}")
    application.finish(-signal.SIGKILL)
    execute("kill", collector)
    assert outer.wait(60) == 0
    assert sites(Profile(stage.folder / "out" / "exit.pb.gz")) == [3000, 0, 0]


@needs_root
def test_a_leak_is_found_in_a_time_namespace(tmp_path):
    heapprof("run", "-o", tmp_path, "--", "unshare", "--time", "--fork", "--monotonic", 100000,
             compile_program("shop.c"), 6)
    finding, = report(tmp_path)["findings"]
    assert finding["function"] == "open_session" and finding["until_seconds"] < 60


def test_a_collector_that_comes_late_knows_when_the_leak_began(stage):
    shop = stage.start(compile_program("shop.c"), 8, stdout=subprocess.DEVNULL,
                       env={"LD_PRELOAD": stage.library, "HEAPPROF_SOCKET": stage.socket})
    status = f"/proc/{shop.pid}/status"
    wait_until(lambda: int(re.search(r"VmHWM:\s*(\d+)", open(status).read())[1]) > 170 << 10,
               "its cache to fill")
    collector = stage.collector()
    shop.wait()
    collector.stop()
    finding, = report(collector.output)["findings"]
    assert finding["function"] == "open_session" and finding["from_seconds"] < 0
