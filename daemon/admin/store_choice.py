"""Telling a user whose setting `store` and whose sessions have come apart."""

import logging
from pathlib import Path

from ...storage.log.admin import LogAdmin
from ...storage.log.backends import stranded_sessions
from ..runtime.config import LiveConfig

logger = logging.getLogger(__name__)


class StoreChoice:
    """A health check for sessions that lie in a backend which is not in use, or will not be at the next start."""

    def __init__(self, home: Path, admin: LogAdmin, config: LiveConfig) -> None:
        self._admin = admin
        self._config = config
        self._stranded = [str(finding) for finding in stranded_sessions(home, admin.kind)]
        for problem in self._stranded:
            logger.warning("%s", problem)

    def problems(self) -> list[str]:
        wanted = self._config.defaults.store
        if wanted == self._admin.kind:
            return self._stranded
        changed = f'store is now "{wanted}", but the sessions are in {self._admin.location}'
        return [*self._stranded, f"{changed}; `sessions migrate --to {wanted}` copies them"]
