"""Having the sessions that an earlier reader has read corrected, in the background."""

import asyncio
import logging
import time
from contextlib import suppress
from pathlib import Path

from ...protocol.errors import NotFound, SessiondError
from ...state.sessions.session import Session
from ...storage.agents.feeds import LOG_PLACE_PREFIX
from ...storage.agents.new_log import with_repository
from ...storage.agents.registry import SPECS
from ...storage.cancellation import cancellable
from ...storage.sessions.catalog import Catalog
from ..runtime.scheduler import Scheduler
from ..runtime.worker import wait_for_any
from ..sessions.reader import SessionReader
from .corrector import Corrector, is_outdated
from .follow_list import FollowList
from .places import Places, file_at

logger = logging.getLogger(__name__)

# The request that has started the daemon goes first.
_START_AFTER_SECONDS = 0.2
_RETRY_AFTER_SECONDS = 600
_SESSIONS_AT_ONCE = 50
# Each session is followed by a pause as long as the work was, so that half of the time is left to others.
_LONGEST_PAUSE_SECONDS = 5
_PROBLEMS_SHOWN = 20


class Rereader:
    """The worker that goes through the outdated sessions, one at a time.

    A correction is one write, which also says that it is done. So the logs alone tell what is left after a crash.
    """

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        corrector: Corrector,
        follow_list: FollowList,
        scheduler: Scheduler,
        scratch: Path,
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._corrector = corrector
        self._follow_list = follow_list
        self._scheduler = scheduler
        self._scratch = scratch
        self._has_work = asyncio.Event()
        self._stop = asyncio.Event()
        # By session id: why it could not be corrected.
        self._failures: dict[str, str] = {}

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        self._look_after(_START_AFTER_SECONDS)
        while await wait_for_any(self._has_work, stop) and not stop.is_set():
            self._has_work.clear()
            try:
                await self.catch_up()
            except (SessiondError, OSError) as error:
                logger.warning("cannot look for the sessions to read again: %s", error)
                self._look_after(_RETRY_AFTER_SECONDS)

    def problems(self) -> list[str]:
        return list(self._failures.values())[:_PROBLEMS_SHOWN]

    def _look_after(self, seconds: float) -> None:
        async def look() -> None:
            self._has_work.set()

        self._scheduler.after("read outdated sessions again", seconds, look)

    async def catch_up(self) -> None:
        """Correct every outdated session that has anything left to be corrected from."""
        self._failures = {}
        for agent, spec in SPECS.items():
            last_id = ""
            while not self._stop.is_set():
                sessions = await self._catalog.sources.read_before(
                    agent, spec.reader_version, last_id, _SESSIONS_AT_ONCE
                )
                if not sessions:
                    break
                last_id = sessions[-1].id
                await self._correct_all(await asyncio.to_thread(list, filter(_is_due, sessions)))
                await self._locate_all(await asyncio.to_thread(list, filter(_lacks_repository, sessions)))

    async def _correct_all(self, sessions: list[Session]) -> None:
        async with Places(self._scratch) as places:
            for session in sessions:
                if self._stop.is_set():
                    return
                started = time.process_time()
                for session_id in await self._with_due_ancestors(session):
                    await self._correct(session_id, places)
                await wait_for_any(self._stop, timeout=min(time.process_time() - started, _LONGEST_PAUSE_SECONDS))

    async def _locate_all(self, sessions: list[Session]) -> None:
        for session in sessions:
            with suppress(NotFound):
                await self._corrector.record_repository(session.id)

    async def _with_due_ancestors(self, session: Session) -> list[str]:
        """The ids to correct, oldest first. A reply that a fork shares with its parent counts in the parent."""
        session_ids = [session.id]
        while session.parent_id and session.parent_id not in session_ids:
            parent = await self._catalog.get(session.parent_id)
            if parent is None or not _is_due(parent.session):
                break
            session = parent.session
            session_ids.append(session.id)
        return session_ids[::-1]

    async def _correct(self, session_id: str, places: Places) -> None:
        try:
            session = await self._reader.get(session_id)
            if _is_due(session):
                with cancellable(self._stop.is_set, "the daemon is stopping; the next start goes on"):
                    await self._corrector.correct(session, places, will_read_on=self._follow_list.follows(session))
        except NotFound:
            # It was deleted meanwhile.
            return
        except (SessiondError, OSError) as error:
            self._note_failure(session_id, str(error))
            self._look_after(_RETRY_AFTER_SECONDS)
        except Exception as error:
            # A fault of ours must not keep the other sessions from being corrected.
            self._note_failure(session_id, f"sessiond failed on it ({error!r})", error)

    def _note_failure(self, session_id: str, cause: str, fault: Exception | None = None) -> None:
        self._failures[session_id] = f"the transcript of {session_id} could not be read again: {cause}"
        logger.warning("%s", self._failures[session_id], exc_info=fault)


def _is_due(session: Session) -> bool:
    """Whether the present reader has yet to look at the session, and there is a transcript or unknown records to read.

    One that has neither is not touched, since its file can come back.
    """
    if not (session.source and is_outdated(session)):
        return False
    if session.kept_reader_version >= SPECS[session.source.agent].reader_version:
        return False
    places = (cursor.place for cursor in session.cursors)
    return bool(session.unknown) or any(place.startswith(LOG_PLACE_PREFIX) or file_at(place) for place in places)


def _lacks_repository(session: Session) -> bool:
    """Whether its folder is in a repository of this machine's, and its log does not say so. It blocks."""
    source = session.source
    return bool(source and not (source.repository or session.host) and with_repository(source).repository)
