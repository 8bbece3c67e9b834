"""How `heapprof run` treats its command, and what it says about bad input."""

import os
import pty
import re
import select
import shutil
import signal
import socket

import pytest

from harness import (HEAPPROF, LIBRARY, MIB, Profile, compile_program, environment, execute,
                     heapprof, profile_run, wait_until)
from live import NOBODY, needs_root, sites


def subcommands():
    return re.findall(r"^  ([a-z]+)  ", heapprof("--help").stdout, re.M)


def test_help_has_examples_and_version_a_number():
    assert {"run", "collect", "ps", "dump"} <= set(subcommands())
    for words in [[]] + [[name] for name in subcommands()]:
        assert re.search(r"^Examples?:\n  \S", heapprof(*words, "--help").stdout, re.M), words
    assert re.fullmatch(r"heapprof \d+\.\d+\.\d+\n", heapprof("--version").stdout)


def test_the_summary_says_how_it_ended_who_holds_what_and_what_to_type(tmp_path):
    result = heapprof("run", "--", compile_program("puppet.c"), "keep a 4 20000000", cwd=tmp_path)
    folder, = tmp_path.iterdir()
    pid = Profile(folder / "exit.pb.gz").samples[0].labels["pid"]
    assert folder.name == f"heapprof.puppet.{pid}"
    assert result.stdout == ""
    assert "puppet exited with status 0" in result.stderr
    assert re.search(r"7[67]\.\d MiB live at exit, 7[67]\.\d MiB at the peak", result.stderr)
    assert re.search(r"site_a .*puppet\.c:\d+", result.stderr)
    next_command = result.stderr.splitlines()[-1].strip().replace("heapprof ", f"{HEAPPROF} ", 1)
    assert "site_a" in execute("sh", "-c", next_command, cwd=tmp_path).stdout


@pytest.mark.parametrize("script, status, words", [
    ("exit 7", 7, "exited with status 7"),
    ("kill -KILL $$", 137, "killed by signal 9 (SIGKILL)"),
])
def test_the_status_is_the_commands(tmp_path, script, status, words):
    assert words in profile_run(tmp_path, "sh", "-c", script, status=status)[0].stderr


def test_the_command_inherits_what_it_would_from_a_shell(tmp_path):
    probe = "cat; grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; umask; echo err >&2"
    (tmp_path / "input").write_text("typed\n")

    def run(*prefix):
        return execute("bash", "-c", "trap '' HUP; ulimit -Sn 200; umask 027; exec \"$@\" <input",
                       "-", *prefix, "bash", "-c", probe, cwd=tmp_path)

    profiled = run(HEAPPROF, "run", "--")
    assert profiled.stdout == run().stdout and profiled.stdout.startswith("typed\n")
    assert profiled.stderr.startswith("err\n")


def test_an_existing_preload_stays_behind_ours(tmp_path):
    result, _ = profile_run(tmp_path, "printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"})
    assert result.stdout == f"{LIBRARY}:libm.so.6\n"


