"""Carrying retention out, each hour and on request. Its rules are in `state/retention.py`."""

import asyncio
import logging
from collections.abc import Iterable, Mapping

from ...protocol import times
from ...protocol.errors import NotFound, SessiondError
from ...protocol.results.retention import Cleaned, Retired
from ...protocol.rules import Policy
from ...state import retention
from ...state.retention import Candidate, Plan
from ...state.sessions.session import Session
from ...storage.log.admin import LogAdmin
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import SessionFilter
from ..runtime.config import LiveConfig
from ..runtime.health import as_problems
from ..runtime.scheduler import Scheduler
from .purge import Purger
from .sparing import Sparing
from .subagents import DeletedSubagents, live_subagents
from .tombstones import Tombstones
from .trash import Trash
from .trash_log import TrashLog

logger = logging.getLogger(__name__)

# The first pause leaves time for a dry run.
_FIRST_SECONDS = 600
_EVERY_SECONDS = 3600
_PAGE = 200


class Cleaner:
    """The worker that applies the retention settings."""

    def __init__(
        self,
        catalog: Catalog,
        admin: LogAdmin,
        config: LiveConfig,
        sparing: Sparing,
        trash: Trash,
        trash_log: TrashLog,
        tombstones: Tombstones,
        purger: Purger,
        scheduler: Scheduler,
    ) -> None:
        self._catalog = catalog
        self._admin = admin
        self._config = config
        self._sparing = sparing
        self._trash = trash
        self._trash_log = trash_log
        self._tombstones = tombstones
        self._purger = purger
        self._scheduler = scheduler
        self._stop = asyncio.Event()
        self._problem: str | None = None

    async def run(self, stop: asyncio.Event) -> None:
        self._stop = stop
        self._scheduler.every("apply retention", _EVERY_SECONDS, self._clean_by_settings, first_after=_FIRST_SECONDS)
        await stop.wait()

    def problems(self) -> list[str]:
        return as_problems(self._problem)

    async def clean(self, given: Mapping[str, str], dry_run: bool, erase_only: Iterable[str] | None = None) -> Cleaned:
        """Apply retention, with the `given` settings in place of the daemon's."""
        async with self._trash.lock:
            policy = self._config.policy
            settings = policy.settings.overridden(given)
            live_sizes = await asyncio.to_thread(self._admin.sizes, "sessions")
            trashed_sizes = await asyncio.to_thread(self._admin.sizes, "trash")
            total_bytes = sum(live_sizes.values()) + sum(trashed_sizes.values())
            candidates = await self._trashed_candidates(trashed_sizes) + await self._archived_candidates(live_sizes)
            plan = retention.plan(candidates, total_bytes, settings, times.now(), is_age_given="delete_after" in given)
            if erase_only is not None:
                plan = plan.erasing_only(set(erase_only))
            if not dry_run:
                plan = await self._carry_out(plan, policy)
        return {
            "trashed": _with_subagents(plan.trashed),
            "erased": _with_subagents(plan.erased),
            "spared": [_as_result(candidate, reason) for candidate, reason in plan.spared],
            "bytes_before": total_bytes,
            "bytes_after": total_bytes - sum(candidate.bytes for candidate, _ in plan.erased),
        }

    async def _clean_by_settings(self) -> None:
        self._problem = None
        settings = self._config.defaults
        if not retention.is_enabled(self._config.policy):
            return
        try:
            cleaned = await self.clean({}, dry_run=False)
        except (SessiondError, OSError) as error:
            self._problem = f"retention failed: {error}"
            logger.error("%s", self._problem)
            return
        if settings.disk_budget is not None and cleaned["bytes_after"] > settings.disk_budget:
            self._problem = "the logs are over disk_budget, and all that is left is in use or spared"

    # Finding the candidates

    async def _trashed_candidates(self, sizes: dict[str, int]) -> list[Candidate]:
        alone: dict[str, Candidate] = {}
        for entry in await self._trash_log.entries():
            since = times.parse_time(entry["deletedAt"]) if entry["deletedAt"] else times.now()
            alone[entry["id"]] = Candidate(since, entry["id"], entry["title"], sizes.get(entry["id"], 0), in_trash=True)
        descriptions = await self._trash_log.descriptions()
        followers = [
            each for each in descriptions if each.is_with_parent and {each.id, each.entry["parentId"]} <= alone.keys()
        ]
        subagents = DeletedSubagents(followers)
        return [
            retention.with_subagents(alone[session_id], [alone[each] for each in subagents.under(session_id)])
            for session_id in alone.keys() - {each.id for each in followers}
        ]

    async def _archived_candidates(self, sizes: dict[str, int]) -> list[Candidate]:
        candidates: list[Candidate] = []
        only = SessionFilter(statuses=["archived"], top_level=True)
        while page := await self._catalog.latest(_PAGE, only):
            undone_at = await self._tombstones.undo_times()
            parent_ids = await self._catalog.parents_among([session.id for session in page])
            for session in page:
                if session.id in parent_ids:
                    family = [session, *await live_subagents(self._catalog, session.id)]
                    reasons = [(each, await self._sparing.reason(each)) for each in family]
                else:
                    reasons = [(session, self._sparing.own_reason(session))]
                own, *subagents = (self._candidate(each, why, sizes, undone_at(each.id)) for each, why in reasons)
                candidates.append(retention.with_subagents(own, subagents))
                await asyncio.sleep(0)
            only = only._replace(below=(page[-1].last_message_at, page[-1].id))
        return candidates

    def _candidate(self, session: Session, spared_for: str | None, sizes: dict[str, int], undone_at: int) -> Candidate:
        return Candidate(
            max(retention.last_use(session, times.now()), undone_at),
            session.id,
            session.title,
            sizes.get(session.id, 0),
            in_trash=False,
            spared_for=spared_for,
            rule_limit=retention.rule_limit(session, self._config.policy),
        )

    # Removing them

    async def _carry_out(self, plan: Plan, policy: Policy) -> Plan:
        """Give the part of the plan that was carried out. It ends when `policy`, which it was made by, is replaced."""
        trashed = [(candidate, why) for candidate, why in plan.trashed if await self._put_in_trash(candidate, policy)]
        erased = [(candidate, why) for candidate, why in plan.erased if await self._put_in_trash(candidate, policy)]
        if self._config.policy is not policy:
            trashed += [(candidate, why) for candidate, why in erased if not candidate.in_trash]
            erased = []
        if erased:
            await self._purger.erase_trashed(
                {each.id for candidate, _ in erased for each in (candidate, *candidate.subagents)}
            )
        if trashed or erased:
            logger.info("retention moved %d sessions to the trash and erased %d", len(trashed), len(erased))
        return Plan(trashed, erased, plan.spared)

    async def _put_in_trash(self, candidate: Candidate, policy: Policy) -> bool:
        """Say whether it is there now. It may have been used since it was picked."""

        def is_still_due(session: Session) -> bool:
            is_unused = retention.last_use(session, times.now()) <= candidate.since
            return is_unused and not self._sparing.own_reason(session)

        if candidate.in_trash:
            return True
        if self._stop.is_set() or self._config.policy is not policy:
            return False
        try:
            return await self._trash.delete_if(candidate.id, is_still_due, by_retention=True) is not None
        except NotFound:
            return False


def _with_subagents(picked: list[tuple[Candidate, str]]) -> list[Retired]:
    """Each session with its own size, followed by its sub-agents."""
    results: list[Retired] = []
    for candidate, reason in picked:
        own_bytes = candidate.bytes - sum(subagent.bytes for subagent in candidate.subagents)
        results.append(_as_result(candidate._replace(bytes=own_bytes), reason))
        results += [_as_result(subagent, reason) for subagent in candidate.subagents]
    return results


def _as_result(candidate: Candidate, reason: str) -> Retired:
    return {"id": candidate.id, "title": candidate.title, "bytes": candidate.bytes, "reason": reason}
