"""What the daemon counts for monitors, and the handler of `daemon.metrics`. `sessions web` gives it to Prometheus."""

import asyncio
from collections import Counter
from contextlib import suppress

from ..protocol.errors import SessiondError
from ..protocol.jsontext import Object
from ..protocol.methods.admin import Metrics
from ..protocol.results import admin as results
from ..state.sessions.session import Session
from ..storage.sessions.catalog import Catalog
from .log.change_feed import ChangeFeed
from .rpc.handler import Caller, handles
from .rpc.request_counts import BUCKET_SECONDS, RequestCounts
from .runtime.health import Health

# The counters matter most when the store is in trouble, so they do not wait longer for its figures.
_STORE_SECONDS = 2


class MetricsMethod:
    """The counters since the daemon's start, with the handler of `daemon.metrics`. It does not wait for a rebuild."""

    def __init__(self, catalog: Catalog, feed: ChangeFeed, health: Health, requests: RequestCounts) -> None:
        self._catalog = catalog
        self._health = health
        self._requests = requests
        self._transitions: Counter[tuple[str, str]] = Counter()
        feed.on_change(self._count_transitions)

    def _count_transitions(self, _session: Session, lines: list[Object]) -> None:
        for line in lines:
            if "role" not in line and line.get("type") == "state":
                self._transitions[line["from"], line["to"]] += 1

    @handles(Metrics)
    async def metrics(self, params: Metrics, caller: Caller) -> results.Metrics:
        metrics: results.Metrics = {
            "sessions": None,
            "actions_owed": None,
            "problems": None,
            "transitions": [
                {"source": source, "to": to, "count": count} for (source, to), count in self._transitions.items()
            ],
            "bucket_seconds": list(BUCKET_SECONDS),
            "requests": self._requests.by_method(),
        }
        with suppress(SessiondError, OSError):
            async with asyncio.timeout(_STORE_SECONDS):
                metrics["problems"] = len(await self._health.problems())
                if self._catalog.is_current:
                    metrics["sessions"] = await self._catalog.count_by_status()
                    metrics["actions_owed"] = await self._catalog.actions.count()
        return metrics
