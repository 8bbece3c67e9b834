"""`heapprof top`, in tmux."""

import os
import re
import shlex
import signal

import pytest

from harness import HEAPPROF, compile_program, execute, heapprof, wait_until
from recordings import running


class Terminal:
    def __init__(self, socket):
        self.tmux = ["tmux", "-u", "-f", "/dev/null", "-S", socket]

    def run(self, *words, **options):
        return execute(*self.tmux, *words, **options).stdout

    def lines(self):
        return self.run("capture-pane", "-p").splitlines()

    def wait_for(self, *texts, row=None):
        """Rows count from the head of the table."""
        def shown():
            screen = "\n".join(self.lines())
            if row is not None:
                screen = "".join(screen.partition("VERDICT")[2].splitlines()[row:row + 1])
            return all(text in screen for text in texts)
        wait_until(shown, f"{texts} on the screen")


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path / "tmux")
    yield terminal
    terminal.run("kill-server", status=None)


@pytest.mark.parametrize("locale, full_bar", [("C.UTF-8", "█"), ("C", "#")])
def test_top(tmp_path, terminal, locale, full_bar):
    socket, first_row = tmp_path / "socket", 1
    with running(tmp_path / "out", compile_program("shop.c"), 600, 4,
                 flags=["--socket", socket, "-i", "64k"]) as run:
        wait_until(socket.exists, "the collector")
        top = shlex.join([str(HEAPPROF), "top", "-d", "200ms", "--socket", str(socket)])
        terminal.run("new-session", "-d", "-x", 100, "-y", 24,
                     f"LC_ALL={locale} {top}; echo status $?; sleep 60")
        terminal.wait_for("startup", "load_catalog  shop.c:", full_bar * 5, row=first_row)
        terminal.wait_for("Stack of load_catalog", "  main  shop.c:")

        terminal.wait_for("open_session", row=first_row + 1)
        terminal.run("send-keys", "Down")
        terminal.wait_for("Stack of open_session: +", "MiB/s", "  serve  shop.c:")
        terminal.run("send-keys", "g")
        terminal.wait_for("growing", "open_session", row=first_row)
        wait_until(lambda: re.search(r"growing, in shop.*\n.*open_session  shop.c:",
                                     "\n".join(terminal.lines()).partition("VERDICT")[0]),
                   "the finding above the table")
        terminal.run("send-keys", "n")
        terminal.wait_for("cache_insert", row=first_row)
        terminal.run("send-keys", "b", "b")
        terminal.wait_for("MODULE")

        terminal.run("resize-window", "-x", 12, "-y", 3)
        wait_until(lambda: "q quit" in terminal.lines()[2], "the keys on the last line")
        terminal.run("resize-window", "-x", 120, "-y", 30)
        terminal.wait_for("ALLOCATED")

        os.killpg(run.pid, signal.SIGKILL)
        terminal.wait_for("No longer updating", "shop")
        terminal.run("send-keys", "q")
        terminal.wait_for("status 0")


def test_top_needs_a_terminal():
    assert "needs a terminal" in heapprof("top", status=2).stderr
