"""`session.compact`."""

from ...protocol.methods.compaction import Compact
from ...protocol.results.compaction import Compacted
from ...protocol.settings import check_request
from ..rpc.handler import Caller, handles
from ..sessions.reader import SessionReader
from .compactor import Compactor


class CompactMethod:
    """The handler of `session.compact`."""

    def __init__(self, reader: SessionReader, compactor: Compactor) -> None:
        self._reader = reader
        self._compactor = compactor

    @handles(Compact)
    async def compact(self, params: Compact, caller: Caller) -> Compacted:
        check_request(params.settings, "compaction")
        overrides = {name: value for name, value in params.settings.items() if value is not None}
        return await self._compactor.compact(await self._reader.id_of(params.session), overrides)
