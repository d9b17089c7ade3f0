"""The methods about threads, which group records across sessions."""

from ....protocol import times
from ....protocol.errors import NotFound
from ....protocol.methods.records import ListThreads, SetThread
from ....protocol.results.records import Thread, Threads
from ....state.log.events import ThreadSet
from ....storage.records import ThreadCounts
from ....storage.sessions.catalog import Catalog
from ...log.system_logs import SystemLogs
from ...log.system_table import Row, SystemTable
from ...rpc.handler import Caller, handles
from ...sessions.folders import FolderFilter


class ThreadMethods:
    """The handlers of `thread.set` and `thread.list`. A thread exists once it has a record or a status."""

    def __init__(self, catalog: Catalog, system_logs: SystemLogs) -> None:
        self._catalog = catalog
        self._statuses = SystemTable(system_logs.open("threads"), (ThreadSet,), lambda event: event.name)

    @handles(SetThread)
    async def set_thread(self, params: SetThread, caller: Caller) -> Thread:
        if params.folders is not None and not await self._is_wholly_in(params.name, params.folders):
            raise NotFound(f'name: the thread "{params.name}" reaches beyond those folders')
        await self._statuses.set(ThreadSet(params.name, params.status, params.note))
        counts = await self._catalog.records.threads()
        return _thread(params.name, await self._statuses.get(params.name), counts.get(params.name, ThreadCounts()))

    @handles(ListThreads)
    async def list_threads(self, params: ListThreads, caller: Caller) -> Threads:
        statuses = await self._statuses.rows()
        counts = await self._catalog.records.threads()
        if params.folders is None:
            names = statuses.keys() | counts.keys()
            threads = [_thread(name, statuses.get(name), counts.get(name, ThreadCounts())) for name in names]
        else:
            own_counts = await self._counts_in(params.folders)
            threads = [_thread(name, statuses.get(name), own) for name, own in own_counts.items()]
            for thread in threads:
                # The note of a thread that goes on elsewhere may be about that part.
                if own_counts[thread["name"]] != counts.get(thread["name"]):
                    thread["note"] = None
        threads.sort(key=lambda thread: (times.parse_time(thread["at"]), thread["name"]), reverse=True)
        return {"threads": [thread for thread in threads if params.status in (None, thread["status"])]}

    async def _counts_in(self, folders: list[str]) -> dict[str, ThreadCounts]:
        return await self._catalog.records.threads(await FolderFilter(self._catalog, folders).session_ids())

    async def _is_wholly_in(self, name: str, folders: list[str]) -> bool:
        """Whether a thread is new, or has records and all of them in these folders."""
        counts = await self._catalog.records.threads()
        if name not in counts:
            return await self._statuses.get(name) is None
        own_counts = await self._counts_in(folders)
        return own_counts.get(name) == counts[name]


def _thread(name: str, status: Row[ThreadSet] | None, counts: ThreadCounts) -> Thread:
    status_at = times.parse_time(status.timestamp) if status else 0
    return {
        "name": name,
        "status": status.event.status if status else "open",
        "note": status.event.note if status else None,
        "at": times.format_time(max(counts.last_at, status_at)),
        "records": counts.records,
        "open_flags": counts.open_flags,
        "sessions": counts.sessions,
    }
