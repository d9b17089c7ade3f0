"""Settings generations: each set of settings under which a message was stored, kept for good under its hash."""

import hashlib
import logging

from ...protocol.errors import Unavailable
from ...protocol.jsontext import Object, dumps
from ...protocol.settings import DECLARED, Settings
from ...state.log.events import Generation
from ..log.system_logs import SystemLogs
from ..log.system_table import SystemTable

logger = logging.getLogger(__name__)
_MOST_CACHED = 1000
# An action has no bearing on a message, and its arguments can hold tokens.
_KEPT_SETTINGS = sorted(name for name, declared in DECLARED.items() if declared.scope != "action")


class Generations:
    """The table of settings generations, which `session.provenance` shows."""

    def __init__(self, system_logs: SystemLogs) -> None:
        self._table = SystemTable(system_logs.open("settings"), (Generation,), lambda event: event.hash)
        self._hashes: dict[Settings, str] = {}
        # Most appends have the very settings of the last, and to look those up would go through each of their values.
        self._latest: tuple[Settings | None, str] = (None, "")

    async def hash_of(self, settings: Settings) -> str:
        """The name of a generation, which is on disk before any message can name it. A key is in it only as `(set)`."""
        if settings is not self._latest[0]:
            self._latest = (settings, self._hashes.get(settings) or await self._add(settings))
        return self._latest[1]

    async def _add(self, settings: Settings) -> str:
        serialized = {name: DECLARED[name].serialize(getattr(settings, name)) for name in _KEPT_SETTINGS}
        settings_hash = hashlib.sha256(dumps(serialized)).hexdigest()[:16]
        try:
            await self._table.set(Generation(settings_hash, serialized))
        except Unavailable as error:
            # A log that cannot be repaired must not keep conversations from being stored.
            logger.error("cannot keep the settings generation %s: %s", settings_hash, error)
        if len(self._hashes) >= _MOST_CACHED:
            self._hashes.clear()
        self._hashes[settings] = settings_hash
        return settings_hash

    async def settings_of(self, settings_hash: str) -> Object | None:
        """A generation's settings, or None for one of another store's, which came with an import."""
        row = await self._table.get(settings_hash)
        return row.event.settings if row else None
