"""`heapprof run` ends when it should, keeps nobody waiting in silence, and loses nothing."""

import fcntl
import os
import pty
import re
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from harness import Profile, wait_until
from live import sites


@pytest.fixture
def run(stage):
    """Starts a shell script, with the puppet as $0, and waits for its first line."""
    def kill_group(group):
        try:
            os.killpg(group, signal.SIGKILL)
        except ProcessLookupError:
            pass

    def start(script, *flags, **options):
        with open(stage.folder / "log", "w") as log:
            process = stage.start(stage.heapprof, "run", "-o", "out", *flags, "--", "sh", "-c",
                                  script, stage.program, stdout=subprocess.PIPE, stderr=log,
                                  **{"stdin": subprocess.PIPE, **options})
        stage.callback(kill_group, process.pid)
        assert process.stdout.readline()
        return process

    return start


def wait_for_words(stage, words):
    wait_until(lambda: words in (stage.folder / "log").read_text(), words, timeout=20)


def test_ctrl_c_reaches_a_command_that_makes_its_own_process_group(stage, run):
    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    keyboard, terminal = pty.openpty()
    stage.callback(os.close, keyboard)
    stage.callback(os.close, terminal)
    process = run("exec timeout 30 sh -c 'echo; exec sleep 30'", stdin=terminal,
                  preexec_fn=take_terminal)
    os.write(keyboard, b"\3")
    assert process.wait(20) == 128 + signal.SIGINT


def test_one_sigterm_is_enough_though_a_descendant_lives_on(stage, run):
    process = run("sleep 60 & echo; wait")
    process.terminate()
    assert process.wait(20) == 128 + signal.SIGTERM
    assert (stage.folder / "out" / "exit.pb.gz").exists()


def test_under_nohup_a_hang_up_does_not_end_the_wait(stage, run):
    process = run('exec 3<&0; "$0" <&3 & echo', "-i", 1,
                  preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    wait_for_words(stage, "still running")
    process.send_signal(signal.SIGHUP)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)
    process.communicate("keep a 1 100\n", timeout=20)
    assert sites(Profile(stage.folder / "out" / "exit.pb.gz")) == [100, 0, 0]


def test_the_wait_for_a_dropped_descendant_is_mentioned(stage, run):
    process = run('exec 3<&0; "$0" "keep a 50000 8" <&3 & echo', "-i", 1,
                  "--memory-per-process", "1m")
    wait_for_words(stage, "not being followed")
    process.stdin.close()
    assert process.wait(20) == 0


def test_a_pipe_that_the_command_closes_is_closed(run):
    process = run("exec <&-; echo; exec sleep 30 >&-")
    assert process.stdout.read() == ""
    with pytest.raises(BrokenPipeError):
        os.write(process.stdin.fileno(), b"x")
    assert process.poll() is None


def test_an_output_folder_that_the_command_removes_is_made_again(stage, run):
    process = run('rm -r out; echo; "$0" "keep a 1 100" </dev/null', "-i", 1)
    assert process.wait(20) == 0
    assert sites(Profile(stage.folder / "out" / "exit.pb.gz")) == [100, 0, 0]


@pytest.mark.parametrize("is_held_up", [False, True])
def test_the_summary_explains_a_total_at_exit_above_the_peak(stage, run, is_held_up):
    process = run('echo $$ >pid; echo; read go; for i in 1 2; do "$0" "keep a 1 100000" </dev/null;'
                  'done', "-i", 1)
    if is_held_up:  # so that the collector learns of all three ends at once
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    process.stdin.close()
    if is_held_up:
        stat = Path("/proc", (stage.folder / "pid").read_text().strip(), "stat")
        wait_until(lambda: " Z " in stat.read_text(), "the shell's end")
        process.send_signal(signal.SIGCONT)
    process.wait(20)
    log = (stage.folder / "log").read_text()
    assert re.search(r"ended earlier left (19\d|20\d)\.\d KiB behind", log)
