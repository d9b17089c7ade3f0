"""Keeping in touch with the shared database: this host's row, its leases, and the clock that all hosts go by."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from ...protocol import times
from ...protocol.rules import Policy, Traits
from ...protocol.settings import DECLARED
from ...storage.log.store import StoreUnreachable
from ..agents.follow_list import FollowList
from ..runtime.config import LiveConfig
from ..runtime.health import as_problems
from ..runtime.worker import wait_for_any

if TYPE_CHECKING:
    from ...storage.log.postgres.cluster import Cluster, Host

logger = logging.getLogger(__name__)

# A fifth of a lease's life.
_HEARTBEAT_SECONDS = 3
_RETRY_SECONDS = 0.5
# A reading of the database's clock is only so exact. A smaller correction would just make time jitter.
_CLOCK_TOLERANCE = 20_000
# Of the daemon's own settings, those that act on every host's sessions.
_SHARED_DAEMON_SETTINGS = ("empty_trash_after", "disk_budget")


class Membership:
    """The worker that tells the others that this daemon is alive, and reports when the database is out of reach."""

    def __init__(
        self, cluster: "Cluster", config: LiveConfig, follow_list: FollowList, shutdown: asyncio.Event
    ) -> None:
        self._cluster = cluster
        self._config = config
        self._follow_list = follow_list
        self._others: list[Host] = []
        self._failure: str | None = None
        self._recovery_listeners: list[Callable[[], Awaitable[None]]] = []
        self._is_due = asyncio.Event()
        cluster.leases.is_stopping = shutdown.is_set
        config.on_change(self._is_due.set)

    def on_recovery(self, listener: Callable[[], Awaitable[None]]) -> None:
        """Have it called when the database is back after an outage. It only takes note, and never fails."""
        self._recovery_listeners.append(listener)

    async def begin(self) -> None:
        """Call it before anything is stamped with a time."""
        times.follow_clock(await self._cluster.now())
        await self._check_in()

    async def run(self, stop: asyncio.Event) -> None:
        try:
            while not stop.is_set():
                await wait_for_any(stop, self._is_due, timeout=_RETRY_SECONDS if self._failure else _HEARTBEAT_SECONDS)
                self._is_due.clear()
                if not stop.is_set():
                    await self._beat()
            if not self._failure:
                with suppress(StoreUnreachable):
                    await self._cluster.check_out()
        finally:
            times.follow_clock(None)

    def problems(self) -> list[str]:
        disagreement = None
        if names := self.hosts_with_other_settings():
            disagreement = f"{', '.join(names)} shares this store with other settings; give every host the same ones"
        return as_problems(self._failure, disagreement)

    def other_hosts(self) -> list[str]:
        """The names of those that were running at the last heartbeat."""
        return [host.name for host in self._others]

    def hosts_with_other_settings(self) -> list[str]:
        """The running hosts that would age, compact or delete sessions otherwise, or run other actions."""
        digest = _digest_of(self._config.policy)
        return sorted({host.name for host in self._others if host.settings not in (None, digest)})

    async def _beat(self) -> None:
        try:
            await self._cluster.leases.renew()
            await self._check_in()
            await self._correct_clock()
        except StoreUnreachable as error:
            if self._failure is None:
                # As text, so that `OutageFilter` passes it for every outage.
                logger.error("%s; requests are refused until it is back", str(error))
            self._failure = self._failure or str(error)
            return
        if self._failure:
            logger.info("the database is back")
            self._failure = None
            for listener in self._recovery_listeners:
                await listener()

    async def _check_in(self) -> None:
        self._others = await self._cluster.check_in(_digest_of(self._config.policy))
        self._follow_list.places_elsewhere = await self._cluster.exchange_followed(self._follow_list.places)

    async def _correct_clock(self) -> None:
        asked_at = time.monotonic()
        instant = await self._cluster.now()
        round_trip = (time.monotonic() - asked_at) * times.SECOND
        if abs(instant - times.now()) > _CLOCK_TOLERANCE + round_trip:
            times.follow_clock(instant)


def _digest_of(policy: Policy) -> str:
    names = [name for name, declared in DECLARED.items() if declared.scope != "daemon"]
    values = {name: getattr(policy.settings, name) for name in (*names, *_SHARED_DAEMON_SETTINGS)}
    # A later release may have more settings, which are no disagreement until they are set.
    changed = {name: value for name, value in values.items() if value != getattr(Policy().settings, name)}
    rules = [(_given(rule.conditions), sorted(rule.values.items())) for rule in policy.rules]
    return hashlib.sha256(repr((sorted(changed.items()), rules)).encode()).hexdigest()


def _given(conditions: Traits) -> list[tuple[str, str]]:
    return [(name, pattern) for name, pattern in conditions._asdict().items() if pattern]
