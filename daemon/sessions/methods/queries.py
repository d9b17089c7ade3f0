"""The methods that find sessions and say what state they are in. None reads more than a log's end."""

import re

from ....protocol import times
from ....protocol.errors import Conflict, NotFound, suggestion
from ....protocol.methods import sessions as methods
from ....protocol.results import sessions as results
from ....protocol.settings import Settings
from ....state.compaction import plan
from ....state.log.spans import covers
from ....state.sessions import token_samples
from ....state.sessions.ids import OUR_ID
from ....state.sessions.session import Session
from ....state.usage.gauge import Gauge, is_agents_context, reported_gauge
from ....storage.sessions.catalog import Catalog
from ....storage.sessions.queries import END_OF_TIME, SessionFilter
from ...retention.trash_log import TrashLog
from ...rpc.handler import Caller, handles
from ...rpc.parameters import format_cursor, parse_session_cursor
from ...runtime.config import LiveConfig
from ...search.footprints import Chosen, WorkFinder
from ..admission import Admission
from ..folders import FolderFilter
from ..reader import SessionReader
from ..selector import period_of, session_filter
from ..timers import Timers

_LARGEST_PAGE = 10_000
_PLAINLY_AN_ID = re.compile(r"(session-)?[0-9a-f]{6}[0-9a-f-]*|ses_[0-9a-f]{6}[0-9A-Za-z]*")
_MOST_CANDIDATES = 5
# How many recent sessions a misspelt name is compared with.
_SUGGESTED_FROM = 200


