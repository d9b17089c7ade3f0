"""OpenClaw's transcripts: pi's format, with heartbeats and text of its own, in a database or in files."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from .....protocol.jsontext import Object
from .....state.log.events import Bookmark
from ...feeds import Feed, stamp_of
from ...fields import content_of, json_in, mapping, parts_in, separated, text, text_part
from ...reader import Metadata
from ...tree import ROOT
from ..pi.reader import PiReader
from .database import RowFeed

_HEARTBEATS = ("[OpenClaw heartbeat poll]", "Read HEARTBEAT.md if it exists")
_NOT_TYPED = ("[OpenClaw ", "[Subagent Context]", "A new session was started via /new or /reset")
_ADDED = re.compile(
    r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)"
    r"|^[^\n]{0,80}(?:\(untrusted[^\n)]{0,40}\):|⟦openclaw:ctx⟧)\n```json\n.*?(?:\n```|\Z)",
    re.DOTALL | re.MULTILINE,
)
# What it sent on to a channel, or said itself, stands as a reply of one of these.
_NO_MODELS = ("delivery-mirror", "gateway-injected")
_TASK_BEGINS = re.compile(r"^\[Subagent Task\]:?\s*", re.MULTILINE)
_TASK_ENDS = "Begin. Execute the assigned task to completion."


@lru_cache(maxsize=4)
def _listed(index: Path, _stamp: str) -> dict[str, Metadata]:
    entries = {key: mapping(entry) for key, entry in json_in(index).items()}
    found: dict[str, Metadata] = {}
    for key, entry in entries.items():
        parent = text(entries.get(text(entry.get("spawnedBy")), {}).get("sessionId"))
        title = text(entry.get("label") or entry.get("displayName"))
        if session := text(entry.get("sessionId")):
            found[session] = Metadata(key=key, title=title, parent=parent, relation="subagent" if parent else None)
    return found


def listed_in(index: Path) -> dict[str, Metadata]:
    """By id, the sessions in an older version's sessions.json, which is a map from key to entry."""
    try:
        return _listed(index, stamp_of(index.stat()))
    except OSError:
        return {}


class OpenClawReader(PiReader):
    """It shares pi's family, since a transcript's first lines need not tell which of the two wrote it."""

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        # No rewind reaches behind the last reset.
        self._floor = ROOT
        # The entry that the next is appended to, where that is not the one which it follows.
        self._appended_to = ""

    def begin_entry(self, record: Object) -> None:
        """An entry at the side never moves the leaf, and one that moves it points backwards: neither begins a turn."""
        if record.get("appendMode") == "side" or record.get("type") == "leaf":
            return
        super().begin_entry(record)

    def move_to(self, entry: Any) -> None:
        turn = ROOT if entry is None else self.tree.turns.get(text(entry), self._floor)
        if entry != self._appended_to and turn >= self._floor:
            super().move_to(entry)

    def take_entry(self, name: str, kind: str, record: Object) -> None:
        appended_to = name if record.get("appendMode") == "side" else ""
        if kind == "leaf":
            self._appended_to = ""
            self.move_to(record.get("targetId"))
            self.bookmark, appended_to = None, text(record.get("appendParentId"))
        elif kind == "reset":
            self._floor = self.tree.tip
            self.compacted(name, "")
        elif record.get("customType") != "openclaw.cache-ttl":
            super().take_entry(name, kind, record)
        self._appended_to = appended_to

    def take_message(self, name: str, given: Object) -> None:
        if given.get("role") == "user":
            self._take_user(name, given)
            return
        if given.get("provider") == "openclaw" and given.get("model") in _NO_MODELS:
            given = {name: value for name, value in given.items() if name != "model"} | {"origin": "injected"}
        if given.get("role") == "toolResult" and mapping(given.get("details")).get("exitCode"):
            given = given | {"isError": True}
        super().take_message(name, given)

    def _take_user(self, name: str, given: Object) -> None:
        provenance, parts = mapping(given.get("provenance")), parts_in(given.get("content"))
        said = text(parts[0].get("text")).lstrip() if parts else ""
        kind = provenance.get("kind", "external_user")
        if said.startswith(_HEARTBEATS) or (kind, provenance.get("sourceTool", "heartbeat")) == (
            "internal_system",
            "heartbeat",
        ):
            super().take_message(name, given | {"origin": "heartbeat"})
            return
        typed, injected = separated(parts, lambda said: said.startswith(_NOT_TYPED), _ADDED)
        if "[Subagent Context]" in said[:60]:
            typed, injected = self._task(said), [text_part(said)]
        elif kind != "external_user":
            typed, injected = [], injected + typed
        self.say_for_user(name + "#added" * bool(typed), [], injected, boilerplate=kind == "external_user")
        if typed:
            super().take_message(name, given | {"content": content_of(typed)})

    def _task(self, briefing: str) -> list[Object]:
        """Some versions give a sub-agent its task in the system prompt, and then only the parent's call has it."""
        if found := _TASK_BEGINS.search(briefing):
            task = briefing[found.end() :].removesuffix(_TASK_ENDS).strip()
        else:
            task = self.feed.task() if isinstance(self.feed, RowFeed) else ""
        return [text_part(task)] if task else []

    def finish(self) -> None:
        metadata = self.metadata
        if isinstance(self.feed, RowFeed):
            beside = self.feed.metadata
        else:
            beside = listed_in(self.feed.source.path.with_name("sessions.json")).get(metadata.id or "", Metadata())
        metadata.id, metadata.key, metadata.title = beside.id or metadata.id, beside.key, beside.title or metadata.title
        if beside.parent:
            metadata.parent, metadata.relation = beside.parent, beside.relation
        if metadata.relation == "subagent":
            # It is only made up for the occasion.
            metadata.key = None
