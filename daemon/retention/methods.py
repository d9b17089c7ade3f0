"""Methods that delete sessions, bring them back and copy the store."""

from contextlib import suppress

from ...protocol.errors import Invalid, NotFound
from ...protocol.jsontext import Object
from ...protocol.methods import admin as admin_methods
from ...protocol.methods import retention as retention_methods
from ..rpc.handler import Call, absolute, handles


@handles(retention_methods.Delete)
async def delete(call: Call, params: retention_methods.Delete) -> Object:
    trash = call.services.trash
    async with trash.stillness:
        await trash.delete(session_id := await call.sessions.id_of(params.session))
        return (await trash.register.latest())[session_id][0].entry


@handles(retention_methods.Undelete)
async def undelete(call: Call, params: retention_methods.Undelete) -> Object:
    trash = call.services.trash
    session = await trash.undelete(await trash.id_of(params.session))
    if call.services.follower.followed.follows(session):
        await call.services.sync.refresh(session)
    return (await call.sessions.get(session.id)).entry()


@handles(retention_methods.ListTrash)
async def list_trash(call: Call, params: retention_methods.ListTrash) -> Object:
    if not ((start := params.cursor or "0").isdecimal() and len(start) < 19):
        raise Invalid("cursor: it is not one that this method gave")
    entries, end = await call.services.trash.entries(), int(start) + params.limit
    return {"sessions": entries[int(start) : end], "cursor": str(end) if end < len(entries) else None}


@handles(retention_methods.Purge)
async def purge(call: Call, params: retention_methods.Purge) -> Object:
    async def id_of(name: str) -> str:
        with suppress(NotFound):
            return await call.sessions.id_of(name)
        with suppress(NotFound):
            return await call.services.trash.id_of(name)
        if await call.services.trash.has_known(name):
            return name
        raise call.sessions.missing(name)

    return await call.services.purger.purge(list(dict.fromkeys([await id_of(name) for name in params.sessions])))


@handles(retention_methods.Cleanup)
async def cleanup(call: Call, params: retention_methods.Cleanup) -> Object:
    given = {name: getattr(params, name) for name in ("delete_after", "empty_trash_after", "disk_budget")}
    settings = call.sessions.defaults().overridden({name: value for name, value in given.items() if value is not None})
    await call.services.memory.settle(None)
    return await call.services.retention.clean(settings, params.dry_run)


@handles(admin_methods.Backup)
async def backup(call: Call, params: admin_methods.Backup) -> Object:
    return await call.services.backups.take(absolute("path", params.path), call.progress(params.progress))
