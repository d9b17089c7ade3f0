"""The methods that follow coding agents, and resume their conversations."""

import os
from collections.abc import Mapping
from pathlib import Path

from ...protocol.agents import AGENTS
from ...protocol.errors import Invalid, NotFound
from ...protocol.methods.agents import Follow, ListFollowed, Resume, Unfollow
from ...protocol.results.agents import Followed, Place, Resumable, Unfollowed, WrittenFile
from ...state.context.tags import OUR_TAGS
from ...state.log.messages import Message, seq_of
from ...state.tokens.counter import ESTIMATE
from ...storage.agents.discovery import Root
from ...storage.agents.registry import SPECS
from ...storage.sessions.catalog import Catalog
from ..rpc.handler import Caller, handles
from ..rpc.output import notifications
from ..rpc.parameters import absolute_path
from ..sessions.methods.updates import restore_session
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter
from .follow_list import FollowList
from .follower import Follower
from .intake import Headway
from .resumer import Ready, ResumeOptions, Resumer


class FollowMethods:
    """The handlers of the `follow.*` methods."""

    def __init__(
        self, follow_list: FollowList, follower: Follower, catalog: Catalog, home: Path, environ: Mapping[str, str]
    ) -> None:
        self._follow_list = follow_list
        self._follower = follower
        self._catalog = catalog
        self._home = home
        self._environ = environ

    @handles(Follow)
    async def follow(self, params: Follow, caller: Caller) -> Followed:
        roots = _roots_to_follow(params, params.environment or self._environ)
        if not roots:
            raise Invalid("agents: name an agent, or give a path")
        for root in roots:
            self._check_apart_from_store(root)

        def report(headway: Headway) -> None:
            if params.progress:
                caller.notify(notifications("progress", [headway._asdict()]))

        await self._follower.add(roots, report)
        return {"followed": await self._places(roots), "problems": self._follower.problems_under(roots)}

    @handles(Unfollow)
    async def unfollow(self, params: Unfollow, caller: Caller) -> Unfollowed:
        roots: list[Root] = []
        for agent in params.agents:
            roots += self._followed_of(agent)
        for path in params.paths:
            roots += self._followed_under(path)
        roots = list(dict.fromkeys(roots))
        await self._follower.remove(roots)
        return {"unfollowed": await self._places(roots)}

    @handles(ListFollowed)
    async def list_followed(self, params: ListFollowed, caller: Caller) -> Followed:
        return {"followed": await self._places(self._follow_list.roots), "problems": self._follower.problems()}

    def _check_apart_from_store(self, root: Root) -> None:
        store = self._home.resolve()
        if root.path.resolve().is_relative_to(store):
            raise Invalid(f"paths: {root.path} is in the store itself")
        if store.is_relative_to(root.path.resolve()) and not root.agent:
            raise Invalid(f"paths: {root.path} has the store in it; follow a folder that has only transcripts")

    def _followed_of(self, agent: str) -> list[Root]:
        if roots := [root for root in self._follow_list.roots if root.agent == agent]:
            return roots
        raise NotFound(f"{agent} is not followed")

    def _followed_under(self, given: str) -> list[Root]:
        path = absolute_path("paths", given)
        if roots := [root for root in self._follow_list.roots if root.path.is_relative_to(path)]:
            return roots
        for root in self._follow_list.roots:
            if path.is_relative_to(root.path):
                raise NotFound(f"{given} is not followed by itself, but as part of {root.path}")
        raise NotFound(f"{given} is not followed")

    async def _places(self, roots: list[Root]) -> list[Place]:
        return [
            {
                "agent": root.agent,
                "path": str(root.path),
                "exists": os.path.exists(root.path),
                "sessions": await self._catalog.sources.count_under(str(root.path)),
            }
            for root in roots
        ]


def _roots_to_follow(params: Follow, environ: Mapping[str, str]) -> list[Root]:
    roots = [Root(folder, name) for name in params.agents for folder in AGENTS[name].folders(environ)]
    for given in params.paths:
        path = absolute_path("paths", given)
        roots += _agent_roots_at(path, environ) or [Root(path)]
    return list(dict.fromkeys(roots))


def _agent_roots_at(path: Path, environ: Mapping[str, str]) -> list[Root]:
    """The usual folders that a path stands for, if it is an agent's home or one of them."""
    roots: list[Root] = []
    for agent in AGENTS.values():
        folders = agent.folders(environ)
        if path == agent.home(environ) or path in folders:
            roots += [Root(folder, agent.name) for folder in folders if folder.is_relative_to(path)]
    return roots


class ResumeMethod:
    """The handler of `session.resume`."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        resumer: Resumer,
        follow_list: FollowList,
        environ: Mapping[str, str],
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._resumer = resumer
        self._follow_list = follow_list
        self._environ = environ

    @handles(Resume)
    async def resume(self, params: Resume, caller: Caller) -> Resumable:
        session = await self._reader.get(params.session)
        options = _resume_options(params, params.environment or self._environ)
        if params.agent:
            return await self._result(await self._resumer.move(session, AGENTS[params.agent], options))
        if session.source and not session.has_own_turns:
            return await self._result(await self._resumer.reopen(session, session.source, options))
        session = await restore_session(self._catalog, self._writer, session)
        return {
            "session": self._reader.entry(session),
            "agent": None,
            "commands": None,
            "cwd": None,
            "path": None,
            "written": None,
            "followed": False,
        }

    async def _result(self, ready: Ready) -> Resumable:
        session = await self._reader.get(ready.session_id)
        return {
            "session": self._reader.entry(session),
            "agent": ready.agent.name,
            "commands": SPECS[ready.agent.name].resume_commands(ready.name, ready.path),
            "cwd": ready.cwd,
            "path": str(ready.path) if ready.path else None,
            "written": None if ready.written is None else _written_file(ready.written, ready.stale_path),
            "followed": self._follow_list.follows(session),
        }


def _resume_options(params: Resume, environ: Mapping[str, str]) -> ResumeOptions:
    cwd = os.path.realpath(absolute_path("cwd", params.cwd)) if params.cwd else None
    if cwd and not os.path.isdir(cwd):
        raise NotFound(f"cwd: there is no folder at {params.cwd}")
    fallback_cwd = absolute_path("fallback_cwd", params.fallback_cwd or environ.get("HOME") or "/")
    return ResumeOptions(environ, params.budget, cwd, os.path.realpath(fallback_cwd))


def _written_file(messages: list[Message], stale_path: Path | None) -> WrittenFile:
    summarized = any(not seq_of(message) and str(message["content"]).startswith(OUR_TAGS[0]) for message in messages)
    written: WrittenFile = {"messages": len(messages), "tokens": ESTIMATE.messages(messages), "summarized": summarized}
    if stale_path:
        written["in_place_of"] = str(stale_path)
    return written
