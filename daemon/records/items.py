"""What records, delegations and assemblies have in common: each is an event with an id, found through the catalog."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from ...protocol.errors import Invalid, NotFound
from ...protocol.limits import PAGE_BYTES
from ...state.log import events
from ...state.log.pages import take_page
from ...state.sessions.change import Change
from ...storage.records import Item, ItemFilter, Position
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import END_OF_TIME
from ..rpc.parameters import bad_cursor, cursor_number, format_cursor
from ..sessions.admission import seq_of_earlier_request
from ..sessions.folders import FolderFilter
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter

T = TypeVar("T")
# An event that has an `id`.
ItemEvent = events.Recorded | events.Delegated | events.Feedback


class Page(NamedTuple, Generic[T]):
    """Some items as a method returns them, and the cursor for the rest, if there are more."""

    items: list[T]
    cursor: str | None


def new_item_id(noun: str) -> str:
    return f"{noun}-{secrets.token_hex(6)}"


class Items:
    """The adding, finding and updating of items, for the handlers of each kind."""

    def __init__(self, catalog: Catalog, reader: SessionReader, writer: SessionWriter) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer

    async def add(
        self,
        session_id: str,
        event: ItemEvent,
        once: str | None,
        before: Callable[[Change], Awaitable[None]] | None = None,
    ) -> str:
        """Store an item, after the lines that `before` adds, and give its id. A resend gets the first one's id."""

        async def rule(change: Change) -> int | None:
            if earlier_seq := await seq_of_earlier_request(self._catalog.nowait, session_id, once):
                return earlier_seq
            if before:
                await before(change)
            change.record(event)
            change.set_idempotency_key(once)
            return None

        _, earlier_seq = await self._writer.update(session_id, rule)
        if earlier_seq is None:
            return event.id
        line = await self._reader.read(session_id, lambda history: history.raw_line(earlier_seq))
        return line.get("id", "") if line else ""

    async def get(
        self, item_id: str, kinds: Sequence[str], noun: str, field: str = "id", folders: Sequence[str] | None = None
    ) -> Item:
        """An item of one of these kinds, within the folders. `noun` and `field` are for the error."""
        copies = await self._catalog.records.with_id(item_id)
        if not copies or not await FolderFilter(self._catalog, folders).allows(copies[0].session):
            raise NotFound(f'{field}: there is no {noun} "{item_id}"')
        if copies[0].kind not in kinds:
            raise Invalid(f"{field}: {item_id} is no {noun}")
        return copies[0]

    async def set_status(
        self,
        item: Item,
        status: str,
        note: str | None,
        once: str | None,
        before: Callable[[Change], Awaitable[None]] | None = None,
    ) -> Item:
        """Give an item a status, and each copy of it too, or a flag that was imported twice could never be closed."""
        item_id = item.line["id"]

        async def rule(copy: Item, change: Change) -> None:
            if await seq_of_earlier_request(self._catalog.nowait, copy.session, once):
                return
            children = await self._catalog.nowait.records.children(item_id)
            seqs = [child.seq for child in children if child.kind == "record_status" and child.session == copy.session]
            if before:
                await before(change)
            change.record(events.StatusSet(item_id, copy.kind, copy.seq, max(seqs, default=copy.seq), status, note))
            change.set_idempotency_key(once)

        for copy in await self._catalog.records.with_id(item_id):
            await self._writer.update(copy.session, partial(rule, copy))
        return await self.get(item_id, [item.kind], item.kind)

    async def latest(
        self, only: ItemFilter, cursor: str | None, limit: int, folders: Sequence[str] | None = None
    ) -> list[Item]:
        """The items for a page, and one more if there are more. The filter's session may be a key."""
        if only.session:
            only = only._replace(session=await self._reader.id_of(only.session))
        only = only._replace(among=await FolderFilter(self._catalog, folders).session_ids(only.session))
        return await self._catalog.records.latest(only, parse_cursor(cursor), limit + 1)


def parse_cursor(cursor: str | None) -> Position:
    if cursor is None:
        return Position(END_OF_TIME, "", 0)
    parts = cursor.split(":")
    if len(parts) != len(Position._fields):
        raise bad_cursor()
    at, session_id, seq = parts
    return Position(cursor_number(at), session_id, cursor_number(seq))


def page_of(results: Sequence[tuple[Position, T]], limit: int) -> Page[T]:
    """As many of the results as fit a page. There is one more of them than the limit if there are more."""
    page, more = take_page((result for _, result in results), PAGE_BYTES, limit)
    if not more:
        return Page(page, None)
    last_position, _ = results[len(page) - 1]
    return Page(page, format_cursor(*last_position))
