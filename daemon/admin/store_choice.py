"""Telling a user whose setting `store` and whose sessions have come apart."""

import logging
from pathlib import Path

from ...storage.home import Marker, read_marker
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
        marker = read_marker(home) or Marker()
        if config.defaults.postgres_url and "postgres" not in (admin.kind, marker.copied_from):
            self._stranded.append(
                f'postgres_url is set, but store is "{admin.kind}"; `sessions migrate --to postgres` moves there'
            )
        for problem in self._stranded:
            logger.warning("%s", problem)

    def problems(self) -> list[str]:
        wanted = self._config.defaults.store
        if wanted == self._admin.kind:
            return self._stranded
        changed = f'store is now "{wanted}", but the sessions are in {self._admin.location}'
        return [*self._stranded, f"{changed}; `sessions migrate --to {wanted}` copies them"]
