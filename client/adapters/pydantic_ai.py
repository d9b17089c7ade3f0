"""A `ConversationStore` for pydantic-ai."""

import dataclasses
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ...protocol.errors import Conflict, NotFound
from ...protocol.results.bindings import Binding
from ...protocol.results.sessions import Line
from ..asynchronous import AsyncClient
from ..extras import needing
from .bindings import Space
from .shared_client import client_for

with needing("pydantic-ai"):
    from pydantic import ConfigDict, TypeAdapter
    from pydantic_ai.conversation_store import (
        ConversationConflict,
        ConversationDetails,
        ConversationEntry,
        ConversationRecord,
        ConversationStore,
    )

    from .pydantic_messages import entry_of, messages_of, parent_id_of, span_of


__all__ = ["SessiondConversationStore"]

# In a list, because a dataclass by itself takes no configuration.
_RECORDS = TypeAdapter(list[ConversationRecord], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
# A log is read backwards in windows of lines, each so many times larger than the one before.
_FIRST_WINDOW = 64
_WINDOW_GROWTH = 4


class _Stored(NamedTuple):
    """A conversation's binding and the record in it. Both are None if it does not exist."""

    binding: Binding | None
    record: ConversationRecord | None


class _Branch(NamedTuple):
    """The change that makes a session end at a certain entry."""

    # The spans of its own messages that stay live. None leaves them as they are.
    keep: list[tuple[int, int]] | None
    # The messages to copy from another session.
    copies: list[Line]


def _record_in(binding: Binding) -> ConversationRecord:
    return _RECORDS.validate_json(f"[{binding['value']}]")[0]


def _base_of(head_id: str | None, new_entries: Sequence[ConversationEntry]) -> str | None:
    """Return the id of the nearest entry, from the head backwards, that is not new."""
    parents = {entry.id: entry.parent_id for entry in new_entries}
    base = head_id
    while base in parents:
        base = parents.pop(base)
    return base


class SessiondConversationStore(ConversationStore):
    """A store of conversations in sessiond, to use in place of `InMemoryConversationStore`.

    Each conversation is a session, with its id for a key. `delete` moves the session to the trash.

    Args:
        client: The default is one for the store that the commands use.
        timeout: As for `AsyncClient`, if no `client` is given.
        namespace: Stores with different ones do not see each other's conversations.
    """

    def __init__(self, *, client: AsyncClient | None = None, timeout: float | None = None, namespace: str = "") -> None:
        self._space = Space(client_for(client, timeout), f"pydantic-ai/{namespace}".rstrip("/"))

    async def read_record(self, conversation_id: str) -> ConversationRecord | None:
        binding = await self._space.get(conversation_id)
        return _record_in(binding) if binding else None

    async def read_records(self, *, scope: str | None = None, limit: int | None = None) -> Sequence[ConversationRecord]:
        return [_record_in(binding) for binding in await self._space.latest(scope, limit)]

    async def _read_at(self, conversation_id: str, revision: str | None) -> _Stored:
        """Read a conversation, and raise `ConversationConflict` unless it is at this revision."""
        binding = await self._space.get(conversation_id)
        record = _record_in(binding) if binding else None
        stored_revision = record.revision if record else None
        if stored_revision != revision:
            raise ConversationConflict(conversation_id)
        return _Stored(binding, record)

    async def _try_write(self, record: ConversationRecord, previous: Binding | None, **change: Any) -> bool:
        """Write a record over its previous binding. Return False if that has changed since it was read.

        A change of title does so and keeps the record's revision, so the caller reads again and retries.
        """
        (fields,) = _RECORDS.dump_python([record], mode="json")
        try:
            await self._space.client.binding_write(
                self._space.name,
                record.conversation_id,
                json.dumps(fields, separators=(",", ":")),
                expected_revision=previous["revision"] if previous else "",
                group=record.scope,
                at=record.updated_at.isoformat(),
                key=record.conversation_id or None,
                parent=record.forked_from,
                **change,
            )
        except Conflict:
            return False
        return True

    async def write_record(
        self,
        record: ConversationRecord,
        *,
        new_entries: Sequence[ConversationEntry] = (),
        expected_revision: str | None,
    ) -> None:
        base = _base_of(record.head_id, new_entries)
        while True:
            binding, stored = await self._read_at(record.conversation_id, expected_revision)
            stored_head = stored.head_id if stored else None
            if base == stored_head:
                branch = _Branch(keep=None, copies=[])
            else:
                branch = await self._branch_to(base, record.conversation_id, binding)
            messages = branch.copies + [message for entry in new_entries for message in messages_of(entry)]

            # Only `write_details` changes the title and metadata of a conversation that exists.
            if stored:
                new_record = dataclasses.replace(record, title=stored.title, metadata=stored.metadata)
                title = None
            else:
                new_record = record
                title = record.title
            if await self._try_write(new_record, binding, keep=branch.keep, messages=messages, title=title):
                return

    async def _branch_to(self, entry_id: str | None, conversation_id: str, binding: Binding | None) -> _Branch:
        """Work out how to make a conversation's session end at an entry, which may be in another session."""
        # The last message of each entry that the session has, by the entry's id.
        own: dict[str, Line] = {}
        if binding:
            own = {line["ref"]: line async for line in self._space.lines(binding["session"]) if "ref" in line}

        foreign_entries: list[ConversationEntry] = []
        if entry_id is not None and entry_id not in own:
            try:
                history = await self.read_history(entry_id)
            except LookupError:
                raise ConversationConflict(conversation_id) from None
            foreign_entries = [entry for entry in history if entry.id not in own]
            entry_id = foreign_entries[0].parent_id

        keep: list[tuple[int, int]] = []
        while entry_id in own:
            last_message = own.pop(entry_id)
            span = span_of(last_message)
            keep.append((span.first, span.last))
            entry_id = parent_id_of(last_message)
        copies = [message for entry in foreign_entries for message in messages_of(entry, is_copy=True)]
        return _Branch(keep, copies)

    async def write_details(
        self,
        conversation_id: str,
        details: ConversationDetails,
        *,
        expected_revision: str,
        expected: ConversationDetails | None = None,
    ) -> ConversationRecord:
        expected = expected or {}
        unknown = {*details, *expected} - {"title", "metadata"}
        if unknown:
            raise NotImplementedError(f"{', '.join(sorted(unknown))} cannot be stored")
        while True:
            binding, stored = await self._read_at(conversation_id, expected_revision)
            if stored is None or any(getattr(stored, name) != value for name, value in expected.items()):
                raise ConversationConflict(conversation_id)
            changed = dataclasses.replace(stored, **details)
            if await self._try_write(changed, binding, title=details.get("title")):
                return changed

    async def delete_record(self, conversation_id: str, *, expected_revision: str) -> None:
        while True:
            binding, _ = await self._read_at(conversation_id, expected_revision)
            if binding is None:
                return
            with suppress(Conflict):
                await self._space.client.binding_remove(self._space.name, conversation_id, binding["revision"])
                return

    async def read_entry(self, entry_id: str) -> ConversationEntry:
        (entry,) = await self.read_history(entry_id, limit=1)
        return entry

    async def read_history(self, head_id: str | None, *, limit: int | None = None) -> list[ConversationEntry]:
        """Read the entries that lead to `head_id`, oldest first.

        A session that has an entry has all those before it, so this reads one log, backwards.
        """
        if head_id is None or limit == 0:
            return []
        try:
            location = await self._space.client.binding_locate(self._space.name, head_id)
        except NotFound:
            raise KeyError(head_id) from None
        reader = _BackwardReader(self._space, location["session"], location["seq"])
        entries: list[ConversationEntry] = []
        entry_id = head_id
        while entry_id is not None and len(entries) != limit:
            entry = await reader.take(entry_id)
            entries.append(entry)
            entry_id = entry.parent_id
        entries.reverse()
        return entries


class _BackwardReader:
    """A reader of the entries in one log, which goes back from a seq only as far as it must."""

    def __init__(self, space: Space, session: str, last_seq: int) -> None:
        self._space = space
        self._session = session
        # The lines up to this seq have not been read yet.
        self._unread_through = last_seq
        self._window = _FIRST_WINDOW
        self._lines: dict[int, Line] = {}
        # The last message of each entry, by the entry's id.
        self._last_messages: dict[str, Line] = {}

    async def take(self, entry_id: str) -> ConversationEntry:
        """Return an entry and forget its lines. Raise `KeyError` if the log does not have it."""
        while not self._has_whole(entry_id):
            if not self._unread_through:
                raise KeyError(entry_id)
            await self._read_window()
        span = span_of(self._last_messages.pop(entry_id))
        return entry_of([self._lines.pop(seq) for seq in range(span.first, span.last + 1)])

    def _has_whole(self, entry_id: str) -> bool:
        last_message = self._last_messages.get(entry_id)
        return last_message is not None and span_of(last_message).first > self._unread_through

    async def _read_window(self) -> None:
        after = max(0, self._unread_through - self._window)
        lines = [line async for line in self._space.lines(self._session, after, self._unread_through)]
        self._lines |= {line["seq"]: line for line in lines}
        # If an entry is in the log twice, the later copy counts.
        self._last_messages = {line["ref"]: line for line in lines if "ref" in line} | self._last_messages
        self._unread_through = after
        self._window *= _WINDOW_GROWTH
