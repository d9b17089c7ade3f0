"""Carrying retention out, each hour and on request."""

import asyncio
import logging
from contextlib import suppress

from ...protocol import times
from ...protocol.errors import NotFound, SessiondError
from ...protocol.jsontext import Object
from ...protocol.settings import Settings
from ...state import retention
from ...state.retention import Candidate
from ...state.sessions.session import Session
from ...storage.sessions.catalog import Selection
from ..sessions.loader import Sessions
from .purge import Purger
from .trash import Trash

log = logging.getLogger(__name__)
# The first pause leaves time for a dry run.
_FIRST_SECONDS, _EVERY_SECONDS = 600, 3600
_PAGE = 200


class Retention:
    def __init__(self, sessions: Sessions, trash: Trash, purger: Purger) -> None:
        self._sessions, self._trash, self._purger = sessions, trash, purger
        self._stopping = asyncio.Event()
        self.problem: str | None = None

    def stop(self) -> None:
        self._stopping.set()

    async def run(self) -> None:
        pause = _FIRST_SECONDS
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), pause)
                return
            pause, self.problem = _EVERY_SECONDS, None
            if retention.is_on(settings := self._sessions.defaults()):
                try:
                    done = await self.clean(settings, dry_run=False)
                    if settings.disk_budget is not None and done["bytes_after"] > settings.disk_budget:
                        self.problem = "the logs are over disk_budget, and all that is left is in use or spared"
                except (SessiondError, OSError) as error:
                    self.problem = f"retention failed: {error}"
                    log.error("%s", self.problem)

    async def _spared_for(self, session: Session) -> str | None:
        moves = (await self._sessions.ready()).latest(1, Selection(parent=session.id, relation="move"))
        return retention.reason_to_spare(session) or (f"{moves[0].id} goes on from it" if moves else None)

    async def _candidates(self) -> tuple[list[Candidate], int]:
        def sizes() -> list[dict[str, int]]:
            return [{name: area.size(name) for name in area.stamps()} for area in (store, self._trash.store)]

        store, found = self._sessions.store, list[Candidate]()
        live, trashed = await asyncio.to_thread(sizes)
        for entry in await self._trash.entries():
            since = times.parse_time(entry["deletedAt"]) if entry["deletedAt"] else times.now()
            found.append(Candidate(since, entry["id"], entry["title"], trashed.get(entry["id"], 0), True))
        selection = Selection(["archived"])
        while page := (await self._sessions.ready()).latest(_PAGE, selection):
            for one in page:
                since = max(one.last_message_at, one.active_at, await self._trash.tombstones.undone_at(one.id))
                found.append(
                    Candidate(since, one.id, one.title, live.get(one.id, 0), False, await self._spared_for(one))
                )
            selection = selection._replace(below=(page[-1].last_message_at, page[-1].id))
            await asyncio.sleep(0)
        return found, sum(live.values()) + sum(trashed.values())

    async def _delete(self, one: Candidate) -> bool:
        def is_as_it_was(session: Session) -> bool:
            return (
                not retention.reason_to_spare(session) and max(session.last_message_at, session.active_at) <= one.since
            )

        with suppress(NotFound):
            return one.in_trash or (
                not self._stopping.is_set() and bool(await self._trash.delete(one.id, is_as_it_was))
            )
        return False

    async def clean(self, settings: Settings, dry_run: bool) -> Object:
        async with self._trash.stillness:
            candidates, total = await self._candidates()
            trashed, erased, spared = retention.plan(candidates, total, settings, times.now())
            if not dry_run:
                trashed = [(one, why) for one, why in trashed if await self._delete(one)]
                erased = [(one, why) for one, why in erased if await self._delete(one)]
                if erased:
                    await self._purger.erase({one.id for one, _ in erased})
                if trashed or erased:
                    log.info("retention moved %d sessions to the trash and erased %d", len(trashed), len(erased))
        return {
            name: [{"id": one.id, "title": one.title, "bytes": one.bytes, "reason": why} for one, why in chosen]
            for name, chosen in (("trashed", trashed), ("erased", erased), ("spared", spared))
        } | {"bytes_before": total, "bytes_after": total - sum(one.bytes for one, _ in erased)}
