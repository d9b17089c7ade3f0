"""Finding the sub-agents in a transcript of Copilot CLI's, where their records stand among their parent's."""

import re
import threading
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from .....protocol.jsontext import Object, dumps, is_object
from .....state.log.events import Bookmark, Cursor
from ....cancellation import check_cancelled
from ....imports import decoding
from ....imports.report import Report
from ....imports.source import RawLine, Source
from ...feeds import Feed, FileFeed, NeedsFullRead, Position, place_of
from ...fields import as_object, as_text
from ...reader import Metadata
from .record_types import context_in, forked_from, subagent_of
from .workspace import id_beside

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SURVEYS_KEPT = 8


class _Line(NamedTuple):
    """Where a record is. The size is 0 if it cannot be read by itself, as in a file that is not UTF-8."""

    number: int
    offset: int
    size: int


@dataclass
class _Subagent:
    """What a survey has found of one sub-agent."""

    # Where its parent worked when it began.
    cwd: str
    branch: str
    lines: list[_Line] = field(default_factory=list[_Line])
    # Of its records' ids.
    checksum: int = 0
    title: str = ""
    # The key of the sub-agent that began it, if it was not the conversation itself.
    spawner: str = ""
    # The conversation that it ran in, if this file is a fork that only has a copy.
    original_conversation: str | None = None


class _Survey:
    """The sub-agents of one file, as far as it has been looked through."""

    def __init__(self) -> None:
        self.conversation_id = ""
        self._context: Object = {}
        self.subagents: dict[str, _Subagent] = {}
        # Those since the last notice of a fork.
        self._recent: list[_Subagent] = []
        # It is at the last record that was noted.
        self._cursor: Cursor | None = None

    def read_on(self, source: Source) -> None:
        """Note the records that are new. Raises `NeedsFullRead` if the file has changed in another way."""
        feed = FileFeed(source)
        if self._cursor is None:
            records = feed.records()
        elif self._cursor.stamp == feed.stamp:
            return
        elif self._cursor.bookmark and feed.has_only_grown(self._cursor):
            records = feed.records(self._cursor.bookmark)
            next(records)
        else:
            raise NeedsFullRead
        bookmark = self._cursor and self._cursor.bookmark
        for number, record in records:
            self._note(number, record, source.last_line)
            position = feed.position()
            bookmark = position and Bookmark(*position, state={})
        self._cursor = Cursor(feed.place, feed.stamp, bookmark)

    def _note(self, number: int, record: Object, raw_line: RawLine | None) -> None:
        data = as_object(record.get("data"))
        if key := subagent_of(record):
            line = _Line(number, raw_line.offset, len(raw_line.raw)) if raw_line else _Line(number, 0, 0)
            self._note_subagent(key, record, line)
        elif record.get("type") == "session.start" and not self.conversation_id:
            self.conversation_id = as_text(data.get("sessionId"))
            self._context = context_in(record)
        elif context := context_in(record):
            self._context = context
        elif parent_id := forked_from(record):
            for subagent in self._recent:
                subagent.original_conversation = parent_id
            self._recent = []

    def _note_subagent(self, key: str, record: Object, line: _Line) -> None:
        if key not in self.subagents:
            self.subagents[key] = _Subagent(as_text(self._context.get("cwd")), as_text(self._context.get("branch")))
            self._recent.append(self.subagents[key])
        subagent = self.subagents[key]
        subagent.lines.append(line)
        subagent.checksum = zlib.crc32(dumps(record.get("id")), subagent.checksum)
        if record.get("type") == "subagent.started":
            data = as_object(record.get("data"))
            subagent.title = as_text(data.get("agentDescription"))
            subagent.spawner = as_text(data.get("parentId"))

    def metadata_of(self, key: str) -> Metadata:
        subagent = self.subagents[key]
        conversation_id = subagent.original_conversation or self.conversation_id
        metadata = Metadata(id=_unique_id(key, conversation_id), cwd=subagent.cwd, title=subagent.title)
        metadata.note_branch(subagent.branch)
        if subagent.spawner != key and subagent.spawner in self.subagents:
            metadata.set_parent(_unique_id(subagent.spawner, conversation_id), "subagent")
        elif conversation_id:
            metadata.set_parent(conversation_id, "subagent")
        return metadata


