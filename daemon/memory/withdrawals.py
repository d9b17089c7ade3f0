"""Taking the decisions and rules that no longer stand out of memory."""

from contextlib import suppress
from functools import partial

from ...protocol.errors import NotFound, Unavailable
from ...protocol.jsontext import Object
from ...protocol.times import parse_time
from ...state.compaction.extractive import withdrawals
from ...state.compaction.extractive.reading.rules import Rules
from ...state.memory import Retraction, outdated_items, overruled_items, retracted_items
from ...state.records.withdrawal import withdrawn_decisions
from ...state.search.terms import Term
from ...state.sessions.session import Session
from ...storage.sessions.catalog import Catalog
from ..log.change_feed import ChangeFeed
from ..sessions.reader import SessionReader
from .engine import MemoryEngine

_MOST_MATCHES = 200


class Withdrawals:
    """The sessions whose withdrawn decisions memory may still have.

    It goes by the logs, so it makes no difference whether a request or an import brought a withdrawal. After a start it
    looks at all of them once, since a crash may have come between a withdrawal and the forgetting.
    """

    def __init__(self, engine: MemoryEngine, catalog: Catalog, reader: SessionReader, feed: ChangeFeed) -> None:
        self._engine = engine
        self._catalog = catalog
        self._reader = reader
        self._pending_ids: set[str] = set()
        self._has_looked_at_all = False
        feed.on_change(self._note_change)

    async def carry_out(self) -> int:
        """Forget what was withdrawn by now, and say how many items that was."""
        if not self._has_looked_at_all:
            self._pending_ids.update(await self._catalog.records.sessions_with_withdrawals())
            self._has_looked_at_all = True
        count = 0
        while self._pending_ids:
            session_id = self._pending_ids.pop()
            try:
                with suppress(NotFound, Unavailable):
                    count += await self._forget_withdrawn(session_id)
            except BaseException:
                self._pending_ids.add(session_id)
                raise
        return count

    async def forget_overruled(self, session: Session, rules: Rules) -> int:
        """Forget the rules that were learned from a session before its user took them back, and say how many."""
        overruled = overruled_items(await self._engine.from_session(session.id), rules, session.learned_through)
        for item in overruled:
            await self._engine.withdraw(item["id"])
        return len(overruled)

    async def forget_named(self, scope: str, retraction: Retraction) -> int:
        """Forget the rule that was taken back, from whichever session it was learned, and say how many items went."""
        withdrawal = withdrawals.read(retraction.said.text)
        terms = [Term((stem,), is_prefix=True) for stem in sorted(withdrawal.topic if withdrawal else ())]
        matches = await self._engine.match(scope, terms, any_term=True, limit=_MOST_MATCHES) if terms else []
        named = retracted_items(retraction, matches)
        for item in named:
            await self._engine.withdraw(item["id"])
        return len(named)

    def _note_change(self, session: Session, lines: list[Object]) -> None:
        # A log that is new, or was read again, comes without its lines.
        if session.withdrawn and (not lines or any(line.get("type") == "record_status" for line in lines)):
            self._pending_ids.add(session.id)

    async def _forget_withdrawn(self, session_id: str) -> int:
        items = await self._engine.from_session(session_id)
        # A copy stands in for an original that has been deleted.
        decisions = await self._reader.read(session_id, withdrawn_decisions)
        for source_id in {decision.carried_from for decision in decisions}:
            if source_id and not await self._reader.exists(source_id):
                items += await self._engine.from_session(source_id)
        # What memory was told after the last withdrawal is meant all the same.
        statuses = await self._catalog.records.status_lines(session_id)
        withdrawn_at = max((parse_time(line["timestamp"]) for line in statuses if line["kind"] == "record"), default=0)
        items = [item for item in items if item["source"]["how"] == "learned" or parse_time(item["at"]) <= withdrawn_at]
        if not items:
            return 0
        outdated = await self._reader.read(session_id, partial(outdated_items, items))
        for item in outdated:
            await self._engine.withdraw(item["id"])
        return len(outdated)
