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
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape_controls(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def call_with_progress(daemon: Connection, label: str, method: str, /, **params: Any) -> Any:
    """Call a method that sends `progress` notifications, and show them as a bar."""
    with progress(label) as advance:
        daemon.on_notification = lambda _method, notification: advance(notification["done"], notification["total"])
        return daemon.call(method, **params, progress=sys.stderr.isatty())