def _unique_id(key: str, conversation_id: str) -> str:
    """A sub-agent's id. A key such as `agent-0` is unique only within its conversation."""
    return key if _UUID.fullmatch(key) else f"{conversation_id}-{key}"


# Of the files that were last asked about, so that a new line does not have all of its file looked through again.
_surveys: dict[Path, _Survey] = {}
_surveys_lock = threading.Lock()


def feeds_in(source: Source) -> list[Feed]:
    """A feed for each sub-agent in the file, in the order in which they began."""
    # The file's faults are reported when its own feed is read.
    quiet_source = replace(source, report=Report())
    # While a survey is in use, no other thread can find it.
    with _surveys_lock:
        survey = _surveys.pop(source.path, None) or _Survey()
    try:
        survey.read_on(quiet_source)
    except NeedsFullRead:
        survey = _Survey()
        survey.read_on(quiet_source)
    survey.conversation_id = survey.conversation_id or id_beside(source.path)
    feeds: list[Feed] = [SubagentFeed(source, key, survey) for key in survey.subagents]
    with _surveys_lock:
        _surveys[source.path] = survey
        if len(_surveys) > _SURVEYS_KEPT:
            del _surveys[next(iter(_surveys))]
    return feeds


class SubagentFeed:
    """A feed of one sub-agent's records in its parent's file."""

    agent = "copilot-cli"

    def __init__(self, source: Source, key: str, survey: _Survey) -> None:
        subagent = survey.subagents[key]
        self.source = source
        self.metadata = survey.metadata_of(key)
        # The last `#` of a place parts the file from the name.
        self.place = f"{place_of(source.path)}#{quote(key, errors='backslashreplace')}"
        # A later survey can add to the lines, but never changes one.
        self._lines = subagent.lines
        self._line_count = len(subagent.lines)
        self.stamp = f"{self.metadata.parent}/{subagent.checksum:08x}:{self._line_count}"
        self._key = key
        self._position: Position | None = None

    def has_only_grown(self, cursor: Cursor) -> bool:
        _, _, line_count = cursor.stamp.rpartition(":")
        return line_count.isdecimal() and int(line_count) < self._line_count

    def records(self, start: Bookmark | None = None) -> Iterator[tuple[int, Object]]:
        first = bisect_left(self._lines, start.line, key=lambda line: line.number) if start else 0
        lines = self._lines[first : self._line_count]
        records = self._records_at(lines) if all(line.size for line in lines) else self._records_by_search()
        if start:
            record = next(records, None)
            if record is None or self._position is None or not self._position.matches(start):
                raise NeedsFullRead
            yield record
        yield from records

    def position(self) -> Position | None:
        return self._position

    def _records_at(self, lines: list[_Line]) -> Iterator[tuple[int, Object]]:
        with decoding.open_unpacked(self.source.path, self.source.scratch) as file:
            for line in lines:
                check_cancelled()
                file.seek(line.offset)
                raw = file.read(line.size)
                self._position = Position(line.offset, line.number, f"{zlib.crc32(raw):08x}")
                yield from self._records_in(line.number, raw)

    def _records_in(self, number: int, raw: bytes) -> Iterator[tuple[int, Object]]:
        """A rewind may have replaced the file since the survey, and the line may then be another's."""
        for _, record in self.source.line_records(number, raw):
            if is_object(record) and subagent_of(record) == self._key:
                yield number, record

    def _records_by_search(self) -> Iterator[tuple[int, Object]]:
        for number, record in self.source.objects():
            if subagent_of(record) == self._key:
                yield number, record
