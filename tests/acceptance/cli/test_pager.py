"""The pager, on a real pseudo-terminal."""

import os
import re
import select
import shutil
import signal
import subprocess
import termios
from contextlib import suppress

import pytest

from support.talk import assistant, user

ROWS, COLUMNS = 24, 80
# It marks each line that has passed through it.
MARKING_PAGER = "sed 's/^/paged:/'"
LESS_PROMPT = ":\x1b[K"
needs_less = pytest.mark.skipif(not shutil.which("less"), reason="less is not installed")


def log_in(terminal):
    os.login_tty(terminal)
    # Tests that run in the background have it ignored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Terminal:
    """A command on a terminal of its own, which is its controlling one, as under a shell."""

    def __init__(self, daemon, *arguments, **variables):
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
        assignments = [f"{name}={value}" for name, value in ({"TERM": "xterm"} | variables).items()]
        self.process = daemon.spawn(
            "env", *assignments, "sessions", *arguments, preexec_fn=lambda: log_in(theirs), close_fds=False
        )
        os.close(theirs)
        self.shown = ""

    def wait_for(self, text):
        while text not in self.shown:
            assert select.select([self._ours], [], [], 30)[0], self.shown
            self.shown += os.read(self._ours, 65536).decode(errors="replace")

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def finish(self, status=0):
        with suppress(OSError), open(self._ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(65536):
                self.shown += chunk.decode(errors="replace")
        assert self.process.wait() == status, self.shown
        return self.shown


@pytest.fixture
def talk(daemon):
    """A daemon with a session that is far longer than a screen and a pipe's buffer."""
    messages = [say(f"Line {number} " + "word " * 60) for number in range(400) for say in (user, assistant)]
    daemon.call("session.append", session="long", messages=messages)
    return daemon


def test_long_output_goes_through_the_pager_whole_and_in_colour(talk):
    lines = Terminal(talk, "show", "long", PAGER=MARKING_PAGER).finish().splitlines()
    assert all(line.startswith("paged:") for line in lines)
    unpaged = Terminal(talk, "show", "long", PAGER="cat").finish().splitlines()
    first_message = next(number for number, line in enumerate(unpaged) if "\x1b[32muser" in line)
    assert [line.removeprefix("paged:") for line in lines[first_message:]] == unpaged[first_message:]


def test_short_output_is_not_paged(talk):
    shown = Terminal(talk, "list", PAGER=MARKING_PAGER).finish()
    assert "long" in shown and "paged:" not in shown


@pytest.mark.parametrize(
    ("text", "is_paged"),
    [("x\n" * 19 + "x", False), ("x\n" * 23 + "x", True), ("x" * 1200, False), ("x" * 2000, True), ("字" * 1000, True)],
    ids=["lines that fit", "more lines", "a line that fits", "a longer line", "wide characters"],
)
def test_wrapped_lines_count_as_the_rows_that_they_take(daemon, text, is_paged):
    daemon.call("session.append", session="k", messages=[user(text)])
    shown = Terminal(daemon, "show", "k", "--around", "3", PAGER=MARKING_PAGER).finish()
    assert text[0] in shown and ("paged:" in shown) == is_paged


def test_a_table_and_its_note_are_paged_in_their_order(daemon):
    for number in range(32):
        daemon.call("session.append", session=f"key{number}", messages=[user()])
    lines = Terminal(daemon, "list", "-n", "30", PAGER=MARKING_PAGER).finish().splitlines()
    assert len(lines) == 32 and all(line.startswith("paged:") for line in lines)
    assert "\x1b[1mID" in lines[0] and "These are 30 of the latest" in lines[-1]


@pytest.mark.parametrize(
    ("arguments", "variables"),
    [
        (["--no-pager", "show", "long"], {}),
        (["show", "long", "--no-pager"], {}),
        (["show", "long"], {"SESSIOND_PAGER": ""}),
        (["show", "long"], {"SESSIOND_PAGER": "cat"}),
        (["show", "long"], {"TERM": "dumb"}),
        (["tail", "long", "-n", "50"], {}),
    ],
)
def test_when_there_is_no_pager(talk, arguments, variables):
    shown = Terminal(talk, *arguments, PAGER=MARKING_PAGER, **variables).finish()
    assert "Line 399" in shown and "paged:" not in shown


def test_a_pipe_is_not_paged(talk):
    talk.env["PAGER"] = MARKING_PAGER
    shown = talk.out("show", "long")
    assert "Line 399" in shown and "paged:" not in shown


def test_a_question_after_a_long_list_is_not_paged(daemon):
    for number in range(30):
        daemon.call("session.append", session=f"key{number}", messages=[user("A long title " * 6)])
    terminal = Terminal(daemon, "archive", "--key", "key*", PAGER=MARKING_PAGER)
    terminal.wait_for("[y/N]")
    terminal.type("y\n")
    assert "paged:" not in terminal.finish()


def test_a_pager_that_is_missing_loses_no_output(talk):
    shown = Terminal(talk, "show", "long", PAGER="no-such-pager -x").finish()
    assert 'The pager "no-such-pager -x" cannot be run' in shown
    assert "Line 0" in shown and "Line 399" in shown


@pytest.mark.parametrize("command", [["show", "long"], ["export", "long", "-f", "md"], ["search", "word", "-n", "0"]])
def test_a_pager_that_ends_early_is_no_failure(talk, command):
    assert len(Terminal(talk, *command, PAGER="head -3").finish().splitlines()) == 3


def test_an_error_is_shown_as_ever(daemon):
    assert "no session matches" in Terminal(daemon, "show", "nothing", PAGER="true").finish(status=1)


@needs_less
@pytest.mark.parametrize("variables", [{}, {"LESS": "-i"}])
def test_less_is_the_default_and_shows_colours_and_quits_quietly(talk, variables):
    terminal = Terminal(talk, "show", "long", **variables)
    terminal.wait_for(LESS_PROMPT)
    terminal.type("q")
    shown = terminal.finish()
    assert re.search(r"\x1b\[32mactive", shown) and "ESC" not in shown
    assert "Line 200" not in shown and "Error" not in shown and "sessions:" not in shown


@needs_less
def test_ctrl_c_leaves_the_terminal_to_the_pager(talk):
    terminal = Terminal(talk, "show", "long")
    terminal.wait_for(LESS_PROMPT)
    terminal.type("\x03")
    with pytest.raises(subprocess.TimeoutExpired):
        terminal.process.wait(0.5)
    terminal.type("q")
    assert "Traceback" not in terminal.finish(status=130)
