"""The ways to run a program (plain, or under one of the profilers), and what a run cost."""

import contextlib
import dataclasses
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

JEMALLOC = "libjemalloc.so.2"
TCMALLOC = "libtcmalloc.so.4"
HEAPTRACK_FOLDER = Path("/usr/lib/heaptrack")


class BrokenRun(Exception):
    """A run whose figures would mean nothing."""


@dataclasses.dataclass(frozen=True)
class Setup:
    allocator: str = ""
    settings: tuple[tuple[str, str], ...] = ()
    heapprof: bool = False
    heaptrack: bool = False
    times_lock: bool = False  # with the copy of the library that bench/lock makes

    def tracked(self, **settings: str) -> "Setup":
        """The same under heapprof; `interval="1"` sets HEAPPROF_INTERVAL."""
        added = tuple((f"HEAPPROF_{name.upper()}", value) for name, value in settings.items())
        return Setup(self.allocator, self.settings + added, heapprof=True)


PLAIN = Setup()
ON_JEMALLOC = Setup(JEMALLOC)
ON_TCMALLOC = Setup(TCMALLOC)
JEMALLOC_PROFILER = Setup(JEMALLOC, (("MALLOC_CONF", "abort_conf:true,prof:true"),))
TCMALLOC_SAMPLER = Setup(TCMALLOC, (("TCMALLOC_SAMPLE_PARAMETER", str(512 << 10)),))
HEAPTRACK = Setup(heaptrack=True)
TIMED_LOCK = Setup(heapprof=True, times_lock=True)


def jemalloc_profiler(interval_log2: int) -> Setup:
    options = f"abort_conf:true,prof:true,lg_prof_sample:{interval_log2}"
    return Setup(JEMALLOC, (("MALLOC_CONF", options),))


@dataclasses.dataclass(frozen=True)
class Job:
    command: Sequence[str]
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # For a server: gives it its load and stops it. Both run in the given folder.
    client: Callable[[Path], None] | None = None


@dataclasses.dataclass
class Cost:
    """Times are in seconds."""

    output: str = ""
    wall: float = 0  # until the program ends
    finishing: float = 0  # from then until the profile is written
    cpu: float = 0  # of the program and its children
    instructions: Sequence[int] = ()  # in each of valgrind's dumps, in order
    collector_cpu: float = 0
    draining_cpu: float = 0  # the collector's, before it turned to writing profiles
    collector_growth: int = 0  # bytes, from its start to its peak while draining
    lock_held: float = 0  # these two only with `times_lock`
    samples: int = 0


def wait_for_file(path: Path) -> None:
    deadline = time.monotonic() + 60
    while not path.exists():
        if time.monotonic() > deadline:
            raise BrokenRun(f"{path.name} did not appear")
        time.sleep(0.002)


@contextlib.contextmanager
def started(command: Sequence[str], environment: Mapping[str, str],
            log: Path) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs in the log's folder, and leaves no process behind."""
    with open(log.with_suffix(".out"), "w") as out, open(log, "w") as errors:
        child = subprocess.Popen(
            command, cwd=log.parent, env={"PATH": os.environ["PATH"], **environment},
            stdin=subprocess.DEVNULL, stdout=out, stderr=errors, start_new_session=True)
    try:
        yield child
    finally:
        if child.returncode is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def finish(child: "subprocess.Popen[bytes]", log: Path) -> float:
    """Waits for a child, and returns its CPU time."""
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    errors = log.read_text(errors="replace")
    # The loader only warns of a library that it cannot preload.
    if child.returncode != 0 or "cannot be preloaded" in errors:
        raise BrokenRun(f"{child.args!r} ended with status {child.returncode}:\n{errors[-2000:]}")
    return float(usage.ru_utime + usage.ru_stime)


