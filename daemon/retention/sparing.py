"""Deciding whether a session is spared from deletion, for retention and the selector alike."""

from collections.abc import Collection

from ...state import retention
from ...state.sessions.session import Session
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import SessionFilter
from ..runtime.config import LiveConfig


class Sparing:
    """The reasons to keep a session: those of its own state, of the rules, and of other sessions."""

    def __init__(self, catalog: Catalog, config: LiveConfig) -> None:
        self._catalog = catalog
        self._config = config

    async def reason(self, session: Session, also_in: Collection[str] = ()) -> str | None:
        """Why it must not be deleted, if so. `also_in` are the states in which it may be, besides archived."""
        if reason := self.own_reason(session, also_in):
            return reason
        moves = await self._catalog.latest(1, SessionFilter(parent=session.id, relation="move"))
        return f"{moves[0].id} goes on from it" if moves else None

    def own_reason(self, session: Session, also_in: Collection[str] = ()) -> str | None:
        """As `reason`, without asking the catalog, so that the session's lock may be held."""
        if reason := retention.reason_to_spare(session, also_in):
            return reason
        limit = retention.rule_limit(session, self._config.policy)
        return f"delete_after of {limit.rule} is never" if limit and limit.after is None else None
