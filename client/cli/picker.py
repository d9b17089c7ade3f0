"""Choosing a session from a list, by its number, its name, or words that were said in it."""

from __future__ import annotations

import os
import shutil
import sys
from itertools import islice
from typing import TYPE_CHECKING

from ...protocol.errors import Conflict, NotFound
from .. import steps
from ..display.phrases import abbreviate_home, ago, clipped, session_title
from ..transport.connection import Connection
from .commands.sessions.list import nearest_first
from .output import print_line, print_note
from .standard_input import read_answer

if TYPE_CHECKING:
    from ...protocol.results.sessions import Entry, ListedEntry

_MAX_CHOICES = 15
_MAX_SEARCH_HITS = 200
# Of all that comes before a choice's title.
_PREFIX_WIDTH = 42


def pick(daemon: Connection) -> Entry:
    """Ask which session is meant. It asks on standard error, so that the command's own output stays clean."""
    choices = nearest_first(daemon, _MAX_CHOICES)
    if not choices:
        raise NotFound("there are no sessions yet; `sessions follow --all` takes in your agents'")
    _print_choices(choices)
    while True:
        answer = _ask()
        if answer.isdecimal() and len(answer) <= 2:
            if 1 <= int(answer) <= len(choices):
                return choices[int(answer) - 1]
            print_note(f"The numbers go from 1 to {len(choices)}.")
            continue
        try:
            # Strictly, or a word such as "add" would be taken for the start of an id.
            return daemon.call("session.resolve", name=answer, to_append=True)
        except (NotFound, Conflict):
            matches = _find_by_name(daemon, answer)
        if len(matches) == 1:
            return matches[0]
        matches = matches or _find_by_content(daemon, answer)
        if matches:
            choices = matches
            _print_choices(choices)
        else:
            print_note(f'No session matches "{answer}".')


def _ask() -> str:
    print("Number, name, or words to search for (Enter for 1, q to quit): ", end="", file=sys.stderr, flush=True)
    line = read_answer()
    was_newline_echoed = line and sys.stdin.isatty()
    if not was_newline_echoed:
        print(file=sys.stderr)
    if not line or line.strip() == "q":
        raise NotFound("no session was chosen")
    return line.strip() or "1"


def _print_choices(entries: list[ListedEntry]) -> None:
    title_width = max(20, shutil.get_terminal_size().columns - _PREFIX_WIDTH)
    for number, entry in enumerate(entries, 1):
        title = clipped(session_title(entry, entry["key"] or entry["id"]), title_width)
        agent = clipped(entry["agent"] or "-", 8)
        folder = clipped(os.path.basename(abbreviate_home(entry.get("cwd") or "")), 14)
        details = f"{ago(entry['lastMessageAt']):>8}  {agent:<8}  {folder:<14}  "
        print_line((f"{number:>3} ", "cyan"), (details, "dim"), title, file=sys.stderr)


def _find_by_name(daemon: Connection, query: str) -> list[ListedEntry]:
    """Find the sessions that have every word in their title, key, agent or folder."""
    words = query.casefold().split()

    def has_every_word(entry: ListedEntry) -> bool:
        names = (entry["title"], entry["key"], entry["agent"], entry.get("cwd"))
        text = " ".join(name or "" for name in names).casefold()
        return all(word in text for word in words)

    entries = steps.iterate(steps.entries(top_level=True, detail=True), daemon.call)
    return list(islice(filter(has_every_word, entries), _MAX_CHOICES))


def _find_by_content(daemon: Connection, query: str) -> list[ListedEntry]:
    hits = daemon.call("search", query=query, limit=_MAX_SEARCH_HITS)["hits"]
    session_ids = list(dict.fromkeys(hit["session"] for hit in hits))
    return [daemon.call("session.get", session=session_id) for session_id in session_ids[:_MAX_CHOICES]]
