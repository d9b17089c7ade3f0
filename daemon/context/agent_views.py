"""One agent's view of a session that several share, kept so that only what is new is read."""

from typing import NamedTuple

from ...state.context.agent_view import AgentView
from ...state.sessions.session import Session
from ...storage.log.history import StoredHistory
from ..log.change_feed import ChangeFeed, Erasure
from ..runtime.recent import RecentValues

_CACHED_VIEWS = 64


class _Cached(NamedTuple):
    """A view, and the rewinds and amendments that it was made under."""

    view: AgentView
    edits: object


class AgentViews:
    """The latest agents' views, by session and agent."""

    def __init__(self, feed: ChangeFeed) -> None:
        self._cache = RecentValues[tuple[str, str], _Cached](_CACHED_VIEWS)
        feed.on_erase(self._erase)

    def as_seen_by(self, agent: str | None, history: StoredHistory) -> StoredHistory:
        """A history without the other agents' messages. With no agent it is whole. It blocks."""
        if agent is None:
            return history
        session = history.session
        cached = self._cache.get((session.id, agent))
        view = cached.view if cached and _still_holds(cached, session) else AgentView()
        view = view.extended(history, agent)
        self._cache.put((session.id, agent), _Cached(view, _edits(session, view.through)))
        return history.seen_as(view.session_for(history, agent))

    async def _erase(self, _erasure: Erasure) -> None:
        self._cache.clear()


def _still_holds(cached: _Cached, session: Session) -> bool:
    return cached.view.through <= session.last_seq and cached.edits == _edits(session, cached.view.through)


def _edits(session: Session, through: int) -> object:
    """A value that changes when a message up to that seq is rewound or amended."""
    return session.abandoned_through(through), session.revision(through)
