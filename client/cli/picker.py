"""Choosing a session from a list, by its number, its name, or words that were said in it."""

import os
import shutil
import sys
from typing import Any

from ...protocol.errors import Conflict, NotFound
from .. import steps
from ..display.phrases import ago, clipped, shown_path, titled
from ..transport.connection import Connection
from .commands.sessions.list import nearest_first
from .output import remark, say

_SHOWN = 15
_HITS = 200


def _show(entries: list[Any]) -> None:
    width = max(20, shutil.get_terminal_size().columns - 42)
    for number, entry in enumerate(entries, 1):
        name = clipped(titled(entry, entry["key"] or entry["id"]), width)
        folder = clipped(os.path.basename(shown_path(entry.get("cwd") or "")), 14)
        about = f"{ago(entry['lastMessageAt']):>8}  {clipped(entry['agent'] or '-', 8):<8}  {folder:<14}  "
        say((f"{number:>3} ", "cyan"), (about, "dim"), name, file=sys.stderr)


def _named(daemon: Connection, wanted: str) -> list[Any]:
    """Those that have every word in their title, key, agent or folder."""
    words, found = wanted.casefold().split(), list[Any]()
    for entry in steps.iterate(steps.entries(top_level=True, detail=True), daemon.call):
        names = " ".join(entry[field] or "" for field in ("title", "key", "agent", "cwd")).casefold()
        if all(word in names for word in words):
            found.append(entry)
            if len(found) == _SHOWN:
                break
    return found


def _mentioning(daemon: Connection, wanted: str) -> list[Any]:
    hits = daemon.call("search", query=wanted, limit=_HITS)["hits"]
    sessions = list(dict.fromkeys(hit["session"] for hit in hits))[:_SHOWN]
    return [daemon.call("session.get", session=session) for session in sessions]


def pick(daemon: Connection) -> Any:
    """It asks on standard error, so that the command's own output stays clean."""
    if not (entries := nearest_first(daemon, _SHOWN)):
        raise NotFound("there are no sessions yet; `sessions follow --all` takes in your agents'")
    _show(entries)
    while True:
        print("Number, name, or words to search for (Enter for 1, q to quit): ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not sys.stdin.isatty() or not line:
            print(file=sys.stderr)
        if not line or line.strip() == "q":
            raise NotFound("no session was chosen")
        wanted = line.strip() or "1"
        if wanted.isdecimal() and len(wanted) <= 2:
            if 0 < int(wanted) <= len(entries):
                return entries[int(wanted) - 1]
            remark(f"The numbers go from 1 to {len(entries)}.")
            continue
        try:
            # Strictly, or a word such as "add" would be taken for the start of an id.
            return daemon.call("session.resolve", name=wanted, to_append=True)
        except (NotFound, Conflict):
            found = _named(daemon, wanted)
        if len(found) == 1:
            return found[0]
        if found := found or _mentioning(daemon, wanted):
            _show(entries := found)
        else:
            remark(f'No session matches "{wanted}".')
