"""One try at an action that is owed: running its command, and recording that it is done."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext

from ...protocol.errors import NotFound, SessiondError
from ...state.log import events
from ...storage.actions import Owed
from ...storage.sessions.catalog import Catalog
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter
from .commands import Command, Failure, Launcher
from .lane import Owner
from .problems import ProblemReporter

_STOPPED = Failure("the daemon was stopped")


class Delivery:
    """The path from what the logs say is owed, through a command, back to the logs."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        reporter: ProblemReporter,
        launcher: Launcher,
        hosts_with_other_settings: Callable[[], list[str]],
    ) -> None:
        self._hosts_with_other_settings = hosts_with_other_settings
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._reporter = reporter
        self._launcher = launcher
        # The events whose command has succeeded, but whose log does not say so yet. A full disk repeats no command.
        self._unrecorded: set[str] = set()
        self._children: set[asyncio.Task[Failure | None]] = set()
        self._is_stopped = False

    async def next_of(self, owner: Owner) -> Owed | None:
        return await self._catalog.actions.next_of(owner) if owner else self._reporter.next_owed()

    async def attempt(self, command: Command, owed: Owed) -> Failure | None:
        """None if the action is no longer owed afterwards."""
        event = owed.due.event
        try:
            # One host at a time, so that a session's actions stay in order.
            async with self._writer.locks.shared("action", owed.session_id) if owed.session_id else nullcontext():
                if failure := await self._deliver(command, owed):
                    return failure
        except NotFound:
            # The session was deleted. Its log still has what it is owed, should it come back.
            pass
        except (SessiondError, OSError) as error:
            return Failure(f"the store cannot be used: {error}")
        self._unrecorded.discard(event)
        return None

    async def _deliver(self, command: Command, owed: Owed) -> Failure | None:
        event = owed.due.event
        if not await self._is_still_owed(owed):
            return None
        if command.words and event not in self._unrecorded:
            if failure := await self._run(command.words, command.timeout, owed):
                return failure
            self._unrecorded.add(event)
        elif not command.words and (hosts := self._hosts_with_other_settings()):
            return Failure(f"it is not set on this host, and is left to {', '.join(hosts)}")
        await self._settle(owed, "delivered" if event in self._unrecorded else "dropped")
        return None

    def stop(self) -> None:
        """Kill the commands that are running, and start no more. They are still owed at the next start."""
        self._is_stopped = True
        for child in self._children:
            child.cancel()

    async def _is_still_owed(self, owed: Owed) -> bool:
        if owed.session_id:
            # It compares the catalog with the log.
            await self._reader.get(owed.session_id)
        current = await self.next_of(owed.session_id or "")
        return current is not None and current.due == owed.due

    async def _run(self, words: tuple[str, ...], timeout: int | None, owed: Owed) -> Failure | None:
        if self._is_stopped:
            return _STOPPED
        child = asyncio.create_task(self._launcher.run(words, timeout, owed))
        self._children.add(child)
        await asyncio.wait([child])
        self._children.discard(child)
        return _STOPPED if child.cancelled() else child.result()

    async def _settle(self, owed: Owed, outcome: events.ActionOutcome) -> None:
        if owed.session_id and owed.seq:
            await self._writer.record(owed.session_id, events.ActionsSettled(owed.seq, outcome))
        else:
            await self._reporter.settle(owed.due.event)
