"""`session.forecast`. The steps are worked out in `state/forecast/`."""

import asyncio
import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ..protocol import times
from ..protocol.errors import Invalid
from ..protocol.methods import forecast as methods
from ..protocol.results import forecast as results
from ..protocol.results.retention import TrashedEntry
from ..protocol.rules import Layers, Policy
from ..state.forecast.steps import STEP_SETTINGS, Deleted, Forecast, Step, erasures
from ..state.forecast.trial import Trial, differences
from ..state.sessions.lifecycle import TIMER_TARGETS
from ..storage.sessions.catalog import Catalog
from ..storage.sessions.queries import SessionFilter, SessionName
from ..storage.sessions.schedule import ScheduleRow
from .retention.tombstones import Tombstones
from .retention.trash_log import TrashLog
from .rpc.handler import Caller, handles
from .rpc.parameters import bad_cursor, cursor_number, format_cursor
from .runtime.config import LiveConfig
from .sessions.selector import session_filter
from .sessions.timers import Timers

_ROWS_AT_ONCE = 2000
# By a step's rank.
_TARGETS: tuple[results.Target, ...] = (*TIMER_TARGETS.values(), "trashed", "erased")


class _Store(NamedTuple):
    """All that a forecast is made from."""

    policy: Policy
    rows: list[ScheduleRow]
    trash: list[TrashedEntry]
    undeleted_at: Callable[[str], int]


class _Position(NamedTuple):
    """Where a page begins: after a step, in the forecast that was made at `now`."""

    now: int
    # The time, session and rank of that step.
    after: tuple[int, str, int] | None


class _Page(NamedTuple):
    """A page of a forecast, and how many steps of each rank the whole has."""

    steps: list[Step]
    has_more: bool
    counts: Counter[int]


class ForecastMethod:
    """The handler of `session.forecast`. It reads one short row for each session, and no log."""

    def __init__(
        self, catalog: Catalog, config: LiveConfig, timers: Timers, trash_log: TrashLog, tombstones: Tombstones
    ) -> None:
        self._catalog = catalog
        self._config = config
        self._timers = timers
        self._trash_log = trash_log
        self._tombstones = tombstones

    @handles(methods.Forecast)
    async def forecast(self, params: methods.Forecast, caller: Caller) -> results.Forecast:
        period = _parse_period(params.within)
        only = session_filter(params)
        await self._timers.settle()
        position = _parse_cursor(params.cursor)
        store = await self._read_store()
        trial = Trial(store.policy, params.settings, params.key, params.agent) if params.settings else None

        steps = _due_steps(store, only, trial, position.now, position.now + period)
        page = await asyncio.to_thread(_page_of, steps, position, params.limit)
        last = page.steps[-1] if page.has_more else None
        return {
            "steps": await self._as_results(page.steps, store, position.now),
            "counts": {target: page.counts[rank] for rank, target in enumerate(_TARGETS) if page.counts[rank]},
            "has_disk_budget": store.policy.base.settings.disk_budget is not None,
            "cursor": last and format_cursor(position.now, last.at, last.rank, last.session_id),
        }

    async def _read_store(self) -> _Store:
        """The rows name rules by their positions, so they are read again if config.toml changes meanwhile."""
        while True:
            policy = self._config.policy
            await self._timers.follow_settings()
            rows = await self._read_rows()
            if self._config.policy is policy:
                return _Store(policy, rows, await self._trash_log.entries(), await self._tombstones.undo_times())

    async def _read_rows(self) -> list[ScheduleRow]:
        rows: list[ScheduleRow] = []
        while page := await self._catalog.schedule.rows_after(rows[-1].outlook.id if rows else "", _ROWS_AT_ONCE):
            rows += page
            await asyncio.sleep(0)
        return rows

    async def _as_results(self, steps: list[Step], store: _Store, now: int) -> list[results.DueStep]:
        names = {each["id"]: SessionName(each["key"] or each["lastKey"], each["title"]) for each in store.trash}
        names |= await self._catalog.names_of(list({step.session_id for step in steps}))
        # One may have been deleted meanwhile.
        unknown = SessionName(None, None)
        return await asyncio.to_thread(
            lambda: [_as_result(step, names.get(step.session_id, unknown), now) for step in steps]
        )


