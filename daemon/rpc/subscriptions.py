"""Sending changes to the connections that asked for them."""

from ...protocol.jsontext import Object
from ...protocol.methods.events import Subscribe, Unsubscribe
from ...protocol.results.events import Subscribed
from ...protocol.results.sessions import Nothing
from ...state.sessions.session import Session
from ..log.change_feed import ChangeFeed
from ..sessions.reader import SessionReader
from .handler import Caller, handles

_ALL_SESSIONS = None


class Subscriptions:
    """The subscribers, with the handlers of `events.subscribe` and `events.unsubscribe`."""

    def __init__(self, reader: SessionReader, feed: ChangeFeed) -> None:
        self._reader = reader
        # For each connection, by the id of a session that it follows: whether it wants the lines themselves.
        self._subscribers: dict[Caller, dict[str | None, bool]] = {}
        feed.on_change(self._notify)

    @handles(Subscribe)
    async def subscribe(self, params: Subscribe, caller: Caller) -> Subscribed:
        session_id = _ALL_SESSIONS if params.session is None else await self._reader.id_of(params.session)
        self._subscribers.setdefault(caller, {})[session_id] = params.lines
        caller.is_subscribed = True
        return {"session": session_id}

    @handles(Unsubscribe)
    async def unsubscribe(self, params: Unsubscribe, caller: Caller) -> Nothing:
        self.drop(caller)
        return {}

    def drop(self, caller: Caller) -> None:
        self._subscribers.pop(caller, None)
        caller.is_subscribed = False

    def _notify(self, session: Session, lines: list[Object]) -> None:
        for caller, followed in self._subscribers.items():
            # One that follows both all sessions and this one may want both kinds of notification.
            wants_lines = (followed.get(_ALL_SESSIONS), followed.get(session.id))
            if True in wants_lines:
                caller.notify("event", ({"session": session.id, "line": line} for line in lines))
            if False in wants_lines:
                caller.notify("change", [{"session": session.id}])
