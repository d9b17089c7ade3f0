"""Methods about what is followed."""

import os
from collections.abc import Mapping
from pathlib import Path

from ...protocol.agents import AGENTS
from ...protocol.errors import Invalid, NotFound
from ...protocol.jsontext import Object
from ...protocol.methods import agents as agents_methods
from ...storage.agents.discovery import Root
from ..rpc.handler import Call, absolute, handles


def _roots(params: agents_methods.Follow, environ: Mapping[str, str]) -> list[Root]:
    roots = [Root(folder, name) for name in params.agents for folder in AGENTS[name].folders(environ)]
    for path in (absolute("paths", given) for given in params.paths):
        homes = [agent for agent in AGENTS.values() if agent.home(environ) == path or path in agent.folders(environ)]
        found = [Root(one, agent.name) for agent in homes for one in agent.folders(environ) if one.is_relative_to(path)]
        roots += found or [Root(path)]
    return list(dict.fromkeys(roots))


async def _listed(call: Call, roots: list[Root]) -> list[Object]:
    catalog = await call.sessions.ready()
    return [
        {
            "agent": root.agent,
            "path": str(root.path),
            "exists": os.path.exists(root.path),
            "sessions": catalog.sessions_under(str(root.path)),
        }
        for root in roots
    ]


@handles(agents_methods.Follow)
async def follow(call: Call, params: agents_methods.Follow) -> Object:
    if not (roots := _roots(params, params.environment or call.services.environ)):
        raise Invalid("agents: name an agent, or give a path")
    store = call.services.locations.home.resolve()
    for root in roots:
        if root.path.resolve().is_relative_to(store):
            raise Invalid(f"paths: {root.path} is in the store itself")
        if store.is_relative_to(root.path.resolve()) and not root.agent:
            raise Invalid(f"paths: {root.path} has the store in it; follow a folder that has only transcripts")
    follower = call.services.follower
    await follower.add(roots, call.progress(params.progress))
    return {"followed": await _listed(call, roots), "problems": follower.problems(roots)}


@handles(agents_methods.Unfollow)
async def unfollow(call: Call, params: agents_methods.Unfollow) -> Object:
    follower = call.services.follower
    roots: list[Root] = []
    for name in (*params.agents, *params.paths):
        folder = None if name in params.agents else absolute("paths", name)
        found = [
            root
            for root in follower.followed.roots
            if (root.path.is_relative_to(folder) if folder else root.agent == name)
        ]
        if not found:
            above = next((root for root in follower.followed.roots if Path(name).is_relative_to(root.path)), None)
            raise NotFound(f"{name} is not followed" + (f" by itself, but as part of {above.path}" if above else ""))
        roots += found
    await follower.remove(roots := list(dict.fromkeys(roots)))
    return {"unfollowed": await _listed(call, roots)}


@handles(agents_methods.ListFollowed)
async def list_followed(call: Call, _params: agents_methods.ListFollowed) -> Object:
    follower = call.services.follower
    return {"followed": await _listed(call, follower.followed.roots), "problems": follower.problems()}
