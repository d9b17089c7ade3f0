"""What a command shows at a terminal while it waits for the daemon's rebuild."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..display.phrases import rebuild_progress
from .output import print_note

if TYPE_CHECKING:
    from ...protocol.results.admin import Rebuild

_STEPS = 20


class RebuildNotes:
    """A note for each twentieth of a rebuild. They are whole lines, since the command may be showing a bar too."""

    def __init__(self) -> None:
        self._last_step: int | None = None

    def show(self, rebuild: Rebuild) -> None:
        total = rebuild["total"]
        step = rebuild["done"] * _STEPS // total if total else -1
        if step != self._last_step:
            self._last_step = step
            print_note(f"Waiting for the daemon, which is {rebuild_progress(rebuild)}.")