def test_it_works_from_a_folder_with_a_space(tmp_path):
    (folder := tmp_path / "my tools").mkdir()
    for path in (HEAPPROF, LIBRARY):
        shutil.copy(path, folder)
    execute(folder / "heapprof", "run", "-i", 1, "-o", folder / "out", "--",
            compile_program("puppet.c"), "keep a 1 100")
    assert sites(Profile(folder / "out" / "exit.pb.gz")) == [100, 0, 0]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_signals_are_passed_on(stage, number):
    host = stage.run_puppet("-i", 1, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    host.do("keep a 3 100")
    host.process.send_signal(number)
    assert host.process.wait(30) == 128 + number
    assert sites(Profile(stage.folder / "run" / "exit.pb.gz")) == [300, 0, 0]


def test_ctrl_c_reaches_the_command_once_and_then_ends_the_wait_for_descendants(stage):
    script = ("trap '' INT HUP; sleep 60 & trap 'echo interrupted' INT; echo ready; read line; "
              "read line; echo finished")
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execve(HEAPPROF, ["heapprof", "run", "-o", stage.folder / "out", "--", "sh", "-c",
                             script], environment())
    stage.callback(os.close, terminal)
    stage.callback(os.killpg, pid, signal.SIGKILL)
    screen = bytearray()

    def shows(text):
        while select.select([terminal], [], [], 0)[0] and text not in screen:
            screen.extend(os.read(terminal, 4096))
        return text in screen

    for awaited, typed in [(b"ready", b"\3"), (b"interrupted", b"\n\n"),
                           (b"descendant is still running", b"\3"), (b"wrote", b"")]:
        wait_until(lambda: shows(awaited), awaited)
        os.write(terminal, typed)
    assert os.waitpid(pid, 0)[1] == 0
    assert screen.count(b"interrupted") == 1


def test_a_descendant_that_outlives_the_command_is_in_the_profile(tmp_path):
    _, profile = profile_run(tmp_path, "sh", "-c", '(sleep 0.4; "$0" "keep b 2 100") &',
                             compile_program("puppet.c"), flags=["-i", 1])
    assert sites(profile) == [0, 200, 0]


def refusal(*arguments, status=2, **options):
    """The message must have a cause and a next step."""
    result = heapprof(*arguments, status=status, **options)
    assert result.stdout == "" and result.stderr.startswith("heapprof: ")
    assert len(result.stderr.splitlines()) >= 2
    return result.stderr


@pytest.mark.parametrize("arguments, cause", [
    (["frobnicate"], 'no command "frobnicate"'),
    (["run"], "needs a command"),
    (["run", "--frob", "true"], "no option --frob"),
    (["run", "-x", "true"], "no option -x"),
    (["run", "-i"], "-i needs a value"),
    (["run", "-i", "12parsecs", "true"], '"12parsecs" is not a size'),
    (["run", "-i", "0", "true"], "from 1 to 1T"),
    (["run", "--bitset", "fuzzy", "true"], "not one of hashed, exact"),
    (["run", "--seed", "x", "true"], "not a whole number"),
    (["run", "--allow-user", "no-such-user", "true"], 'no user "no-such-user"'),
    (["run", "--debug-dir", "missing", "true"], "No such file"),
    (["run", "-o", "/proc/out", "touch", "ran"], "cannot write into /proc/out"),
    (["run", "-o", "/dev/null", "touch", "ran"], "Not a directory"),
    (["run", "--socket", "s" * 108, "true"], "too long"),
    (["collect", "--socket", "missing/socket"], "No such file"),
    (["collect", "stray"], 'does not expect "stray"'),
    (["dump"], "needs a file"),
    (["dump", "-o", "x", "-p", "me"], "not a process id"),
    (["dump", "-o", "x", "--older-than", "a while"], "not a duration"),
    (["dump", "-o", "x", "--socket", "nothing"], "no collector is listening"),
    (["ps", "--socket", "nothing"], "no collector is listening"),
])
def test_bad_arguments_are_named_and_leave_nothing_behind(tmp_path, arguments, cause):
    assert cause in refusal(*arguments, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_command_that_cannot_run_gives_a_shells_status(tmp_path):
    (tmp_path / "plain").write_text("")
    (tmp_path / "dos").write_text("#!/bin/sh\r\n")
    (tmp_path / "dos").chmod(0o755)
    assert "not found" in refusal("run", "no-such\033program", status=127, cwd=tmp_path)
    assert "\033" not in refusal("run", "no-such\033program", status=127, cwd=tmp_path)
    assert "Permission denied" in refusal("run", "./plain", status=126, cwd=tmp_path)
    assert "CRLF" in refusal("run", "./dos", status=127, cwd=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_program_is_refused(tmp_path, flag):
    assert "statically linked" in refusal("run", compile_program("pairs.c", flag), cwd=tmp_path)


@pytest.mark.parametrize("words", [
    ["run", "./absent"], ["run", "--socket", "/dev/null/socket", "true"], ["attach", 2 ** 31 - 1],
    ["collect", "--socket", "/dev/null/socket"]])
def test_force_removes_the_earlier_run_even_if_this_one_is_refused(tmp_path, words):
    heapprof("run", "-o", tmp_path, "true")
    for flags, is_kept in ([], True), (["--force"], False):
        assert heapprof(words[0], "-o", tmp_path, *flags, *words[1:], status=None).returncode != 0
        assert any(tmp_path.iterdir()) == is_kept


@needs_root
def test_a_setuid_program_is_refused(stage):
    os.chown(stage.program, NOBODY, NOBODY)
    stage.program.chmod(0o4755)
    assert "is setuid" in refusal("run", stage.program, cwd=stage.folder)


def test_a_socket_in_use_is_left_alone_and_a_stale_one_is_taken(stage):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(stage.socket))
        listener.listen()
        assert "already in use" in refusal("collect", "--socket", stage.socket, cwd=stage.folder)
    heapprof("run", "--socket", stage.socket, "true", cwd=stage.folder)
    stage.socket.write_text("precious")
    assert "not a socket" in refusal("collect", "--socket", stage.socket, cwd=stage.folder)
    assert stage.socket.read_text() == "precious"


def test_profiles_are_overwritten_only_when_asked(tmp_path):
    puppet = compile_program("puppet.c")
    profile_run(tmp_path, puppet, "keep a 1 100", flags=["-i", 1])
    assert "--force" in refusal("run", "-o", tmp_path / "out", puppet)
    assert sites(Profile(tmp_path / "out" / "exit.pb.gz")) == [100, 0, 0]
    _, profile = profile_run(tmp_path, puppet, "keep b 1 100", flags=["-i", 1, "--force"])
    assert sites(profile) == [0, 100, 0]


@pytest.mark.parametrize("name", ["INTERVAL", "BITSET", "UNWIND", "TRANSPORT", "SEED"])
def test_a_bad_setting_gives_one_line_and_the_default(tmp_path, name):
    result, profile = profile_run(tmp_path, compile_program("puppet.c"), "keep a 1 104857600",
                                  env={f"HEAPPROF_{name}": "non\nsense"})
    assert len([line for line in result.stderr.splitlines() if "sense" in line]) == 1
    assert result.stderr.startswith(f"heapprof: HEAPPROF_{name}=non?sense is not")
    assert profile.total("site_a") == 100 * MIB and "Period: 524288" in profile.text


def test_without_a_usable_socket_the_host_just_runs():
    def stderr(**env):
        env["LD_PRELOAD"] = LIBRARY
        return execute(compile_program("pairs.c"), 100000, env=env).stderr

    assert stderr() == stderr(HEAPPROF_SOCKET="/nonexistent/socket") == ""
    assert stderr(HEAPPROF_SOCKET="/" + "x" * 200).count("\n") == 1
