"""An agent's transcript that is read to its end before any of it is stored."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...protocol.jsontext import Object, dumps
from ...state.agents.digests import digest_of
from ...state.agents.sync import Reading
from ...state.log.events import Bookmark
from ..imports.spool import SpooledItems
from .feeds import Feed
from .reader import BORROWED, ECHO, HAS_COPIES, Metadata
from .spec import AgentSpec

# It begins the source ids that name one of `Metadata.roots`. Several conversations can have the same such id.
ROOT_PREFIX = "root:"


class Outline(NamedTuple):
    """What places a transcript among the sessions: a `StagedTranscript` without its items, which can be pickled."""

    spec: AgentSpec
    metadata: Metadata
    message_ids: list[str]
    source_ids: tuple[str, ...]
    is_full_read: bool
    # Whether it can have copies of its parent's messages even if it is no fork.
    has_copies: bool


class StagedTranscript(SpooledItems):
    """The messages and events of an agent's transcript, from its start or a bookmark, and what they say of it.

    Making one reads the feed, so it blocks. It raises `NeedsFullRead` if the bookmark will not do.
    """

    def __init__(self, spec: AgentSpec, feed: Feed, start: Bookmark | None = None, notes_records: bool = False) -> None:
        self.spec = spec
        self.feed = feed
        self.message_ids: list[str] = []
        self.first_message_time: str | None = None
        self.last_message_time: str | None = None
        self._first_message = b""
        self._has_unknown_records = False
        self._id_uses: dict[str, int] = {}
        self._echo_ids: set[str] = set()
        self._borrowed_ids: set[str] = set()
        # Of every record that was read, whatever became of it. Only with `notes_records`, since it takes time.
        self.record_digests: set[bytes] = set()

        reader = spec.reader(feed, start)
        records = self._note_records(reader.records()) if notes_records else reader.records()
        super().__init__(self._inspect(reader.items(records)), feed.source.scratch)

        # The ids of the records that were read, where the agent gives them any.
        self.record_ids = reader.tree.turns.keys() if notes_records else ()
        self.is_full_read = reader.is_full_read
        self.metadata = reader.metadata
        # Where the next read can begin.
        self.bookmark: Bookmark | None = reader.bookmark
        self.reading = Reading(
            ids=set(self.message_ids),
            echoes=self._echo_ids,
            borrowed=self._borrowed_ids,
            abandoned=reader.tree.abandoned() if self.is_full_read else None,
            settled=reader.settled_count,
            removed_before=reader.removed_before if self.is_full_read else None,
        )
        # A conversation can be all in records that are not understood yet. Without an id it could not be found again.
        self.is_worth_storing = bool(self.message_ids or (self._has_unknown_records and self.metadata.id))
        if self.is_full_read and not self.metadata.id:
            # Its header is lost, so it is known by how it opens.
            self.metadata.id = f"unnamed/{hashlib.sha256(self._first_message).hexdigest()[:32]}"
        # The ids by which the store finds it. After a full read, the first is its identity.
        self.source_ids = self._source_ids()
        has_copies = bool(reader.state.get(HAS_COPIES))
        self.outline = Outline(spec, self.metadata, self.message_ids, self.source_ids, self.is_full_read, has_copies)

    def _note_records(self, records: Iterable[tuple[int, Object]]) -> Iterator[tuple[int, Object]]:
        for line, record in records:
            self.record_digests.add(digest_of(record))
            yield line, record

    def _inspect(self, items: Iterator[Object]) -> Iterator[Object]:
        """Pass the items on, taking note of each message."""
        for item in items:
            if "role" in item:
                self._note_id(item)
                self._note_time(item)
            elif "unknown" in item:
                self._has_unknown_records = True
            yield item

    def _note_id(self, message: Object) -> None:
        """Make the message's id unique, and take the reader's flags off it."""
        message_id = message["id"]
        uses = self._id_uses.get(message_id, 0) + 1
        self._id_uses[message_id] = uses
        if uses > 1:
            # An agent can use an id twice, and neither message may then pass for a version of the other.
            message_id = f"{message_id}~{uses}"
            message["id"] = message_id
        self.message_ids.append(message_id)
        if message.pop(ECHO, False):
            self._echo_ids.add(message_id)
        if message.pop(BORROWED, False):
            self._borrowed_ids.add(message_id)

    def _note_time(self, message: Object) -> None:
        self.last_message_time = message.get("timestamp", self.last_message_time)
        if not self._first_message:
            self.first_message_time = message.get("timestamp")
            self._first_message = dumps([message["content"], self.first_message_time])

    def _source_ids(self) -> tuple[str, ...]:
        roots = tuple(ROOT_PREFIX + root for root in self.metadata.roots)
        if self.is_full_read:
            return (self.spec.source_id(self.metadata.id or ""), *roots)
        return roots
