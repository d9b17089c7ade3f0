"""How far each session of each host has been pulled. A mark only saves work: without it, the same lines arrive."""

import asyncio
from collections.abc import Mapping

from msgspec.structs import replace

from ...protocol.pulls import Abridgement, Offer
from ...state.log.events import PullMark, Tombstone
from ...state.pulls.buckets import bucket_digests, bucket_of
from ..log.system_logs import SystemLogs
from ..log.system_table import SystemTable
from ..retention.tombstones import hashed
from ..retention.trash_log import TrashLog


class Marks:
    """The table of marks. It has hashes in place of ids, so a purge need not touch it."""

    def __init__(self, system_logs: SystemLogs, trash_log: TrashLog) -> None:
        self._table = SystemTable(system_logs.open("pulls"), (PullMark,), lambda mark: _row_name(mark.host, mark.of))
        self._trash_log = trash_log

    async def get(self, host: str, their_id: str) -> PullMark | None:
        row = await self._table.get(_row_name(host, hashed(their_id)))
        return row.event if row else None

    async def note_stored(self, host: str, offer: Offer, abridgement: Abridgement, our_id: str) -> None:
        mark = PullMark(
            host, hashed(offer["id"]), offer["version"], hashed(our_id), abridgement["through"], abridgement["tip"]
        )
        await self._table.set(mark)

    async def note_deleted(self, host: str, deleted: list[tuple[Offer, Tombstone]]) -> None:
        """Note the sessions that were passed over, each with the tombstone that stood in its way."""
        if not deleted:
            return
        in_trash = await self._hashed_ids_in_trash()
        marks = [
            PullMark(host, hashed(offer["id"]), offer["version"], stone.session, is_in_trash=stone.session in in_trash)
            for offer, stone in deleted
        ]
        await self._table.append(marks)

    async def digests(self, host: str) -> dict[str, str]:
        marks = await self._in_force(host)
        return await asyncio.to_thread(bucket_digests, ((mark.of, mark.version) for mark in marks.values()))

    async def compare(self, host: str, buckets: Mapping[str, Mapping[str, str]]) -> list[str]:
        """The ids in these buckets that have another version than their mark. Marks of ids that are gone are lifted."""
        marks = await self._in_force(host)
        changed_ids, gone = await asyncio.to_thread(_differences, marks, buckets)
        await self._table.append([replace(mark, version="") for mark in gone])
        return changed_ids

    async def _in_force(self, host: str) -> dict[str, PullMark]:
        """By hashed id. A mark for what was in the trash ends when that leaves it, since it may have come back."""
        in_trash = await self._hashed_ids_in_trash()
        rows = list((await self._table.rows()).values())

        def select() -> dict[str, PullMark]:
            marks = (row.event for row in rows if row.event.host == host and row.event.version)
            return {mark.of: mark for mark in marks if not mark.is_in_trash or mark.session in in_trash}

        return await asyncio.to_thread(select)

    async def _hashed_ids_in_trash(self) -> set[str]:
        return await asyncio.to_thread(set, map(hashed, await self._trash_log.ids()))


def _row_name(host: str, hashed_id: str) -> str:
    return f"{hashed_id} {host}"


def _differences(
    marks: Mapping[str, PullMark], buckets: Mapping[str, Mapping[str, str]]
) -> tuple[list[str], list[PullMark]]:
    """The ids that have changed, and the marks of those that are gone."""
    unlisted = {hashed_id: mark for hashed_id, mark in marks.items() if bucket_of(hashed_id) in buckets}
    changed_ids: list[str] = []
    for versions in buckets.values():
        for their_id, version in versions.items():
            mark = unlisted.pop(hashed(their_id), None)
            if mark is None or mark.version != version:
                changed_ids.append(their_id)
    return changed_ids, list(unlisted.values())
