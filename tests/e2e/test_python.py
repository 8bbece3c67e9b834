"""Python's frames and small objects, in real interpreters."""

import json
import sys

import pytest

from conda import conda_prefix
from harness import (MIB, PROGRAMS, ROOT, assert_estimate, compile_program, execute, heapprof,
                     profile_run)
from recordings import report

SCRIPTS = PROGRAMS / "python"
DEBIAN = "/usr/bin/python3"
PACKAGES = {"3.9": ["python=3.9"], "3.12": ["python=3.12"], "3.14": ["python=3.14=*_cp314"],
            "3.14t": ["python=3.14=*_cp314t"]}


@pytest.fixture(params=["debian", *PACKAGES])
def python(request):
    if request.param == "debian":
        return DEBIAN
    return conda_prefix(*PACKAGES[request.param]) / "bin" / "python3"


def script_frames(sample):
    return [[f.function, f.file, f.line] for f in sample.frames if f.address == 0 or f.mapping == 0]


def test_lines_agree_with_the_interpreters_own_traceback(tmp_path, python):
    extra = ["greenlets"] if python == DEBIAN else []
    result, profile = profile_run(tmp_path, python, SCRIPTS / "shapes.py", *extra,
                                  flags=["-i", "16k"])
    by_size = {int(sample.labels["bytes"].split()[0]): sample for sample in profile.samples
               if sample.values["alloc_objects"] == 1}
    tracebacks = json.loads(result.stdout)
    assert len(tracebacks) > 40
    for size, traceback in tracebacks.items():
        ours = [frame for frame in script_frames(by_size[int(size)]) if frame[2] > 0]
        # Of a stack that is too deep, both ends are kept.
        assert ours[:20] == traceback[:20] and ours[-1] == traceback[-1]
        assert len(ours) == len(traceback) or by_size[int(size)].labels.get("cut")
    assert profile.total("in_other") > 5 * MIB


@pytest.mark.parametrize("first", [[], ["toggle"]], ids=["plain", "after tracemalloc"])
def test_totals_agree_with_tracemalloc(tmp_path, python, first):
    truth = json.loads(execute(python, SCRIPTS / "objects.py", "trace").stdout)
    _, profile = profile_run(tmp_path, python, SCRIPTS / "objects.py", *first,
                             flags=["-i", "4k", "--seed", 1])
    for function in "small", "large", "at_the_limit", "resized", "shrunk":
        assert_estimate(profile.total(function), truth[function], 4096)
    assert profile.total("dropped") < 16384 and profile.warnings == []


def test_daemon_threads_outlive_the_interpreter(tmp_path, python):
    spinner = compile_program("spinner.c", "-shared", "-fPIC")
    for _ in range(3):
        heapprof("run", "-f", "-o", tmp_path, "-i", "4k", "--", python, "-X", "dev",
                 SCRIPTS / "daemons.py", spinner)


def test_an_embedded_interpreter_that_is_unloaded_and_loaded_again(tmp_path):
    script = "def keep():\n    return [bytes(100) for _ in range(100000)]\nkept = keep()"
    _, profile = profile_run(tmp_path, compile_program("embeds_python.c"),
                             f"libpython3.{sys.version_info.minor}.so.1.0", script,
                             flags=["-i", "16k", "--seed", 1])
    assert profile.total("keep_without_python") == 3 * MIB
    assert profile.total("keep") > 0.5 * MIB
    assert all("run_script" in sample.functions for sample in profile.under("keep"))


def test_debug_hooks_may_be_installed_twice(tmp_path):
    _, profile = profile_run(tmp_path, "env", "DEBUG_HOOKS=1", compile_program("embeds_python.c"),
                             f"libpython3.{sys.version_info.minor}.so.1.0",
                             "def keep(): return [(i,) for i in range(100000)]\nkept = keep()",
                             flags=["-i", "16k"])
    assert profile.total("keep") > 5 * MIB


def test_python_off_gives_native_frames_only(tmp_path):
    _, profile = profile_run(tmp_path, DEBIAN, SCRIPTS / "objects.py", flags=["--python", "off"])
    assert profile.total("large") == 0 < profile.total("_PyEval_EvalFrameDefault")


def test_an_older_version_gets_native_frames_and_a_note(tmp_path):
    result, profile = profile_run(tmp_path, conda_prefix("python=3.8") / "bin" / "python3",
                                  SCRIPTS / "objects.py", flags=["-i", "16k"])
    assert profile.total("_PyEval_EvalFrameDefault") > MIB
    assert "(3.8 or older) that this heapprof cannot read" in result.stderr


def test_the_users_line_is_blamed_for_what_the_standard_library_holds(tmp_path, python):
    script = tmp_path / "orders.py"
    script.write_text("import json, time\nkept = []\ndef parse(text):\n"
                      "    kept.append(json.loads(text))\n"
                      "for step in range(300):\n"
                      "    parse(json.dumps([str(n) * 9 for n in range(2000)]))\n"
                      "    time.sleep(0.01)\n")
    summary = heapprof("run", "-o", tmp_path / "out", "--", python, script).stderr
    finding, = report(tmp_path / "out")["findings"]
    assert (finding["function"], finding["file"], finding["line"]) == ("parse", str(script), 4)
    assert finding["allocated_in"] == "loads" and "parse  orders.py:4" in summary
    assert not any("PyEval" in frame["name"] for frame in finding["stack"])
    unfolded = report(tmp_path / "out", "--no-fold")["sites"][0]["stack"]
    assert len(unfolded) > len(finding["stack"])


@pytest.mark.parametrize("maker", [
    "collections.namedtuple('Order', 'items')",
    "dataclasses.make_dataclass('Order', [('items', list, "
    "dataclasses.field(default_factory=bytearray(99).copy))])"], ids=["namedtuple", "dataclass"])
def test_code_that_the_standard_library_generates_is_not_the_users(tmp_path, maker):
    script = tmp_path / "bin" / "orders.py"  # no launcher, though it is among them
    script.parent.mkdir()
    script.write_text(f"import collections, dataclasses, time\nkept, Order = [], {maker}\n"
                      "arguments = [0] * issubclass(Order, tuple)\n"
                      "for step in range(600000):\n"
                      "    kept.append(Order(*arguments))\n"
                      "    step % 3000 or time.sleep(0.01)\n")
    heapprof("run", "-o", tmp_path / "out", "-i", "64k", "--", DEBIAN, script)
    findings = report(tmp_path / "out")["findings"]
    assert {(finding["file"], finding["line"]) for finding in findings} == {(str(script), 5)}


def test_the_demo_ends_in_one_finding(tmp_path):
    heapprof("run", "-o", tmp_path, "--", DEBIAN, ROOT / "examples" / "shop.py")
    finding, = report(tmp_path)["findings"]
    assert finding["file"].endswith("shop.py")
    assert "+0x" not in " ".join(site["name"] for site in report(tmp_path)["sites"][:2])
    assert "leak" in "".join(open(finding["file"]).readlines()[finding["line"] - 2:finding["line"]])


def test_a_healthy_web_service_passes_the_gate(tmp_path):
    heapprof("run", "-o", tmp_path / "out", "--", DEBIAN, ROOT / "examples" / "shop.py", "--fixed")
    heapprof("check", tmp_path / "out", "--no-growth")
