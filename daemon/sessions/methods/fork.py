"""Methods that carry a conversation on elsewhere: in a copy, or in an agent."""

import os
from contextlib import AsyncExitStack

from ....protocol import times
from ....protocol.agents import AGENTS
from ....protocol.errors import Conflict, NotFound
from ....protocol.jsontext import Object
from ....protocol.methods import agents as agents_methods
from ....protocol.methods import sessions as sessions_methods
from ....state.sessions import fork as forking
from ....state.sessions.change import Change
from ....state.sessions.session import Session
from ...agents.resumer import Wish
from ...rpc.handler import Call, absolute, handles
from ..lineage import lineage
from ..loader import new_id
from .updates import restore


@handles(sessions_methods.Fork)
async def fork(call: Call, params: sessions_methods.Fork) -> Object:
    *earlier, history = await lineage(call.sessions, await call.sessions.id_of(params.session))
    parent = history.session
    through = parent.last_seq if params.at is None else params.at
    if not 0 < through <= parent.last_seq:
        raise NotFound(f"at: {parent.id} has seq 1 to {parent.last_seq}")
    if not earlier and not await call.sessions.off_loop(
        lambda one: next(forking.leading_to(parent, one.lines(0, through), through), None), history
    ):
        raise NotFound(f"at: {parent.id} has no message up to seq {through}")
    # With no `at`, the last line may lie among messages that were taken back, and those are not meant.
    own = history.forward() if params.at is None else forking.leading_to(parent, history.lines(0, through), through)
    parts = [*((one.session, one.forward()) for one in earlier), (parent, own)]
    change = Change(Session(new_id()), times.now())
    async with AsyncExitStack() as held:
        if params.key is not None:
            await held.enter_async_context(call.sessions.key_lock(params.key))
            if holder := await call.sessions.find(params.key):
                raise Conflict(f'key: {holder} has "{params.key[:100]}"; choose another')
        await call.sessions.create(change, forking.fork(change, parent, through, params.key, parts))
    return change.session.entry()


@handles(agents_methods.Resume)
async def resume(call: Call, params: agents_methods.Resume) -> Object:
    session, environ = await call.sessions.get(params.session), params.environment or call.services.environ
    cwd = params.cwd and os.path.realpath(absolute("cwd", params.cwd))
    if cwd and not os.path.isdir(cwd):
        raise NotFound(f"cwd: there is no folder at {params.cwd}")
    fallback = absolute("fallback_cwd", params.fallback_cwd or environ.get("HOME") or "/")
    wish = Wish(environ, params.budget, cwd, os.path.realpath(fallback))
    if params.agent:
        answer = await call.services.resumer.move(session, AGENTS[params.agent], wish)
    elif session.source and not session.has_own_turns:
        answer = await call.services.resumer.reopen(session, session.source, wish)
    else:
        entry = await restore(call, sessions_methods.Restore(session.id))
        return {"session": entry, "followed": False} | dict.fromkeys(("agent", "commands", "cwd", "path", "written"))
    return answer | {
        "followed": call.services.follower.followed.follows(await call.sessions.get(answer["session"]["id"]))
    }