class QueryMethods:
    """The handlers of `session.get`, `describe`, `timeline`, `list` and `resolve`, and of `folder.list`."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        config: LiveConfig,
        timers: Timers,
        admission: Admission,
        trash_log: TrashLog,
        work: WorkFinder,
    ) -> None:
        self._work = work
        self._catalog = catalog
        self._reader = reader
        self._config = config
        self._timers = timers
        self._admission = admission
        self._trash_log = trash_log

    @handles(methods.Get)
    async def get(self, params: methods.Get, caller: Caller) -> results.Entry:
        session = await self._reader.get(params.session)
        return self._reader.entry(session)

    @handles(methods.Describe)
    async def describe(self, params: methods.Describe, caller: Caller) -> results.Description:
        session = await self._reader.get(params.session)
        settings = self._config.settings_of(session)
        files = [cursor.place for cursor in session.cursors if cursor.place.startswith("/")]
        entry = self._reader.entry(session)
        gauge = await self._reader.read(session.id, reported_gauge) if is_agents_context(session) else None
        return {
            "session": entry,
            "seq": session.last_seq,
            "since": times.format_time(session.since),
            "reason": session.reason,
            "pinned": session.pinned,
            "next": entry["next"],
            "context": _context_use(session, settings, gauge),
            "settings": session.settings,
            "relation": session.relation,
            "cwd": session.cwd,
            "model": session.model,
            "usage": {"input_tokens": session.usage.input, "output_tokens": session.usage.output},
            "source": files[-1] if files else None,
            "followed": self._admission.is_followed(session),
            "appendable": self._admission.outside_owner(session) is None,
            "owed_actions": await self._catalog.actions.counts_of(session.id) if session.owed_action_seq else {},
        }

    @handles(methods.Timeline)
    async def timeline(self, params: methods.Timeline, caller: Caller) -> results.Timeline:
        session = await self._reader.get(params.session)
        latest = self._catalog.timeline.latest
        compactions: list[results.Compaction] = await latest(session.id, "compaction", session.last_seq, params.limit)
        for compaction in compactions:
            compaction["tokens_before"] = session.calibrated(compaction["tokens_before"])
            compaction["tokens_after"] = session.calibrated(compaction["tokens_after"])
        sizes = dict(token_samples.points(session.token_samples))
        sizes[session.last_seq] = session.context_tokens
        agent_compactions = await latest(session.id, "agent_compaction", session.last_seq, params.limit)
        return {
            "transitions": await latest(session.id, "state", session.last_seq, params.limit),
            "keys": await latest(session.id, "key", session.last_seq, params.limit),
            "compactions": compactions,
            "agent_compactions": [one for one in agent_compactions if not covers(session.superseded, one["seq"])],
            "sizes": [[seq, session.calibrated(tokens)] for seq, tokens in sizes.items()],
        }

    @handles(methods.List)
    async def list_sessions(self, params: methods.List, caller: Caller) -> results.Entries:
        limit = min(params.limit or _LARGEST_PAGE, _LARGEST_PAGE)
        chosen = await self._work.by_footprint(params)
        only = await self._filter_of(params, chosen)
        await self._timers.settle()
        sessions = await self._latest(params, limit + 1, only)
        page = sessions[:limit]
        entries: results.Entries = {
            "sessions": [await self._listed(session, params.detail) for session in page],
            "cursor": format_cursor(page[-1].last_message_at, page[-1].id) if len(sessions) > limit else None,
        }
        if chosen.ids is not None:
            entries["partial"] = chosen.is_partial
        return entries

    async def _latest(self, params: methods.List, limit: int, only: SessionFilter) -> list[Session]:
        period = period_of(params)
        if period is None:
            return await self._catalog.latest(limit, only)
        at_any_time = only._replace(since=-END_OF_TIME, below=parse_session_cursor(params.cursor))
        if params.by_last_message:
            return await self._catalog.latest(limit, at_any_time.ending_in(period))
        return await self._catalog.latest_active_in(period, limit, at_any_time)

    async def _filter_of(self, params: methods.List, chosen: Chosen) -> SessionFilter:
        return session_filter(params, params.cursor)._replace(
            parent=await self._reader.id_of(params.parent) if params.parent else None,
            top_level=params.top_level,
            host=params.host,
            projects=await self._work.projects(params.project),
            among=chosen.among(await FolderFilter(self._catalog, params.folders).session_ids()),
        )

    @handles(methods.ListFolders)
    async def list_folders(self, params: methods.ListFolders, caller: Caller) -> results.FolderPage:
        folders = await self._catalog.folders.after(params.cursor or "", params.limit + 1)
        page = folders[: params.limit]
        return {"folders": page, "cursor": page[-1] if len(folders) > params.limit else None}

    async def _listed(self, session: Session, with_detail: bool) -> results.ListedEntry:
        entry: results.ListedEntry = {**self._reader.entry(session)}
        if with_detail:
            entry["cwd"] = session.cwd
            entry["relation"] = session.relation
            entry["subagents"] = await self._catalog.count_subagents(session.id)
        return entry

    @handles(methods.Resolve)
    async def resolve(self, params: methods.Resolve, caller: Caller) -> results.Entry:
        reach = FolderFilter(self._catalog, params.folders)
        session_id = await self._reader.find(params.name)
        if session_id is None or not await reach.allows(session_id):
            session_id = await self._guess_id(params.name, params.to_append, reach)
        session = await self._reader.get(session_id)
        return self._reader.entry(session)

    async def _guess_id(self, name: str, to_append: bool, reach: FolderFilter) -> str:
        """The session that a person means by what is neither an id nor a key."""
        if reach.allows_all and await self._trash_log.has(name):
            raise await self._reader.not_found(name)
        ids = list(dict.fromkeys(session.id for session in await self._candidates(name, to_append, reach)))
        if len(ids) > 1:
            raise Conflict(f'"{name[:100]}" matches several sessions, among them {", ".join(ids)}; give more of an id')
        if ids:
            return ids[0]
        if to_append:
            raise NotFound(f'no session matches "{name[:100]}"')
        if reach.allows_all and await self._trash_log.find(name):
            raise NotFound(f'"{name[:100]}" is in the trash; `sessions undelete` brings it back')
        raise NotFound(f'no session matches "{name[:100]}"{await self._suggestion(name, reach)}')

    async def _candidates(self, name: str, to_append: bool, reach: FolderFilter) -> list[Session]:
        """For an append, what might be meant as a new key is left free."""
        cleared = await self._catalog.last_cleared(name)
        if cleared and await reach.allows(cleared.id):
            return [] if to_append else [cleared]
        among = await reach.session_ids()
        candidates: list[Session] = []
        if not to_append or _PLAINLY_AN_ID.fullmatch(name):
            candidates += await self._catalog.with_prefix(name, _MOST_CANDIDATES, among)
            candidates += await self._catalog.with_prefix(f"session-{name}", _MOST_CANDIDATES, among)
        for session in await self._catalog.with_title(name, _MOST_CANDIDATES, among):
            if not to_append or session.title_source == "given":
                candidates.append(session)
        return candidates

    async def _suggestion(self, name: str, reach: FolderFilter) -> str:
        if OUR_ID.fullmatch(name):
            return ""
        recent = await self._catalog.latest(_SUGGESTED_FROM, SessionFilter(among=await reach.session_ids()))
        names = [known for session in recent for known in (session.key, session.title) if known]
        return suggestion(name[:100], names)


def _context_use(session: Session, settings: Settings, gauge: Gauge | None) -> results.ContextUse:
    use: results.ContextUse = {
        "tokens": session.calibrated(session.context_tokens),
        "scale": session.calibration.scale,
        "window": settings.context_window,
        "reported": [],
        "trigger": settings.trigger_tokens,
        "kept_from": session.compaction.kept_from if session.compaction else None,
        "problem": plan.obstacle(session, settings),
    }
    if gauge:
        use["tokens"] = gauge.tokens
        use["reported"].append("tokens")
    if gauge and gauge.window:
        use["window"] = gauge.window
        use["reported"].append("window")
    return use
