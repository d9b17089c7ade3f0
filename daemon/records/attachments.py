"""Interrupting the sessions of a client that vanishes."""

import asyncio
import logging

from ...protocol.errors import SessiondError
from ...state.sessions import lifecycle
from ..rpc.connection import Connection
from ..sessions.loader import Sessions

log = logging.getLogger(__name__)


class Attachments:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._interrupting: set[asyncio.Task[None]] = set()
        self._stopping = False

    def vanished(self, connection: Connection) -> None:
        """When the daemon stops, it is the one that hangs up."""
        for name in () if self._stopping else connection.attached:
            self._interrupting.add(task := asyncio.create_task(self._interrupt(name, connection.client)))
            task.add_done_callback(self._interrupting.discard)

    async def _interrupt(self, name: str, client: str) -> None:
        try:
            if session_id := await self._sessions.find(name):
                async with self._sessions.changing(session_id) as change:
                    lifecycle.interrupt(change, f"its client, {client}, went away")
        except (SessiondError, OSError) as error:
            log.error("cannot record that %s was interrupted: %s", name[:100], error)

    async def stop(self) -> None:
        self._stopping = True
        await asyncio.gather(*self._interrupting)
