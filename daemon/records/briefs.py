"""Writing a session's brief, and beginning a new session with one."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ...protocol.methods import records as methods
from ...state.compaction import parts
from ...state.log.messages import Message
from ...state.records import brief
from ...state.records.inherited import inherit_records
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...state.sessions.settings import configure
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
            logs = parts.of_logs([*earlier, history], self._summaries.built_in)
            return brief.write(history, min(budget, _LARGEST_BUDGET), logs)

        return await self._reader.read(session_id, write_from)

    async def inherit(
        self, change: Change, brief_of: str | None, cleared: Session | None, settings: Mapping[str, Any]
    ) -> list[Message]:
        """Give a new session another's open records, and return the brief that it is to begin with, if any.

        That is the session `brief_of`, or else, with `carry_brief`, the one that was cleared from the same key.
        """
        if brief_of:
            source_id = await self.id_of(brief_of)
        elif cleared and self._carries_brief(cleared.last_key, {**cleared.settings, **settings}):
            # So the setting that asked for it goes on to the next session too.
            configure(change, cleared.settings)
            source_id = cleared.id
        else:
            return []
        source = await self._reader.get(source_id)
        await self._reader.in_thread(partial(inherit_records, change), self._reader.history(source))
        default_budget = methods.Brief(source_id).budget
        return [brief.as_message(await self.write(source_id, default_budget), source_id)]

    def _carries_brief(self, key: str | None, own_settings: Mapping[str, Any]) -> bool:
        value = own_settings.get("carry_brief")
        overrides = {} if value is None else {"carry_brief": value}
        return self._config.policy.settings_for(key, None, overrides).carry_brief
