"""`session.forecast`. The steps are worked out in `state/forecast/`."""

import asyncio
import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ..protocol import times
from ..protocol.errors import Invalid
from ..protocol.methods import forecast as methods
from ..protocol.results import forecast as results
from ..protocol.results.retention import TrashedEntry
from ..protocol.rules import Policy
from ..state.forecast.outlook import Outlook
from ..state.forecast.relatives import Relatives
from ..state.forecast.steps import STEP_SETTINGS, Forecast, SettingsSource, Step
from ..state.forecast.trial import differences, on_trial
from ..state.sessions.lifecycle import TIMER_TARGETS
from ..storage.sessions.catalog import Catalog
from ..storage.sessions.queries import SessionFilter, SessionName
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
    outlooks: list[Outlook]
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
        trial = on_trial(store.policy, params.settings, params.key, params.agent) if params.settings else None

        steps = _steps_by_session(store, only, trial, position.now)
        page = await asyncio.to_thread(_page_of, steps, position, position.now + period, params.limit)
        last = page.steps[-1] if page.has_more else None
        return {
            "steps": await self._as_results(page.steps, store, position.now),
            "counts": {target: page.counts[rank] for rank, target in enumerate(_TARGETS) if page.counts[rank]},
            "has_disk_budget": store.policy.settings.disk_budget is not None,
            "cursor": last and format_cursor(position.now, last.at, last.rank, last.session_id),
        }

    async def _read_store(self) -> _Store:
        """Outlooks name rules by their positions, so they are read again if config.toml changes meanwhile."""
        while True:
            policy = self._config.policy
            await self._timers.follow_settings()
            outlooks = await self._read_outlooks()
            if self._config.policy is policy:
                return _Store(policy, outlooks, await self._trash_log.entries(), await self._tombstones.undo_times())

    async def _read_outlooks(self) -> list[Outlook]:
        outlooks: list[Outlook] = []
        while page := await self._catalog.schedule.outlooks_after(outlooks[-1].id if outlooks else "", _ROWS_AT_ONCE):
            outlooks += page
            await asyncio.sleep(0)
        return outlooks

    async def _as_results(self, steps: list[Step], store: _Store, now: int) -> list[results.DueStep]:
        names = {each["id"]: SessionName(each["key"] or each["lastKey"], each["title"]) for each in store.trash}
        names |= await self._catalog.names_of(list({step.session_id for step in steps}))
        # One may have been deleted meanwhile.
        unknown = SessionName(None, None)
        return await asyncio.to_thread(
            lambda: [_as_result(step, names.get(step.session_id, unknown), now) for step in steps]
        )


def _parse_period(text: str) -> int:
    period = None
    try:
        period = times.parse_duration(text)
    except times.AmbiguousDuration as error:
        raise Invalid(f"within: {error}") from None
    except ValueError:
        pass
    if period is None:
        raise Invalid(f"within: expected a duration to look ahead, such as 24h or 30d, not {text[:60]!r}")
    return period


def _parse_cursor(cursor: str | None) -> _Position:
    if cursor is None:
        return _Position(times.now(), None)
    parts = cursor.split(":", 3)
    if len(parts) != 4:
        raise bad_cursor()
    now, at, rank, session_id = parts
    return _Position(cursor_number(now), (cursor_number(at), session_id, cursor_number(rank)))


def _page_of(steps_by_session: Iterable[list[Step]], position: _Position, until: int, limit: int) -> _Page:
    due = [step for steps in steps_by_session for step in steps if step.at <= until]
    counts = Counter(step.rank for step in due)
    if after := position.after:
        due = [step for step in due if (step.at, step.session_id, step.rank) > after]
    # Given an iterator, it never sorts them all in one call, which would hold up every thread.
    return _Page(heapq.nsmallest(limit, iter(due)), len(due) > limit, counts)


def _steps_by_session(
    store: _Store, only: SessionFilter, trial: SettingsSource | None, now: int
) -> Iterator[list[Step]]:
    """The steps of each session that the filter chooses, or those in which the trial differs."""
    relatives = Relatives(store.outlooks)
    real = Forecast(SettingsSource.of(store.policy), relatives, store.undeleted_at, now)
    tried = trial and Forecast(trial, relatives, store.undeleted_at, now)
    for session in _chosen(store.outlooks, only):
        steps = real.steps(session)
        yield differences(steps, tried.steps(session), now) if tried else steps
    for session_id, deleted_at in _chosen_from_trash(store.trash, only):
        steps = real.steps_in_trash(session_id, deleted_at)
        yield differences(steps, tried.steps_in_trash(session_id, deleted_at), now) if tried else steps


def _chosen(sessions: list[Outlook], only: SessionFilter) -> list[Outlook]:
    if only == SessionFilter():
        return sessions
    return [
        each for each in sessions if _allows(only, each.key, each.agent, each.status, each.cwd, each.last_message_at)
    ]


def _chosen_from_trash(trash: list[TrashedEntry], only: SessionFilter) -> Iterator[tuple[str, int]]:
    """Each one's id, and when it was deleted. That is not known of a log that was put there by hand, which stays."""
    for entry in trash:
        key = entry["key"] or entry["lastKey"]
        last_message_at = times.parse_time(entry["lastMessageAt"])
        if entry["deletedAt"] and _allows(only, key, entry["agent"], entry["status"], None, last_message_at):
            yield entry["id"], times.parse_time(entry["deletedAt"])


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
