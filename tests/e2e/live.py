"""A running collector, and hosts that a test steers step by step."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import HEAPPROF, LIBRARY, Profile, compile_program, environment, heapprof, wait_until

NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing user needs root")


def as_user(uid, gid=NOBODY, groups=()):
    return {"user": uid, "group": gid, "extra_groups": list(groups)}


class Stage(contextlib.ExitStack):
    """A folder with a short path that every user can reach, and the processes started in it."""

    def __enter__(self):
        super().__enter__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="heapprof-")))
        self.folder.chmod(0o1777)
        self.socket = self.folder / "socket"
        self.numbers = itertools.count()
        self.heapprof, self.library, self.program = (
            Path(shutil.copy(path, self.folder))
            for path in (HEAPPROF, LIBRARY, compile_program("puppet.c")))
        return self

    def start(self, *command, env=None, **options):
        child = subprocess.Popen(
            [str(word) for word in command], env=environment(**(env or {})), text=True,
            cwd=self.folder, start_new_session=True, **options)
        self.enter_context(child)
        self.callback(self._kill_group, child)
        return child

    @staticmethod
    def _kill_group(child):
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)

    def collector(self, *flags, **options):
        return Collector(self, flags, options)

    def puppet(self, interval=1, env=None, **options):
        settings = {"LD_PRELOAD": self.library, "HEAPPROF_SOCKET": self.socket,
                    "HEAPPROF_INTERVAL": interval, **(env or {})}
        return Puppet(self, [self.program], env=settings, **options)

    def run_puppet(self, *flags, **options):
        """The puppet under `heapprof run`, which writes into run/."""
        command = [self.heapprof, "run", "-o", "run", *flags, "--", self.program]
        return Puppet(self, command, stderr=subprocess.PIPE, **options)

    def dump(self, *flags, **options):
        path = self.folder / f"dump{next(self.numbers)}.pb.gz"
        heapprof("dump", "--socket", self.socket, "-o", path, *flags, **options)
        return Profile(path)

    def pids(self):
        lines = heapprof("ps", "--socket", self.socket).stdout.splitlines()
        return {int(line.split()[0]) for line in lines[1:]}


class Collector:
    def __init__(self, stage, flags, options):
        self.output = stage.folder / "out"
        self.log = stage.folder / f"log{next(stage.numbers)}"
        with open(self.log, "w") as log:
            self.process = stage.start(stage.heapprof, "collect", "--socket", stage.socket, "-o",
                                       self.output, *flags, stderr=log, **options)
        wait_until(lambda: "listening" in self.log.read_text() or self.process.poll() is not None,
                   "the collector")
        assert self.process.poll() is None, self.log.read_text()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Returns the exit profile."""
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()
        return Profile(self.output / "exit.pb.gz")


class Puppet:
    """tests/programs/puppet.c. `pid` is of whichever process answered last."""

    def __init__(self, stage, command, **options):
        self.process = stage.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   **options)
        self.do("churn 0")

    def do(self, *lines):
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            self.pid = int(self.process.stdout.readline())

    def finish(self, status=0):
        """Returns what was written to stderr, if that was captured."""
        _, stderr = self.process.communicate(timeout=60)
        assert self.process.returncode == status, stderr
        return stderr


def sites(profile):
    return [profile.total(f"site_{name}") for name in "abc"]
