"""Methods about the daemon and the store as a whole."""

import asyncio
import os
from typing import get_args

from ...protocol import VERSION, times
from ...protocol.jsontext import Object
from ...protocol.methods import admin as admin_methods
from ...protocol.methods import imports as imports_methods
from ...protocol.results.sessions import Status
from ..rpc.handler import Call, absolute, handles

_DAY = 86_400 * times.SECOND


@handles(imports_methods.Import)
async def import_path(call: Call, params: imports_methods.Import) -> Object:
    return await call.services.importer.run(
        absolute("path", params.path), params.date_order, call.progress(params.progress)
    )


@handles(admin_methods.DaemonStatus)
async def status(call: Call, _params: admin_methods.DaemonStatus) -> Object:
    services = call.services
    await call.sessions.ready()
    await services.timers.settle(1)
    catalog = await call.sessions.ready()
    counts, nearest = catalog.counts(), catalog.deadlines(call.sessions.defaults(), 1)
    problems = (services.config.error, services.index.problem, services.summaries.problem, services.tokenizers.problem)
    problems += (*call.sessions.problems.values(), *services.follower.problems(), services.memory.problem)
    problems += (
        services.elsewhere,
        services.purger.problem,
        services.retention.problem,
        await services.trash.problem(),
    )
    if (wanted := call.sessions.defaults().store) != services.backend.kind:
        problems += (
            f'store is now "{wanted}", but the sessions are in {services.backend.place};'
            f" `sessions migrate --to {wanted}` copies them",
        )
    problems += tuple(log.problem for log in services.system_logs)
    return {
        "version": VERSION,
        "pid": os.getpid(),
        "started_at": times.format_time(services.started_at),
        "home": str(services.locations.home),
        "store": services.backend.kind,
        "socket": str(services.locations.socket),
        "systemd": services.under_systemd,
        "sessions": {state: counts.get(state, 0) for state in get_args(Status)},
        "next_deadline": times.format_time(nearest[0][0]) if nearest else None,
        "following": list(dict.fromkeys(root.agent or str(root.path) for root in services.follower.followed.roots)),
        "unknown_records": [
            {"agent": agent, "type": kind, "count": count} for agent, kind, count in catalog.unknown_records()
        ],
        "problems": [problem for problem in problems if problem],
    }


@handles(admin_methods.Stats)
async def stats(call: Call, params: admin_methods.Stats) -> Object:
    disk = await asyncio.to_thread(call.services.disk_use.measure)
    await call.services.timers.settle(1)
    catalog, now = await call.sessions.ready(), times.now()
    today, counts = now - (now + params.utc_offset * 60 * times.SECOND) % _DAY, catalog.counts()
    return {
        "sessions": {state: counts.get(state, 0) for state in get_args(Status)},
        "agents": catalog.agents(),
        "days": [
            {"start": times.format_time(start), "sessions": catalog.last_active(start, start + _DAY)}
            for start in range(today - (params.days - 1) * _DAY, today + 1, _DAY)
        ],
        "disk": disk,
    }


@handles(admin_methods.DaemonConfig)
async def config(call: Call, params: admin_methods.DaemonConfig) -> Object:
    live = call.services.config
    own = None if params.session is None else (await call.sessions.get(params.session)).settings
    return {"path": str(live.path), "error": live.error, "settings": live.current.describe(own)}


@handles(admin_methods.Reindex)
async def reindex(call: Call, _params: admin_methods.Reindex) -> Object:
    await call.sessions.rescan()
    return {"sessions": sum(call.sessions.catalog.counts().values())}


@handles(admin_methods.Stop)
async def stop(call: Call, _params: admin_methods.Stop) -> Object:
    call.services.stopping.set()
    return {"pid": os.getpid(), "systemd": call.services.under_systemd}
