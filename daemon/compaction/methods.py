"""`session.compact` and `session.handover`."""

from ...protocol.methods.compaction import Compact, Handover
from ...protocol.results import compaction as results
from ...protocol.settings import check_request
from ...state.compaction import parts
from ...state.compaction.summary import Limit
from ...storage.log.history import StoredHistory
from ..rpc.handler import Caller, handles
from ..sessions.lineage import lineage
from ..sessions.reader import SessionReader
from .compactor import Compactor
from .summaries import Summaries


class CompactMethod:
    """The handler of `session.compact`."""

    def __init__(self, reader: SessionReader, compactor: Compactor) -> None:
        self._reader = reader
        self._compactor = compactor

    @handles(Compact)
    async def compact(self, params: Compact, caller: Caller) -> results.Compacted:
        check_request(params.settings, "compaction")
        overrides = {name: value for name, value in params.settings.items() if value is not None}
        return await self._compactor.compact(await self._reader.id_of(params.session), overrides)


class HandoverMethod:
    """The handler of `session.handover`."""

    def __init__(self, reader: SessionReader, summaries: Summaries) -> None:
        self._reader = reader
        self._summaries = summaries

    @handles(Handover)
    async def handover(self, params: Handover, caller: Caller) -> results.Handover:
        session_id = await self._reader.id_of(params.session)
        *earlier, _ = await lineage(self._reader, session_id)

        def write(history: StoredHistory) -> str:
            logs = parts.of_logs([*earlier, history], self._summaries.for_context)
            return parts.write(logs, Limit(params.budget, "tokens"))

        return {"text": await self._reader.read(session_id, write)}
