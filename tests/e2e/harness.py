"""Builds test programs, runs heapprof, and reads profiles through `go tool pprof`."""

import dataclasses
import functools
import os
import re
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEAPPROF_BUILD", ROOT / "build"))
HEAPPROF = BUILD / "heapprof"
LIBRARY = BUILD / "libheapprof.so"
# For what tests compile. Each of the processes that run tests side by side has its own.
COMPILED = BUILD / "programs" / os.environ.get("PYTEST_XDIST_WORKER", "main")
PROGRAMS = ROOT / "tests" / "programs"
DEFAULT_INTERVAL = 512 << 10
MIB = 1 << 20

# What to preload behind the library to get each allocator.
ALLOCATORS = {
    "glibc": "",
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": "libmimalloc.so",
}


def environment(**settings):
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("HEAPPROF_", "DEBUGINFOD"))}
    return clean | {name: str(value) for name, value in settings.items()}


def execute(*command, env=None, timeout=120, status=0, **options):
    """Runs a command to its end, and checks its exit status unless that is None."""
    with subprocess.Popen(
        [str(word) for word in command], env=environment(**(env or {})), text=True,
        errors="replace", stdin=options.pop("stdin", subprocess.DEVNULL), stdout=subprocess.PIPE,
        stderr=subprocess.PIPE, start_new_session=True, **options,
    ) as child:
        try:
            stdout, stderr = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            raise
    assert status is None or child.returncode == status, (
        f"{command} gave {child.returncode}\n{stdout[-2000:]}\n{stderr[-4000:]}")
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)


def heapprof(*arguments, **options):
    return execute(HEAPPROF, *arguments, **options)


@functools.cache
def compile_program(source, *flags, compiler=None):
    """Builds a file of tests/programs, or one at an absolute path, once for each set of flags."""
    source = PROGRAMS / source
    compiler = compiler or ("c++" if source.suffix == ".cc" else "cc")
    variant = re.sub(r"\W+", "_", " ".join([compiler, *map(str, flags)]))[-120:]
    output = COMPILED / variant / source.stem
    output.parent.mkdir(parents=True, exist_ok=True)
    execute(compiler, "-O2", "-g", "-D_GNU_SOURCE", "-Wall", "-Werror", "-pthread", f"-I{ROOT}",
            source, "-o", output, *flags)
    return output


def wait_until(condition, what, timeout=30):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return result


@dataclasses.dataclass
class Frame:
    function: str
    file: str
    line: int
    address: int
    mapping: int


@dataclasses.dataclass
class Sample:
    values: dict
    frames: list
    labels: dict

    @property
    def functions(self):
        """Leaf first, without parameters or the compiler's suffixes."""
        return [re.sub(r"(\.(\w+\.\d+|cold))+$", "", f.function.split("(")[0]) for f in self.frames]


@functools.cache
def pprof_tool():
    return execute("go", "tool", "-n", "pprof").stdout.strip()


class Profile:
    """A profile as `go tool pprof -raw` shows it. That refuses an invalid one."""

    def __init__(self, path):
        self.text = execute(pprof_tool(), "-raw", "-symbolize=none", path).stdout
        head, rest = self.text.split("Samples:\n", 1)
        samples, rest = rest.split("\nLocations\n", 1)
        locations, mappings = ("\n" + rest).split("\nMappings\n", 1)
        self.comments = re.findall(r"^Comment: (.*)$", head, re.M)
        self.warnings = [line for line in self.comments if line.startswith("warning: ")]
        self.mappings = {
            int(m[1]): (int(m[2], 16), int(m[3], 16), m[4])
            for m in re.finditer(r"^(\d+): (\w+)/\w+/(\w+) (\S*)", mappings, re.M)}
        types, *lines = samples.splitlines()
        self.types = [word.split("/")[0] for word in types.split()]
        self.samples = self._read_samples(lines, self._read_locations(locations))

    @staticmethod
    def _read_locations(text):
        locations = {}
        for line in filter(None, text.splitlines()):
            if start := re.match(r" *(\d+): (0x\w+) (?:M=(\d+) )?", line):
                frames = locations[start[1]] = []
                address, mapping, line = int(start[2], 16), int(start[3] or 0), line[start.end():]
            place = re.match(r" *(.*) (\S*?):(\d+)(?::\d+)? s=", line)
            function, file, number = place.groups() if place else ("", "", 0)
            frames.append(Frame(function, file, int(number), address, mapping))
        return locations

    def _read_samples(self, lines, locations):
        samples = []
        for line in lines:
            if row := re.fullmatch(r"([-\d ]+):([\d ]*)", line):
                values = dict(zip(self.types, map(int, row[1].split())))
                frames = [frame for i in row[2].split() for frame in locations[i]]
                samples.append(Sample(values, frames, {}))
            else:
                samples[-1].labels.update(re.findall(r"(\w+):\[(.*?)\](?: |$)", line))
        return samples

    def under(self, function):
        return [sample for sample in self.samples if function in sample.functions]

    def total(self, function=None, value="inuse_space"):
        samples = self.under(function) if function else self.samples
        return sum(sample.values[value] for sample in samples)


def profile_run(folder, *command, flags=(), **options):
    """Runs a command under `heapprof run`; returns its result and its exit profile."""
    result = heapprof("run", "-o", folder / "out", *flags, "--", *command, **options)
    return result, Profile(folder / "out" / "exit.pb.gz")


def assert_estimate(seen, expected, interval=DEFAULT_INTERVAL):
    """Within 4.5 standard errors, and exact at an interval of 1."""
    allowed = 0 if interval == 1 else 4.5 * (expected * interval) ** 0.5
    assert abs(seen - expected) <= allowed, f"{seen} is not within {allowed:.0f} of {expected}"
