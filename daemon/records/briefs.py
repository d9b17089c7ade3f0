"""Writing a session's brief, and beginning a new session with one."""

from collections.abc import Callable
from functools import partial

from ...protocol.errors import TooLarge
from ...protocol.jsontext import Object
from ...state.compaction import parts
from ...state.compaction.extractive.writing import standing
from ...state.compaction.summary import Limit
from ...state.log.messages import Message
from ...state.records import brief
from ...state.records.inherited import inherit_records
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...storage.log.history import StoredHistory
from ...storage.sessions.catalog import Catalog
from ..compaction.summaries import Summaries
from ..runtime.config import LiveConfig
from ..sessions.lineage import lineage
from ..sessions.reader import SessionReader

_LARGEST_BUDGET = 1_000_000


class Briefs:
    """The source of briefs, for `session.brief` and for the appends that start a session."""

    def __init__(self, catalog: Catalog, reader: SessionReader, config: LiveConfig, summaries: Summaries) -> None:
        self._catalog = catalog
        self._reader = reader
        self._config = config
        self._summaries = summaries

    async def id_of(self, name: str) -> str:
        """The session that a brief is asked of. A key that was cleared stands for its last session."""
        if await self._reader.find(name) is None and (cleared := await self._catalog.last_cleared(name)):
            return cleared.id
        return await self._reader.id_of(name)

    async def write(
        self, session_id: str, budget: int, view: Callable[[Session], Session] | None = None
    ) -> brief.Brief:
        """Write a session's brief. A `view` hides a part of the session from it."""
        *earlier, _ = await lineage(self._reader, session_id)

        def write_from(history: StoredHistory) -> brief.Brief:
            if view:
                history = history.seen_as(view(history.session))
            summarize = partial(self._summaries.built_in, with_facts=_is_chat(history.session))
            logs = parts.of_logs([*earlier, history], summarize)
            return brief.write(history, min(budget, _LARGEST_BUDGET), logs)

        return await self._reader.read(session_id, write_from)

    async def inherit(self, change: Change, source_id: str | None, previous: Session | None) -> Message | None:
        """Give a new session another's open records, and return the brief that it is to begin with, if any.

        That is the session `source_id`, or else, with `carry_brief`, the `previous` one under the same key.
        """
        settings = self._config.settings_of(change.session)
        if source_id is None and previous and settings.carry_brief:
            source_id = previous.id
        if source_id is None:
            return None
        source = await self._reader.get(source_id)
        await self._reader.in_thread(partial(inherit_records, change), self._reader.history(source))
        try:
            written = await self.write(source_id, settings.brief_tokens)
        except TooLarge:
            written = brief.without_room()
        return brief.as_message(written, source_id, await self._standing(source_id, settings.brief_tokens))

    async def _standing(self, session_id: str, budget: int) -> list[Object]:
        """The user's rules and facts that a brief carries."""
        *earlier, _ = await lineage(self._reader, session_id)

        def gather(history: StoredHistory) -> list[Object]:
            logs = (*earlier, history)
            notes = [self._summaries.notes(log, log.session.last_turn_seq + 1, is_urgent=True) for log in logs]
            return standing.to_carry(notes, Limit(budget, "tokens"), with_facts=_is_chat(history.session))

        return await self._reader.read(session_id, gather)


def _is_chat(session: Session) -> bool:
    """To a coding agent, "my build is slow" tells nothing of its user."""
    return session.source is None
