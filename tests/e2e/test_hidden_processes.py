"""An exec is noticed even in a process that the collector cannot look into."""

import os
import shutil
import signal
import subprocess

import pytest

from harness import execute, wait_until
from live import NOBODY, Puppet, as_user, needs_root, sites


def replace(host, program):
    print(f"exec {program}", file=host.process.stdin, flush=True)
    host.do("churn 0")


@needs_root
def test_an_exec_of_a_setuid_program_ends_the_heap(stage):
    privileged = stage.folder / "privileged"
    shutil.copy(stage.program, privileged)
    shutil.chown(privileged, NOBODY - 1)
    privileged.chmod(0o4755)
    stage.collector(**as_user(NOBODY))
    host = stage.puppet(**as_user(NOBODY))
    host.do("keep a 10 100")
    replace(host, privileged)
    wait_until(lambda: not stage.pids(), "the exec to be noticed", timeout=10)
    assert stage.dump().total() == 0


@needs_root
def test_a_collector_in_its_own_pid_namespace_follows_processes_that_share_a_pid(stage):
    unshare = ["unshare", "--pid", "--fork", "--kill-child"]
    if execute(*unshare, "true", status=None).returncode != 0:
        pytest.skip("pid namespaces are forbidden here")
    collector = stage.start(*unshare, stage.heapprof, "collect", "--socket", stage.socket,
                            stderr=subprocess.PIPE)
    assert "listening" in collector.stderr.readline()
    first, second = (
        Puppet(stage, [*unshare, "env", f"LD_PRELOAD={stage.library}", "HEAPPROF_INTERVAL=1",
                       f"HEAPPROF_SOCKET={stage.socket}", stage.program]) for _ in range(2))
    first.do("keep a 10 100")
    second.do("keep b 20 100")
    assert first.pid == second.pid == 1
    os.killpg(collector.pid, signal.SIGSTOP)  # so that the next image's hello is the first news
    replace(first, stage.program)
    first.do("keep c 30 100")
    os.killpg(collector.pid, signal.SIGCONT)
    assert sites(stage.dump()) == [0, 2000, 3000]
