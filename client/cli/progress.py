"""Progress bars."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Any

from ...protocol.escapes import escape_controls
from ..transport.connection import Connection

# Takes how much is done, and the total.
Advance = Callable[[int, int], None]


def ignore_progress(_done: int, _total: int) -> None:
    pass


@contextmanager
def progress(label: str) -> Generator[Advance]:
    """Show a bar on standard error, if that is a terminal. It pulses until it is first advanced."""
    with _bar(label) as show:
        yield lambda done, total: show(done, total, "")


@contextmanager
def _bar(label: str) -> Generator[Callable[[int, int, str], None]]:
    """As `progress`, with a text after the bar."""
    if not sys.stderr.isatty():
        yield lambda _done, _total, _text: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    before, after = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[text]}"))
    columns = (before, BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), after)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape_controls(label), total=None, text="")
        yield lambda done, total, text: bar.update(task, completed=done, total=total, text=text)


def call_with_progress(daemon: Connection, label: str, method: str, /, **params: Any) -> Any:
    """Call a method that sends `progress` notifications, and show them as a bar."""
    with _bar(label) as show:
        daemon.on_notification = lambda _method, told: show(told["done"], told["total"], _files_done(told))
        return daemon.call(method, **params, progress=sys.stderr.isatty())


def _files_done(notification: dict[str, int]) -> str:
    if "files" not in notification:
        return ""
    return f"{notification['searchable_files']:,} of {notification['files']:,} searchable"
