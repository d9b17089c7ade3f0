"""Finding the parent of an agent's conversation, and the messages that the two share."""

import asyncio
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ...protocol.limits import TITLE_CHARACTERS
from ...protocol.times import parse_time
from ...state.log.events import Sourced
from ...state.sessions.session import Session
from ...state.sessions.titles import one_line, shorten
from ...storage.agents.reader import LACKS_HISTORY
from ...storage.agents.staged import ROOT_PREFIX, StagedTranscript
from ...storage.sessions.catalog import Selection
from ..sessions.loader import Sessions

_IDS_AT_ONCE = 2000
# Of the conversations that begin alike, how many are compared.
_RELATIVES = 16
_FORKS = 1000


def _created(source: Sourced | None) -> int:
    return parse_time(source.created) if source and source.created else 0


class ParentDetector:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions

    async def seqs(self, session_id: str, ids: Sequence[str]) -> dict[str, int]:
        found: dict[str, int] = {}
        for start in range(0, len(ids), _IDS_AT_ONCE):
            found |= (await self._sessions.ready()).message_seqs(session_id, ids[start : start + _IDS_AT_ONCE])
            await asyncio.sleep(0)
        return found

    async def source_of(self, staged: StagedTranscript, known: Session | None) -> tuple[Sourced, Collection[str]]:
        """What is now known of it, and the ids of the messages that it has from its parent."""
        metadata, before = staged.metadata, known.source if known else None
        old = before or Sourced(staged.spec.info.name, metadata.id or "")
        parent, relation = old.parent_id, old.relation
        if metadata.parent and relation != "move":
            named = (await self._sessions.ready()).with_source(staged.spec.source_id(metadata.parent))
            parent, relation = (
                min(named, key=lambda one: one.has_own_turns).id if named else metadata.parent,
                metadata.relation,
            )
        source = Sourced(
            agent=old.agent if staged.spec.has_shared_format else staged.spec.info.name,
            id=old.id,
            cwd=old.cwd or metadata.cwd or None,
            parent_id=parent,
            relation=relation,
            title=shorten(one_line(metadata.title or ""), TITLE_CHARACTERS) or old.title,
            key=metadata.key or old.key,
            created=old.created or metadata.created,
        )
        if parent is None and staged.is_full_read and metadata.roots:
            source = await self._with_unnamed_parent(staged, source, is_new=known is None)
        shares = source.parent_id and (source.relation == "fork" or staged.has_copies)
        return source, await self.seqs(source.parent_id or "", staged.message_ids) if shares else ()

    async def _with_unnamed_parent(self, staged: StagedTranscript, source: Sourced, is_new: bool) -> Sourced:
        """Of the older conversations that have its first record, the one that has most of its others."""
        best = (0, 0, "")
        for other in (await self._sessions.ready()).with_source(ROOT_PREFIX + staged.metadata.roots[0], _RELATIVES):
            is_older = _created(other.source) < _created(source) + is_new
            if is_older and not await self._descends_from(other, source.id):
                best = max(
                    best, (len(await self.seqs(other.id, staged.message_ids)), -_created(other.source), other.id)
                )
        if not best[2]:
            return source
        return replace(source, parent_id=best[2], relation="fork")

    async def _descends_from(self, session: Session, native_id: str) -> bool:
        """A fork can be stored before its parent, and name it."""
        catalog, seen = await self._sessions.ready(), set[str]()
        while session.id not in seen:
            seen.add(session.id)
            if native_id in (session.parent_id, session.source and session.source.id):
                return True
            session = known.session if (known := catalog.get(session.parent_id or "")) else session
        return False

    async def forks_that_ran_ahead(self, parent: Session, added: Sequence[str], is_new: bool) -> list[Session]:
        """Those that were stored before these messages of its were, and so lack its link, its history or its usage."""
        catalog = await self._sessions.ready()
        forks: dict[str, Session] = {}
        for fork in catalog.latest(_FORKS, Selection(parent=parent.id, relation="fork")) if added else ():
            is_waiting = any(one.bookmark and one.bookmark.state.get(LACKS_HISTORY) for one in fork.cursors)
            if fork.source and (is_new or is_waiting or await self.seqs(fork.id, added)):
                forks[fork.id] = fork
        for mark in (mark for mark in parent.sources if is_new and mark.startswith(ROOT_PREFIX)):
            for other in catalog.with_source(mark, _RELATIVES):
                if not other.parent_id and _created(other.source) > _created(parent.source):
                    forks[other.id] = other
        return list(forks.values())