def memory_of(pid: int, field: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


@dataclasses.dataclass(frozen=True)
class Runner:
    build: Path

    def run(self, setup: Setup, job: Job, valgrind: Sequence[str] | None = None) -> Cost:
        """With `valgrind`, a list of its options, counts instructions too."""
        with tempfile.TemporaryDirectory(prefix="heapprof-bench.") as name:
            folder = Path(name)
            if setup.heapprof:
                return self._run_with_collector(setup, job, valgrind, folder)
            if setup.heaptrack:
                return self._run_with_heaptrack(setup, job, folder)
            return self._run_program(setup, job, valgrind, folder)

    def _run_program(self, setup: Setup, job: Job, valgrind: Sequence[str] | None,
                     folder: Path) -> Cost:
        command, environment = list(job.command), {**job.environment, **dict(setup.settings)}
        preload = setup.allocator
        if setup.heapprof:
            library = "bench/timed_lock.so" if setup.times_lock else "libheapprof.so"
            preload = f"{self.build / library} {preload}"
            environment["HEAPPROF_SOCKET"] = str(folder / "socket")
        if setup.heaptrack:
            preload = str(HEAPTRACK_FOLDER / "libheaptrack_preload.so")
            environment["DUMP_HEAPTRACK_OUTPUT"] = str(folder / "pipe")
        if valgrind is None:
            environment["LD_PRELOAD"] = preload
        else:  # through env, so that valgrind's own launcher is not profiled
            command = ["valgrind", *valgrind, "--trace-children=yes",
                       "env", f"LD_PRELOAD={preload}", *command]
        log, start = folder / "program.log", time.monotonic()
        with started(command, environment, log) as program:
            if job.client is not None:
                job.client(folder)
            cost = Cost(cpu=finish(program, log), wall=time.monotonic() - start)
        cost.output = log.with_suffix(".out").read_text(errors="replace")
        if setup.times_lock:
            held, cost.samples = map(int, (folder / "lock.txt").read_text().split())
            cost.lock_held = held / 1e9
        dumps = sorted(folder.glob("*grind.out.*"), key=lambda dump: (len(dump.name), dump.name))
        totals = (re.findall(r"^summary: (\d+)", dump.read_text(), re.M)[0] for dump in dumps)
        cost.instructions = [int(total) for total in totals if total != "0"]
        if valgrind is not None and not cost.instructions:
            raise BrokenRun(f"valgrind counted nothing in {job.command}")
        return cost

    def _run_with_heaptrack(self, setup: Setup, job: Job, folder: Path) -> Cost:
        """Does what the heaptrack script does, but times the program and its helpers apart."""
        interpreter, log = HEAPTRACK_FOLDER / "libexec/heaptrack_interpret", folder / "helpers.log"
        os.mkfifo(folder / "pipe")
        pipeline = f"set -o pipefail; {interpreter} <pipe | zstd -c >trace.zst"
        with started(["bash", "-c", pipeline], {}, log) as helpers:
            cost = self._run_program(setup, job, None, folder)
            program_end = time.monotonic()
            cost.collector_cpu = finish(helpers, log)
            cost.finishing = time.monotonic() - program_end
        return cost

    def _run_with_collector(self, setup: Setup, job: Job, valgrind: Sequence[str] | None,
                            folder: Path) -> Cost:
        heapprof, log = str(self.build / "heapprof"), folder / "collector.log"
        socket = ["--socket", str(folder / "socket")]

        def wait_until_drained() -> None:
            subprocess.run([heapprof, "ps", *socket], check=True, stdout=subprocess.DEVNULL)

        with started([heapprof, "collect", *socket, "-o", "out"], {}, log) as collector:
            wait_for_file(folder / "out")  # made once it listens
            wait_until_drained()
            memory_at_start = memory_of(collector.pid, "VmRSS:")
            cost = self._run_program(setup, job, valgrind, folder)
            program_end = time.monotonic()
            wait_until_drained()
            cost.collector_growth = memory_of(collector.pid, "VmHWM:") - memory_at_start
            cost.draining_cpu = int(
                Path(f"/proc/{collector.pid}/schedstat").read_text().split()[0]) / 1e9
            collector.terminate()
            cost.collector_cpu = finish(collector, log)
            cost.finishing = time.monotonic() - program_end
        check = subprocess.run([self.build / "bench/check_profile", folder / "out/exit.pb.gz"],
                               capture_output=True, text=True)
        if check.returncode != 0:
            raise BrokenRun(f"{check.stderr.strip()} in {job.command}:\n{log.read_text()}")
        return cost
