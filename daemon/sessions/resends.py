"""Recognizing an append that was stored before, by its idempotency key or its messages' ids."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...protocol.errors import Conflict
from ...state.log.lookups import idempotency_name
from ...state.log.messages import Message, is_message, is_resend_of
from ...state.sessions.session import Session
from ...storage.index.cache import CacheLost
from ...storage.log.history import StoredHistory
from ...storage.sessions.catalog import Catalog
from .reader import SessionReader


class Place(NamedTuple):
    """Where a message is stored."""

    session: Session
    seq: int


class Sorted(NamedTuple):
    """An append's messages, told apart: those that are yet to be stored, and the place of the last of the others."""

    new: list[Message]
    last_resent: Place | None


class Resends:
    """The lookup of resends: in a key's session, and in those that fresh starts have left behind.

    It takes no lock and never waits for the catalog, so a rule may use it.
    """

    def __init__(self, catalog: Catalog, reader: SessionReader) -> None:
        self._catalog = catalog
        self._reader = reader

    async def earlier_request(self, session: Session, earlier_ids: Sequence[str], once: str | None) -> Place | None:
        """Where the request with this idempotency key ended, if it was carried out."""
        if once is None:
            return None
        name = idempotency_name(once)
        if seq := (await self._seqs_of(session, [name])).get(name):
            return Place(session, seq)
        if not earlier_ids:
            return None
        for session_id, seqs in (await self._catalog.nowait.seqs_in_each(earlier_ids, [name])).items():
            return Place(await self._cataloged(session_id), seqs[name])
        return None

    async def sort(self, session: Session | None, earlier_ids: Sequence[str], messages: list[Message]) -> Sorted:
        """Raises `Conflict` if `session` has another message under one's id. An earlier session may have."""
        by_id = {str(message["id"]): message for message in messages if "id" in message}
        if not by_id:
            return Sorted(messages, None)
        last_resent = None
        unknown = dict(by_id)

        if session and (seqs := await self._seqs_of(session, list(unknown))):
            unchanged = await self._unchanged(session, seqs, by_id)
            for message_id, seq in seqs.items():
                if message_id not in unchanged:
                    raise Conflict(f"id: {message_id[:100]!r} is the message at seq {seq}, which has other content")
                del unknown[message_id]
            last_resent = Place(session, max(seqs.values()))

        for session_id, seqs in (await self._catalog.nowait.seqs_in_each(earlier_ids, list(unknown))).items():
            earlier = await self._cataloged(session_id)
            unchanged = await self._unchanged(earlier, seqs, by_id)
            for message_id in unchanged:
                unknown.pop(message_id, None)
            if unchanged and last_resent is None:
                last_resent = Place(earlier, max(unchanged.values()))

        new = [message for message in messages if "id" not in message or str(message["id"]) in unknown]
        return Sorted(new, last_resent)

    async def _seqs_of(self, session: Session, names: list[str]) -> dict[str, int]:
        if len(names) == 1 and self._catalog.surely_lacks(session, names[0]):
            return {}
        return await self._catalog.nowait.seqs_of(session.id, names)

    async def _unchanged(self, session: Session, seqs: dict[str, int], by_id: dict[str, Message]) -> dict[str, int]:
        return await asyncio.to_thread(partial(_unchanged, self._reader.history(session), seqs, by_id))

    async def _cataloged(self, session_id: str) -> Session:
        snapshot = await self._catalog.cached(session_id)
        if snapshot is None:
            raise CacheLost(f"{session_id} left the catalog while a resend was looked for; try again")
        return snapshot.session


def _unchanged(history: StoredHistory, seqs: dict[str, int], by_id: dict[str, Message]) -> dict[str, int]:
    """Those of the seqs, by message id, at which the log has the same message."""
    lines = ((message_id, seq, history.line(seq)) for message_id, seq in seqs.items())
    return {
        message_id: seq
        for message_id, seq, line in lines
        if line and is_message(line) and is_resend_of(line, by_id[message_id])
    }
