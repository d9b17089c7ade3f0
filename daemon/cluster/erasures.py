"""Erasing from this host's disk what another host has purged or forgotten."""

import asyncio
import logging
from typing import TYPE_CHECKING

from ...protocol.errors import SessiondError
from ...storage.log.store import StoreUnreachable
from ..retention.traces import TraceEraser, Traces
from ..runtime.health import as_problems
from ..runtime.worker import wait_for_any

if TYPE_CHECKING:
    from ...storage.log.postgres.cluster import Cluster

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 2


class Erasures:
    """The worker that carries out the notes which other hosts have left for this one. A note stays until it is done."""

    def __init__(self, cluster: "Cluster", eraser: TraceEraser) -> None:
        self._cluster = cluster
        self._eraser = eraser
        self._problem: str | None = None

    async def run(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            if not await self._carry_out_next():
                await wait_for_any(stop, timeout=_LOOK_SECONDS)

    def problems(self) -> list[str]:
        return as_problems(self._problem)

    async def _carry_out_next(self) -> bool:
        """Say whether one was done."""
        try:
            note = await self._cluster.next_erasure()
            if note is None:
                return False
            number, data = note
            await self._eraser.erase_for_other_host(Traces.decode(data))
            await self._cluster.end_erasure(number)
        except StoreUnreachable:
            return False
        except (SessiondError, OSError) as error:
            if self._problem is None:
                logger.error("cannot erase what another host has purged: %s", error)
            self._problem = f"what another host has purged may still be on this one's disk: {error}"
            return False
        self._problem = None
        return True
