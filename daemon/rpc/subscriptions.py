"""Sending changes to the connections that asked for them."""

import asyncio
from functools import cache

from ...protocol import times
from ...protocol.errors import Invalid
from ...protocol.jsontext import Object
from ...protocol.methods.events import Subscribe, Unsubscribe
from ...protocol.results.events import Subscribed
from ...protocol.results.sessions import Nothing
from ..log.announcer import Announcer
from ..sessions.reader import SessionReader
from .handler import Caller, handles
from .output import notifications

_ALL_SESSIONS = None


class Subscriptions:
    """The subscribers, with the handlers of `events.subscribe` and `events.unsubscribe`.

    As a worker, it keeps their positions open until the last write.
    """

    def __init__(self, reader: SessionReader, announcer: Announcer) -> None:
        self._reader = reader
        self._announcer = announcer
        # The position that each connection was last given.
        self._held_positions: dict[Caller, str] = {}
        # For each connection, by the id of a session that it follows: whether it wants the lines themselves.
        self._subscribers: dict[Caller, dict[str | None, bool]] = {}
        announcer.serve(self)

    async def run(self, stop: asyncio.Event) -> None:
        await stop.wait()
        self._announcer.close()

    def problems(self) -> list[str]:
        return []

    @handles(Subscribe)
    async def subscribe(self, params: Subscribe, caller: Caller) -> Subscribed:
        if params.session is not None and (params.resumable or params.position):
            raise Invalid("session: a position is for all sessions; one session catches up with session.log")
        session_id = _ALL_SESSIONS if params.session is None else await self._reader.id_of(params.session)
        result: Subscribed = {"session": session_id}
        # So each line is either announced after the reply, or covered by it.
        async with self._announcer.paused():
            if params.position:
                result["written"] = await self._announcer.written_since(params.position)
            if params.resumable:
                self._release_position(caller)
                result["position"] = self._held_positions[caller] = self._announcer.take_position()
            self._subscribers.setdefault(caller, {})[session_id] = params.lines
            caller.is_subscribed = True
        return result

    @handles(Unsubscribe)
    async def unsubscribe(self, params: Unsubscribe, caller: Caller) -> Nothing:
        self.drop(caller)
        return {}

    def drop(self, caller: Caller) -> None:
        self._subscribers.pop(caller, None)
        caller.is_subscribed = False
        self._release_position(caller)

    def _release_position(self, caller: Caller) -> None:
        if position := self._held_positions.pop(caller, None):
            self._announcer.release(position)

    # As an audience

    @property
    def is_empty(self) -> bool:
        return not self._subscribers

    def wants_lines_of(self, session_id: str) -> bool:
        return any(followed.get(_ALL_SESSIONS) or followed.get(session_id) for followed in self._subscribers.values())

    def notify(self, session_id: str, lines: list[Object]) -> None:
        if not self._subscribers:
            return
        events = cache(lambda: notifications("event", ({"session": session_id, "line": line} for line in lines)))
        change = cache(lambda: notifications("change", [{"session": session_id}]))
        for caller, followed in self._subscribers.items():
            # One that follows both all sessions and this one may want both kinds of notification.
            wants_lines = (followed.get(_ALL_SESSIONS), followed.get(session_id))
            if True in wants_lines:
                caller.notify(events())
            if False in wants_lines:
                caller.notify(change())

    def notify_of_removal(self, session_id: str, last_seq: int) -> None:
        """Tell the session's own subscribers. The line is in no log, so it has no seq of its own."""
        line = {"seq": last_seq, "type": "deleted", "timestamp": times.format_time(times.now())}
        for caller, followed in self._subscribers.items():
            if followed.get(session_id):
                caller.notify(notifications("event", [{"session": session_id, "line": line}]))
