"""Settings generations: each set of settings that has admitted a message, kept for good under its hash."""

import hashlib
import logging

from ...protocol.errors import Unavailable
from ...protocol.jsontext import Object, dumps
from ...protocol.settings import DECLARED, Settings
from ...state.log.events import Generation
from ...storage.log.system_log import SystemLog
from ..log.system_table import SystemTable

log = logging.getLogger(__name__)
_REMEMBERED = 1000


class Generations:
    def __init__(self, system_log: SystemLog) -> None:
        self.register = SystemTable(system_log, Generation, lambda event: event.hash)
        self._hashes: dict[Settings, str] = {}

    async def hash_of(self, settings: Settings) -> str:
        """The generation is on disk before any message can name it. A key is in it only as `(set)`."""
        if known := self._hashes.get(settings):
            return known
        spelled = {name: DECLARED[name].serialize(getattr(settings, name)) for name in sorted(DECLARED)}
        name = hashlib.sha256(dumps(spelled)).hexdigest()[:16]
        try:
            await self.register.set(Generation(name, spelled))
        except Unavailable as error:
            # A log that cannot be repaired must not keep conversations from being stored.
            log.error("cannot keep the settings generation %s: %s", name, error)
        if len(self._hashes) >= _REMEMBERED:
            self._hashes.clear()
        self._hashes[settings] = name
        return name

    async def settings_of(self, name: str) -> Object | None:
        """None for one of another store's, which came with an import."""
        found = (await self.register.latest()).get(name)
        return found[0].settings if found else None
