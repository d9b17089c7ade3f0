"""Interrupting the sessions of a client that vanishes."""

import asyncio
import logging

from ...protocol import times
from ...protocol.errors import SessiondError
from ...protocol.methods.records import Attach, Detach
from ...protocol.results.sessions import Nothing
from ...state.sessions import lifecycle
from ...state.sessions.change import Change
from ...storage.log.store import StoreUnreachable
from ..rpc.handler import Caller, handles
from ..runtime.worker import wait_for_any
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1


class Attachments:
    """The handlers of `session.attach` and `session.detach`, and the worker that has the interruptions under way."""

    def __init__(self, reader: SessionReader, writer: SessionWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._interrupting: set[asyncio.Task[None]] = set()
        self._stop = asyncio.Event()

    @handles(Attach)
    async def attach(self, params: Attach, caller: Caller) -> Nothing:
        # It refuses an unknown id. A key need not have a session yet.
        await self._reader.find(params.session)
        caller.attached.add(params.session)
        return {}

    @handles(Detach)
    async def detach(self, params: Detach, caller: Caller) -> Nothing:
        session_id = await self._reader.find(params.session)
        for name in list(caller.attached):
            if name == params.session or (session_id and await self._reader.find(name) == session_id):
                caller.attached.discard(name)
        return {}

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        await stop.wait()
        await asyncio.gather(*self._interrupting)

    def problems(self) -> list[str]:
        return []

    def interrupt_all_of(self, caller: Caller) -> None:
        """Interrupt what a connection that has ended was attached to, unless it is the daemon that hung up."""
        if self._stop.is_set():
            return
        for name in caller.attached:
            task = asyncio.create_task(self._interrupt(name, caller.client))
            self._interrupting.add(task)
            task.add_done_callback(self._interrupting.discard)

    async def _interrupt(self, name: str, client: str) -> None:
        try:
            await self._interrupt_despite_outage(name, client)
        except (SessiondError, OSError) as error:
            logger.error("cannot record that %s was interrupted: %s", name[:100], error)

    async def _interrupt_despite_outage(self, name: str, client: str) -> None:
        vanished_at = times.now()
        is_late = False

        def rule(change: Change) -> None:
            # During an outage, the client may have gone on at another host.
            if not (is_late and change.session.active_at > vanished_at):
                lifecycle.interrupt(change, note=f"its client, {client}, went away")

        while True:
            try:
                if session_id := await self._reader.find(name):
                    await self._writer.update(session_id, rule)
                return
            except StoreUnreachable:
                if await wait_for_any(self._stop, timeout=_RETRY_SECONDS):
                    raise
                is_late = True
