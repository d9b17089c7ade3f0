"""A `ConversationStore` for pydantic-ai."""

import dataclasses
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ...protocol.errors import Conflict, NotFound
from ...protocol.results.bindings import Binding
from ...protocol.results.sessions import Line
from ..asynchronous import AsyncClient
from ..extras import needing
from .bindings import Space

with needing("pydantic-ai"):
    from pydantic import ConfigDict, TypeAdapter
    from pydantic_ai.conversation_store import (
        ConversationConflict,
        ConversationDetails,
        ConversationEntry,
        ConversationRecord,
        ConversationStore,
    )

    from .pydantic_messages import entry_of, messages_of, span_of


__all__ = ["SessiondConversationStore"]

# In a list, because a dataclass by itself takes no configuration.
_RECORDS = TypeAdapter(list[ConversationRecord], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
_FIRST_WINDOW = 64


def _record_in(binding: Binding) -> ConversationRecord:
    return _RECORDS.validate_json(f"[{binding['value']}]")[0]


class SessiondConversationStore(ConversationStore):
    """Use it in place of `InMemoryConversationStore`. Each conversation is a session, with its id for a key.

    `delete` archives the session and erases nothing.

    Args:
        client: The default is one for the store that the commands use.
        namespace: Stores with different ones do not see each other's conversations.
    """

    def __init__(self, *, client: AsyncClient | None = None, namespace: str = "") -> None:
        self._space = Space(client, f"pydantic-ai/{namespace}".rstrip("/"))

    async def read_record(self, conversation_id: str) -> ConversationRecord | None:
        binding = await self._space.get(conversation_id)
        return binding and _record_in(binding)

    async def read_records(self, *, scope: str | None = None, limit: int | None = None) -> Sequence[ConversationRecord]:
        return [_record_in(binding) for binding in await self._space.latest(scope, limit)]

    async def _current(
        self, conversation_id: str, revision: str | None
    ) -> tuple[Binding | None, ConversationRecord | None]:
        binding = await self._space.get(conversation_id)
        record = binding and _record_in(binding)
        if (record.revision if record else None) != revision:
            raise ConversationConflict(conversation_id)
        return binding, record

    async def _write(self, record: ConversationRecord, over: Binding | None, **change: Any) -> bool:
        """False if it has changed since it was read. A change of its title does that and keeps its revision."""
        (fields,) = _RECORDS.dump_python([record], mode="json")
        try:
            await self._space.client.binding_write(
                self._space.name,
                record.conversation_id,
                json.dumps(fields, separators=(",", ":")),
                expected_revision=over["revision"] if over else "",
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
        while True:
            binding, stored = await self._current(record.conversation_id, expected_revision)
            parents = {entry.id: entry.parent_id for entry in new_entries}
            base = record.head_id
            while base in parents:
                base = parents.pop(base)
            keep, messages = None, list[Line]()
            if base != (stored.head_id if stored else None):
                keep, messages = await self._branch(record.conversation_id, binding, base)
            messages += [message for entry in new_entries for message in messages_of(entry)]
            written = dataclasses.replace(record, title=stored.title, metadata=stored.metadata) if stored else record
            if await self._write(
                written, binding, keep=keep, messages=messages, title=None if stored else record.title
            ):
                return

    async def _branch(
        self, conversation_id: str, binding: Binding | None, entry_id: str | None
    ) -> tuple[list[tuple[int, int]], list[Line]]:
        """What makes the session end at that entry: the seqs to keep, and the messages to copy from another."""
        own = (
            {line["ref"]: line async for line in self._space.lines(binding["session"]) if "ref" in line}
            if binding
            else {}
        )
        copies: list[ConversationEntry] = []
        if entry_id is not None and entry_id not in own:
            try:
                history = await self.read_history(entry_id)
            except LookupError:
                raise ConversationConflict(conversation_id) from None
            copies = [entry for entry in history if entry.id not in own]
            entry_id = copies[0].parent_id
        keep: list[tuple[int, int]] = []
        while entry_id in own:
            last = own.pop(entry_id)
            keep.append(span_of(last))
            entry_id = last["pydantic_ai"]["parent_id"]
        return keep, [message for entry in copies for message in messages_of(entry, is_copy=True)]

    async def write_details(
        self,
        conversation_id: str,
        details: ConversationDetails,
        *,
        expected_revision: str,
        expected: ConversationDetails | None = None,
    ) -> ConversationRecord:
        if unknown := {*details, *(expected or ())} - {"title", "metadata"}:
            raise NotImplementedError(f"{', '.join(sorted(unknown))} cannot be stored")
        while True:
            binding, stored = await self._current(conversation_id, expected_revision)
            if stored is None or any(getattr(stored, name) != value for name, value in (expected or {}).items()):
                raise ConversationConflict(conversation_id)
            if await self._write(
                changed := dataclasses.replace(stored, **details), binding, title=details.get("title")
            ):
                return changed

    async def delete_record(self, conversation_id: str, *, expected_revision: str) -> None:
        while binding := (await self._current(conversation_id, expected_revision))[0]:
            with suppress(Conflict):
                await self._space.client.binding_remove(self._space.name, conversation_id, binding["revision"])
                return

    async def read_entry(self, entry_id: str) -> ConversationEntry:
        return (await self.read_history(entry_id, limit=1))[0]

    async def read_history(self, head_id: str | None, *, limit: int | None = None) -> list[ConversationEntry]:
        """A session that has an entry has all those before it, so this reads one log, backwards."""
        if head_id is None or limit == 0:
            return []
        try:
            found = await self._space.client.binding_locate(self._space.name, head_id)
        except NotFound:
            raise KeyError(head_id) from None
        entries: list[ConversationEntry] = []
        lines: dict[int, Line] = {}
        lasts: dict[str, Line] = {}
        unread, window, wanted = found["seq"], _FIRST_WINDOW, head_id
        while wanted is not None and len(entries) != limit:
            if wanted in lasts and (span := span_of(lasts[wanted]))[0] > unread:
                del lasts[wanted]
                entries.append(entry_of([lines.pop(seq) for seq in range(span[0], span[1] + 1)]))
                wanted = entries[-1].parent_id
            elif unread:
                page = {
                    line["seq"]: line
                    async for line in self._space.lines(found["session"], max(0, unread - window), unread)
                }
                lines |= page
                lasts = {line["ref"]: line for line in page.values() if "ref" in line} | lasts
                unread, window = max(0, unread - window), 4 * window
            else:
                raise KeyError(wanted)
        return entries[::-1]
