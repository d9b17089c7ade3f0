"""Telling a new conversation where the last ones in its project stopped."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...protocol.errors import SessiondError
from ...protocol.project import Project
from ...state import hooks
from ...state.sessions.history import History
from ...state.sessions.session import Session
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import SessionFilter
from ..sessions.reader import SessionReader
from .preparer import Preparer
from .secrets import SessionSecrets, masker

_SESSIONS = 3
# So many of a folder's latest sessions are looked at, since some are sub-agents' or empty.
_CANDIDATES = 12
_FOLDERS_AT_ONCE = 1000
# A hook gives up soon after this. What has been read by then is told.
_MOST_SECONDS = 1


class Recaps:
    """The source of recaps."""

    def __init__(
        self, catalog: Catalog, reader: SessionReader, secrets: SessionSecrets, preparer: Preparer, user_home: Path
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._secrets = secrets
        self._preparer = preparer
        self._user_home = user_home

    async def write(self, cwd: Path, own_id: str | None, command: str) -> str:
        """The recap for a conversation in this folder, whose own session is left out."""
        sessions = [session for session in await self._latest_in_project(cwd) if session.id != own_id][:_SESSIONS]
        # By session. One that is too long to read now is left out, and is ready the next time.
        secrets: dict[str, frozenset[str]] = {}
        for session in sessions:
            self._preparer.do_soon(session.id, partial(self._secrets.read, session.id))
        with suppress(TimeoutError):
            async with asyncio.timeout(_MOST_SECONDS):
                for session in sessions:
                    with suppress(SessiondError):
                        secrets[session.id] = await self._secrets.read(session.id)

        # A secret of one session is often used in the next.
        write_entry = partial(_entry, frozenset[str]().union(*secrets.values()))
        entries = [
            await self._reader.in_thread(write_entry, self._reader.history(session))
            for session in sessions
            if session.id in secrets
        ]
        return hooks.recap([entry for entry in entries if entry], command)

    async def _latest_in_project(self, cwd: Path) -> list[Session]:
        project = await asyncio.to_thread(Project, cwd, self._user_home)
        sessions: list[Session] = []
        last_folder = ""
        while folders := await self._catalog.folders.after(last_folder, _FOLDERS_AT_ONCE):
            for folder in await asyncio.to_thread(list, filter(project.surely_has, folders)):
                sessions += await self._catalog.latest(_CANDIDATES, SessionFilter(cwd=folder, top_level=True))
            last_folder = folders[-1]
        conversations = [session for session in sessions if session.message_count and session.relation != "subagent"]
        return sorted(conversations, key=lambda session: session.last_message_at, reverse=True)


def _entry(secrets: frozenset[str], history: History) -> str:
    return hooks.recap_entry(history, masker(secrets))
