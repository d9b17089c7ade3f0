"""Withdrawing a decision: retracting it, or superseding it with a new one."""

import asyncio
from functools import partial

from ...protocol.errors import Conflict
from ...state.log import events
from ...state.records.withdrawal import strike_from_brief
from ...state.sessions.change import Change
from ...storage.records import Item
from ...storage.sessions.catalog import Catalog
from ..sessions.admission import seq_of_earlier_request
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter
from .items import Items


class Decisions:
    """The withdrawing of decisions, in every session that has a copy. It is final, and may be repeated."""

    def __init__(self, catalog: Catalog, reader: SessionReader, writer: SessionWriter, items: Items) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._items = items
        # Held from finding that a decision stands until it is withdrawn, so that it has only one successor.
        self._withdrawing = writer.locks.shared("withdrawing")

    async def retract(self, decision_id: str, note: str | None) -> Item:
        async with self._withdrawing:
            decision = await self._items.get(decision_id, ["record"], "decision")
            if decision.status == "superseded":
                raise Conflict(f"id: {_why_not_standing(decision)}")
            for copy in await self._catalog.records.with_id(decision_id):
                await self._writer.update(copy.session, partial(self._withdraw, copy, note=note))
        return await self._items.get(decision_id, ["record"], "decision")

    async def supersede(self, decision_id: str, session_id: str, successor: events.Recorded, once: str | None) -> str:
        """Add a decision in place of another, and give its id. A resend finishes what the first request began."""
        async with self._withdrawing:
            copies = await self._copies_in_reach(decision_id, session_id)
            is_resend = await seq_of_earlier_request(self._catalog, session_id, once)
            if copies[0].status and not is_resend:
                raise Conflict(f"supersedes: {_why_not_standing(copies[0])}")

            async def withdraw_own_copy(change: Change) -> None:
                for copy in copies:
                    if copy.session == session_id:
                        await self._withdraw(copy, change, successor_id=successor.id)

            successor_id = await self._items.add(session_id, successor, once, before=withdraw_own_copy)
            for copy in copies:
                await self._writer.update(copy.session, partial(self._withdraw, copy, successor_id=successor_id))
        return successor_id

    async def _copies_in_reach(self, decision_id: str, session_id: str) -> list[Item]:
        """The copies that a new decision of this session replaces. A fork may go another way than its parent."""
        await self._items.get(decision_id, ["record"], "decision", field="supersedes")
        copies = await self._catalog.records.with_id(decision_id)
        session = await self._reader.get(session_id)
        own = [copy for copy in copies if copy.session == session_id]
        others = [copy for copy in copies if copy.session != session_id]
        is_carried_into_fork = session.relation == "fork" and any("carried_from" in copy.line for copy in own)
        return own if is_carried_into_fork else own + others

    async def _withdraw(
        self, copy: Item, change: Change, note: str | None = None, successor_id: str | None = None
    ) -> None:
        """The rule for one copy. Without a successor, the decision is retracted."""
        if copy.seq in change.session.withdrawn:
            return
        status = "superseded" if successor_id else "retracted"
        change.record(events.StatusSet(copy.line["id"], "record", copy.seq, copy.seq, status, note, successor_id))
        if "carried_from" in copy.line:
            history = self._reader.history(change.before)
            await asyncio.to_thread(strike_from_brief, change, copy.line["content"], history)


def _why_not_standing(decision: Item) -> str:
    if decision.superseded_by:
        return f"{decision.line['id']} was superseded by {decision.superseded_by}; name that one"
    return f"{decision.line['id']} was retracted already"
