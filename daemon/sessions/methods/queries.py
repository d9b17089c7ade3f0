"""Methods that find sessions and say how they stand."""

import re

from ....protocol import times
from ....protocol.errors import Conflict, Invalid, NotFound, suggestion
from ....protocol.jsontext import Object
from ....protocol.methods import sessions as sessions_methods
from ....state.compaction import plan
from ....state.log.validation import parse_instant
from ....state.sessions import lifecycle, token_samples
from ....state.sessions.session import OUR_ID, Session
from ....storage.sessions.catalog import Catalog, Selection
from ...rpc.handler import Call, handles
from ..admission import keeper_of

_LARGEST_PAGE = 10_000
_SETTLE_SECONDS = 1
_PLAINLY_AN_ID = re.compile(r"(session-)?[0-9a-f]{6}[0-9a-f-]*")
_CANDIDATES = 5


@handles(sessions_methods.Get)
async def get(call: Call, params: sessions_methods.Get) -> Object:
    return (await call.sessions.get(params.session)).entry()


@handles(sessions_methods.Describe)
async def describe(call: Call, params: sessions_methods.Describe) -> Object:
    session = await call.sessions.get(params.session)
    settings = call.sessions.settings(session)
    timer = lifecycle.timer(session)
    deadline = timer.deadline(settings) if timer else None
    return {
        "session": session.entry(),
        "seq": session.last_seq,
        "since": times.format_time(session.since),
        "reason": session.reason,
        "pinned": session.pinned,
        "next": {"status": timer.to, "at": times.format_time(deadline)} if timer and deadline else None,
        "context": {
            "tokens": session.calibrated(session.context_tokens),
            "scale": session.calibration.scale,
            "window": settings.context_window,
            "trigger": settings.trigger_tokens,
            "kept_from": session.compaction.kept_from if session.compaction else None,
            "problem": plan.obstacle(session, settings),
        },
        "settings": session.settings,
        "relation": session.relation,
        "cwd": session.cwd,
        "model": session.model,
        "usage": {"input_tokens": session.usage.input, "output_tokens": session.usage.output},
        "source": next((one.place for one in reversed(session.cursors) if one.place.startswith("/")), None),
        "followed": call.services.follower.followed.follows(session),
        "appendable": not keeper_of(call.services, session),
    }


@handles(sessions_methods.Timeline)
async def timeline(call: Call, params: sessions_methods.Timeline) -> Object:
    session = await call.sessions.get(params.session)
    milestones = (await call.sessions.ready()).milestones
    transitions, compactions, agents_own = (
        milestones.latest(session.id, kind, session.last_seq, params.limit)
        for kind in ("state", "compaction", "agent_compaction")
    )
    sizes = dict(token_samples.points(session.growth)) | {session.last_seq: session.context_tokens}
    return {
        "transitions": transitions,
        "compactions": [
            one | {name: session.calibrated(one[name]) for name in ("tokens_before", "tokens_after")}
            for one in compactions
        ],
        "agent_compactions": agents_own,
        "sizes": [[seq, session.calibrated(tokens)] for seq, tokens in sizes.items()],
    }


@handles(sessions_methods.Resolve)
async def resolve(call: Call, params: sessions_methods.Resolve) -> Object:
    name = params.name
    if not await call.sessions.find(name):
        if call.services.trash.store.stamp(name):
            raise call.sessions.missing(name)
        try:
            name = _meant(await call.sessions.ready(), name, params.to_append).id
        except NotFound:
            if not params.to_append and name in (entry["key"] for entry in await call.services.trash.entries()):
                raise NotFound(f'"{name[:100]}" is in the trash; `sessions undelete` brings it back') from None
            raise
    return (await call.sessions.get(name)).entry()


def _meant(catalog: Catalog, name: str, to_append: bool) -> Session:
    cleared = catalog.last_holder(name)
    found: list[Session] = []
    if not cleared:
        if not to_append or _PLAINLY_AN_ID.fullmatch(name):
            found = catalog.with_prefix(name, _CANDIDATES) + catalog.with_prefix(f"session-{name}", _CANDIDATES)
        found += [one for one in catalog.with_title(name, _CANDIDATES) if one.titled == "given" or not to_append]
    elif not to_append:
        found = cleared
    by_id = {session.id: session for session in found}
    if len(by_id) > 1:
        raise Conflict(f'"{name[:100]}" matches several sessions, among them {", ".join(by_id)}; give more of an id')
    if not by_id:
        recent = (word for session in catalog.latest(200, Selection()) for word in (session.key, session.title) if word)
        near = "" if to_append or OUR_ID.fullmatch(name) else suggestion(name[:100], list(recent))
        raise NotFound(f'no session matches "{name[:100]}"{near}')
    return found[0]


def page_cursor(instant: int, session_id: str) -> str:
    return f"{instant}:{session_id}"


def parse_cursor(cursor: str | None) -> tuple[int, str]:
    if cursor is None:
        return 2**62, ""
    instant, _, session_id = cursor.partition(":")
    if not (instant.removeprefix("-").isdecimal() and len(instant) < 19 and session_id):
        raise Invalid("cursor: it is not one that this method gave")
    return int(instant), session_id


@handles(sessions_methods.List)
async def list_sessions(call: Call, params: sessions_methods.List) -> Object:
    limit = min(params.limit or _LARGEST_PAGE, _LARGEST_PAGE)
    below = (2**62 if params.before is None else parse_instant("before", params.before), "")
    below = min(below, parse_cursor(params.cursor))
    since = -(2**62) if params.since is None else parse_instant("since", params.since)
    await call.sessions.ready()
    await call.services.timers.settle(_SETTLE_SECONDS)
    statuses = [params.status] if isinstance(params.status, str) else params.status or []
    parent = params.parent and await call.sessions.id_of(params.parent)
    catalog = await call.sessions.ready()
    selection = Selection(statuses, since, below, params.cwd, parent, top_level=params.top_level, agent=params.agent)
    found = catalog.latest(limit + 1, selection)
    cursor = page_cursor(found[limit - 1].last_message_at, found[limit - 1].id) if len(found) > limit else None

    def listed(session: Session) -> Object:
        if not params.detail:
            return session.entry()
        return session.entry() | {
            "cwd": session.cwd,
            "relation": session.relation,
            "subagents": catalog.subagents(session.id),
        }

    return {"sessions": [listed(session) for session in found[:limit]], "cursor": cursor}
