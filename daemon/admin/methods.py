"""The methods about the daemon, and about the store as a whole."""

import asyncio
import os
from collections.abc import Mapping
from datetime import timedelta, timezone, tzinfo
from itertools import pairwise
from pathlib import Path

from ...protocol import VERSION, days, times
from ...protocol.config import describe, describe_rules
from ...protocol.locations import Locations
from ...protocol.methods.admin import DaemonConfig, DaemonStatus, DaemonVersion, Ping, Reindex, Stats, Stop
from ...protocol.results import admin as results
from ...state.sessions import succession
from ...state.sessions.session import Session
from ...state.sessions.settings import layers_of
from ...storage.admin.disk_use import DiskUse
from ...storage.log.admin import LogAdmin
from ...storage.sessions.activity import Period
from ...storage.sessions.catalog import Catalog
from ..agents.follow_list import FollowList
from ..cluster.membership import Membership
from ..rpc.handler import Caller, handles
from ..rpc.parameters import time_zone
from ..runtime.config import LiveConfig
from ..runtime.disk_probe import DiskProbe
from ..runtime.health import Health
from ..runtime.run_record import RunRecord
from ..sessions.reader import SessionReader
from ..sessions.scanner import Scanner
from ..sessions.timers import Timers

_MINUTES_IN_A_DAY = 24 * 60


class DaemonMethods:
    """The handlers of `daemon.status`, `daemon.version`, `daemon.ping` and `daemon.stop`. None waits for a rebuild."""

    def __init__(
        self,
        locations: Locations,
        environ: Mapping[str, str],
        admin: LogAdmin,
        membership: Membership | None,
        catalog: Catalog,
        scanner: Scanner,
        config: LiveConfig,
        timers: Timers,
        follow_list: FollowList,
        health: Health,
        run_record: RunRecord,
        shutdown: asyncio.Event,
    ) -> None:
        self._locations = locations
        self._is_under_systemd = "NOTIFY_SOCKET" in environ or "LISTEN_FDS" in environ
        self._admin = admin
        self._membership = membership
        self._catalog = catalog
        self._scanner = scanner
        self._disk = DiskProbe(locations.home)
        health.add(self._disk.problems)
        self._config = config
        self._timers = timers
        self._follow_list = follow_list
        self._health = health
        self._run_record = run_record
        self._shutdown = shutdown
        self._started_at = times.now()

    @handles(DaemonStatus)
    async def status(self, params: DaemonStatus, caller: Caller) -> results.DaemonStatus:
        await self._scanner.wait_if_brief()
        if self._catalog.is_current:
            await self._timers.settle()
        catalog = self._catalog.so_far
        rebuild = self._scanner.rebuild()
        nearest = await catalog.schedule.deadlines(1)
        return {
            "version": VERSION,
            "pid": os.getpid(),
            "started_at": times.format_time(self._started_at),
            "home": str(self._locations.home),
            "store": self._admin.kind,
            "database": self._shared_database(),
            "socket": str(self._locations.socket),
            "systemd": self._is_under_systemd,
            "sessions": await catalog.count_by_status(),
            "next_deadline": times.format_time(nearest[0].at) if nearest else None,
            "following": list(dict.fromkeys(root.agent or str(root.path) for root in self._follow_list.roots)),
            "unknown_records": await catalog.sources.unknown_records(),
            "problems": await self._health.problems(),
            "unusable_logs": self._scanner.unusable_ids(),
            "rebuild": rebuild,
            "unclean_stop": self._run_record.unclean_stop,
        }

    def _shared_database(self) -> results.SharedDatabase | None:
        if self._membership is None:
            return None
        return {"location": self._admin.location, "other_hosts": self._membership.other_hosts()}

    @handles(DaemonVersion)
    async def version(self, params: DaemonVersion, caller: Caller) -> results.DaemonVersion:
        return {"version": VERSION}

    @handles(Ping)
    async def ping(self, params: Ping, caller: Caller) -> results.Pong:
        disk_wait = await self._disk.measure() if params.disk else self._disk.stuck_seconds()
        return {"pid": os.getpid(), "rebuild": self._scanner.rebuild(), "disk_wait": disk_wait}

    @handles(Stop)
    async def stop(self, params: Stop, caller: Caller) -> results.Stopping:
        self._shutdown.set()
        return {"pid": os.getpid(), "systemd": self._is_under_systemd}


class ConfigMethod:
    """The handler of `daemon.config`."""

    def __init__(self, config: LiveConfig, catalog: Catalog, reader: SessionReader) -> None:
        self._config = config
        self._catalog = catalog
        self._reader = reader

    @handles(DaemonConfig)
    async def config(self, params: DaemonConfig, caller: Caller) -> results.DaemonConfig:
        if params.session is None:
            policy = self._config.policy
            layers, rules = policy.base, policy.rules
        else:
            session = await self._session_or_next(params.session)
            policy = self._config.policy
            layers = layers_of(session, policy)
            rules = [policy.rules[position] for position in policy.matching(session.traits)]
        return {
            "path": str(self._config.path),
            "error": self._config.error,
            "settings": describe(layers),
            "rules": describe_rules(rules),
        }

    async def _session_or_next(self, name: str) -> Session:
        """The session with this name, or else as much as is known of the next one under that key."""
        if await self._reader.find(name):
            return await self._reader.get(name)
        previous = succession.predecessor(await self._catalog.last_cleared(name))
        return Session("", key=name, settings=previous.settings if previous else {})


class StoreMethods:
    """The handlers of `store.stats` and `store.reindex`."""

    def __init__(self, catalog: Catalog, timers: Timers, home: Path, admin: LogAdmin) -> None:
        self._catalog = catalog
        self._timers = timers
        self._disk_use = DiskUse(home, admin)

    @handles(Stats)
    async def stats(self, params: Stats, caller: Caller) -> results.Statistics:
        zone = time_zone("time_zone", params.time_zone) or _zone_at(params.utc_offset)
        disk = await asyncio.to_thread(self._disk_use.measure)
        await self._timers.settle()
        return {
            "sessions": await self._catalog.count_by_status(),
            "agents": await self._catalog.count_by_agent(),
            "days": await self._days(params.days, zone),
            "disk": results.Disk(**disk),
        }

    async def _days(self, count: int, zone: tzinfo) -> list[results.Day]:
        """The caller's last days, oldest first."""
        tomorrow = days.today(zone) + timedelta(days=1)
        starts = [days.start_of(tomorrow - timedelta(days=days_ago), zone) for days_ago in reversed(range(count + 1))]
        found: list[results.Day] = []
        for start, end in pairwise(starts):
            sessions = await self._catalog.activity.count_in(Period(start, end))
            found.append({"start": times.format_time(start), "sessions": sessions})
            await asyncio.sleep(0)
        return found

    @handles(Reindex)
    async def reindex(self, params: Reindex, caller: Caller) -> results.Reindexed:
        await self._catalog.refresh()
        counts = await self._catalog.count_by_status()
        return {"sessions": sum(counts.values())}


def _zone_at(offset_minutes: int) -> tzinfo:
    """A zone cannot be a whole day off, and with such an offset the days begin as in UTC."""
    return timezone(timedelta(minutes=0 if abs(offset_minutes) == _MINUTES_IN_A_DAY else offset_minutes))
