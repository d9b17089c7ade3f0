"""The `memory.*` methods."""

import asyncio
from pathlib import Path

from ...protocol.errors import Invalid, NotFound
from ...protocol.limits import PAGE_BYTES
from ...protocol.locations import make_private_folder
from ...protocol.methods.memory import Forget, ListMemory, ReadNotes, RecallMemory, Remember
from ...protocol.results import memory as results
from ...protocol.results.records import Added
from ...state.log.pages import take_page
from ...state.search.terms import is_question
from ...storage.memory import agent_notes
from ...storage.sessions.catalog import Catalog
from ..rpc.handler import Caller, handles
from ..sessions.folders import FolderFilter
from ..sessions.reader import SessionReader
from .eraser import MemoryEraser
from .items import MemoryItems
from .learner import Learner
from .recall import MemoryRecall

_BACKLOG_WAIT_SECONDS = 10


class MemoryMethods:
    """The handlers of the `memory.*` methods."""

    def __init__(
        self,
        items: MemoryItems,
        recall: MemoryRecall,
        learner: Learner,
        eraser: MemoryEraser,
        catalog: Catalog,
        reader: SessionReader,
        notes_folder: Path,
    ) -> None:
        self._items = items
        self._recall = recall
        self._learner = learner
        self._catalog = catalog
        self._eraser = eraser
        self._reader = reader
        self._notes_folder = notes_folder

    @handles(Remember)
    async def remember(self, params: Remember, caller: Caller) -> Added:
        session = None if params.session is None else await self._reader.get(params.session)
        if params.seq is not None and not (session and 0 < params.seq <= session.last_seq):
            raise Invalid("seq: it must be that of a line of the session that is given")
        source: results.MemorySource = {
            "how": "told",
            "session": session.id if session else None,
            "seq": params.seq,
            "client": params.client or caller.client,
        }
        if params.folder:
            source["folder"] = params.folder
        # Or else it could be taken for a duplicate of an item that is about to be withdrawn.
        await self._learner.forget_withdrawn()
        reach = FolderFilter(self._catalog, params.folders)
        return {"id": await self._items.remember(params.scope, params.content, source, reach)}

    @handles(RecallMemory)
    async def recall(self, params: RecallMemory, caller: Caller) -> results.Recollection:
        await self._learner.settle(params.scope, _BACKLOG_WAIT_SECONDS)
        reach = FolderFilter(self._catalog, params.folders)
        if params.any_word:
            return await self._recall.bearing_on(params.scope, params.query, params.limit, reach)
        mode = params.mode or ("best" if is_question(params.query) else "words")
        return await self._recall.search(params.scope, params.query, mode, params.limit, reach)

    @handles(ListMemory)
    async def list_items(self, params: ListMemory, caller: Caller) -> results.MemoryItems:
        await self._learner.settle(params.scope, _BACKLOG_WAIT_SECONDS)
        reach = FolderFilter(self._catalog, params.folders)
        latest = await self._items.latest(params.scope, params.cursor or None, params.limit + 1, reach)
        page, more = take_page(latest, PAGE_BYTES, params.limit)
        return {"items": page, "cursor": page[-1]["id"] if more else None}

    @handles(Forget)
    async def forget(self, params: Forget, caller: Caller) -> Added:
        reach = FolderFilter(self._catalog, params.folders)
        may_forget = reach.allows_all or await self._items.is_in_reach(params.id, reach)
        if not (may_forget and await self._eraser.forget(params.id)):
            raise NotFound(f'id: memory has no item "{params.id}"')
        await self._learner.wake()
        return {"id": params.id}

    @handles(ReadNotes)
    async def read_notes(self, params: ReadNotes, caller: Caller) -> results.Notes:
        make_private_folder(self._notes_folder)
        return {
            "path": str(agent_notes.path_of(self._notes_folder, params.name)),
            "text": await asyncio.to_thread(agent_notes.read, self._notes_folder, params.name),
        }
