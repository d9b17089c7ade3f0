"""Printing the files that a session changed, and the commits that it made."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..display.phrases import abbreviate_home, path_in_project
from .output import print_line, print_note

if TYPE_CHECKING:
    from ...protocol.results.search import Footprint

_SHOWN = 10
_HASH_WIDTH = 7


def print_footprint(footprint: Footprint, full: bool) -> None:
    files = footprint["files"] if full else footprint["files"][:_SHOWN]
    _print_heading("Files changed", len(footprint["files"]), len(files), "first")
    for file in files:
        print_line("  ", abbreviate_home(path_in_project(file["path"], footprint["project"])))

    commits = footprint["commits"] if full else footprint["commits"][-_SHOWN:]
    _print_heading("Commits", len(footprint["commits"]), len(commits), "last")
    for commit in commits:
        short_hash = (commit["hash"] or "?").ljust(_HASH_WIDTH)[:12]
        branch = f"  on {commit['branch']}" if commit["branch"] and len(footprint["branches"]) > 1 else ""
        print_line("  ", (short_hash, "yellow"), f" {commit['subject']}", (branch, "dim"))

    if footprint["more"]:
        print_note("There are more than these.")
    if footprint["partial"]:
        print_note("The index is being rebuilt, so what its sub-agents did may be missing.")


def _print_heading(heading: str, count: int, shown_count: int, end: str) -> None:
    if count:
        note = f" (the {end} {shown_count} of {count:,}; --full has all)" if shown_count < count else ""
        print_line()
        print_line((heading, "bold"), (note, "dim"))