def _parse_period(text: str) -> int:
    try:
        period = times.parse_duration(text)
    except ValueError as error:
        raise Invalid(f"within: {error}, not {text[:60]!r}") from None
    if period is None:
        raise Invalid("within: expected a duration such as 24h or 30d")
    return period


def _parse_cursor(cursor: str | None) -> _Position:
    if cursor is None:
        return _Position(times.now(), None)
    parts = cursor.split(":", 3)
    if len(parts) != 4:
        raise bad_cursor()
    now, at, rank, session_id = parts
    return _Position(cursor_number(now), (cursor_number(at), session_id, cursor_number(rank)))


def _page_of(steps: Iterable[Step], position: _Position, limit: int) -> _Page:
    due = list(steps)
    counts = Counter(step.rank for step in due)
    if after := position.after:
        due = [step for step in due if (step.at, step.session_id, step.rank) > after]
    # Given an iterator, it never sorts them all in one call, which would hold up every thread.
    return _Page(heapq.nsmallest(limit, iter(due)), len(due) > limit, counts)


def _due_steps(store: _Store, only: SessionFilter, trial: Trial | None, now: int, until: int) -> Iterator[Step]:
    """The steps of the sessions that a filter chooses. All are worked out, since relatives decide each other's."""
    steps = _steps(store, [store.policy.layers_of(row.rules) for row in store.rows], store.policy.base, now)
    if trial:
        tried = _steps(store, [trial.layers_of(row.outlook, row.rules) for row in store.rows], trial.base, now)
        steps = differences(steps, tried, now)
    chosen_ids = None if only == SessionFilter() else set(_chosen_ids(store, only))
    for step in steps:
        if step.at <= until and (chosen_ids is None or step.session_id in chosen_ids):
            yield step


def _steps(store: _Store, layers: Sequence[Layers], base: Layers, now: int) -> Iterator[Step]:
    forecast = Forecast([row.outlook for row in store.rows], layers, store.undeleted_at, now)
    # The time of a log that was put in the trash by hand is not known, and so retention never erases it.
    deleted = [Deleted(each["id"], times.parse_time(each["deletedAt"])) for each in store.trash if each["deletedAt"]]
    return chain(forecast.steps(), erasures(deleted, base))


def _chosen_ids(store: _Store, only: SessionFilter) -> Iterator[str]:
    for row in store.rows:
        session = row.outlook
        if _allows(only, session.key, session.agent, session.status, session.cwd, session.last_message_at):
            yield session.id
    for entry in store.trash:
        last_message_at = times.parse_time(entry["lastMessageAt"])
        if _allows(only, entry["key"] or entry["lastKey"], entry["agent"], entry["status"], None, last_message_at):
            yield entry["id"]


def _allows(
    only: SessionFilter, key: str | None, agent: str | None, status: str, cwd: str | None, last_message_at: int
) -> bool:
    return (
        only.since <= last_message_at < only.below[0]
        and only.agent in (None, agent)
        and only.cwd in (None, cwd)
        and (not only.statuses or status in only.statuses)
        and (only.key is None or only.key.matches(key))
    )


def _as_result(step: Step, name: SessionName, now: int) -> results.DueStep:
    def format_time(instant: int | None) -> str | None:
        """What is overdue comes at once."""
        return None if instant is None else times.format_time(max(instant, now))

    setting = STEP_SETTINGS[step.rank]
    result: results.DueStep = {
        "id": step.session_id,
        "key": name.key,
        "title": name.title,
        "to": _TARGETS[step.rank],
        "at": format_time(step.shift.tried if step.shift else step.at),
        "setting": setting,
        "value": times.format_duration(getattr(step.layers.settings, setting)),
        "source": step.layers.sources[setting],
    }
    if step.shift:
        result["was"] = format_time(step.shift.real)
    return result
