"""Finding the parent of an agent's conversation, and the messages that the two share."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...protocol.times import parse_time
from ...state.log.events import Sourced
from ...state.sessions.session import Session
from ...storage.agents.new_log import Origin, updated_source
from ...storage.agents.reader import LACKS_HISTORY
from ...storage.agents.staged import ROOT_PREFIX, Outline
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import SessionFilter

_IDS_AT_ONCE = 2000
# Of the conversations that begin alike, how many are compared.
_MOST_RELATIVES = 16
_MOST_FORKS = 1000


class _Likeness(NamedTuple):
    """How good a parent a session would be. The greatest is the best."""

    shared_messages: int
    earliness: int
    session_id: str


class ParentDetector:
    """The lookups that link a conversation to the one that it was forked or started from."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    async def seqs_of(self, session_id: str, message_ids: Sequence[str]) -> dict[str, int]:
        """The seq of each of these messages that a session has. Any number may be asked for."""
        seqs: dict[str, int] = {}
        for start in range(0, len(message_ids), _IDS_AT_ONCE):
            seqs |= await self._catalog.seqs_of(session_id, message_ids[start : start + _IDS_AT_ONCE])
            await asyncio.sleep(0)
        return seqs

    async def origin_of(self, outline: Outline, stored: Session | None) -> Origin:
        """`stored` is the transcript's session, if it has one yet."""
        source = await asyncio.to_thread(updated_source, outline, stored.source if stored else None)
        metadata = outline.metadata
        if metadata.parent and source.relation != "move":
            parent_id = await self._id_of_named(outline, metadata.parent)
            source = replace(source, parent_id=parent_id, relation=metadata.relation)
        elif source.relation in (None, "fork") and outline.is_full_read and metadata.roots:
            parent_id = await self._unnamed_parent(outline, source, is_new=stored is None)
            if parent_id:
                source = replace(source, parent_id=parent_id, relation="fork")

        if source.parent_id and (source.relation == "fork" or outline.has_copies):
            return Origin(source, await self.seqs_of(source.parent_id, outline.message_ids))
        return Origin(source, {})

    async def _id_of_named(self, outline: Outline, native_id: str) -> str:
        """Our id for a parent that the agent names. One that is not stored yet will have the agent's."""
        sessions = await self._catalog.sources.with_source(outline.spec.source_id(native_id))
        return min(sessions, key=lambda session: session.has_own_turns).id if sessions else native_id

    async def _unnamed_parent(self, outline: Outline, source: Sourced, is_new: bool) -> str | None:
        """Of the older conversations that have its first record, the one that has most of its others.

        A parent that it has already gives way only to a better one, which was stored late.
        """
        created = _creation_time(source)
        likenesses: list[_Likeness] = []
        for other in await self._catalog.sources.with_source(ROOT_PREFIX + outline.metadata.roots[0], _MOST_RELATIVES):
            other_created = _creation_time(other.source)
            is_older = other_created <= created if is_new else other_created < created
            is_parent = other.id == source.parent_id
            if is_parent or (is_older and not await self._descends_from(other, source.id)):
                shared = await self.seqs_of(other.id, outline.message_ids)
                if shared:
                    likenesses.append(_Likeness(len(shared), -other_created, other.id))
        if source.parent_id and all(likeness.session_id != source.parent_id for likeness in likenesses):
            return None
        return max(likenesses).session_id if likenesses else None

    async def _descends_from(self, session: Session, native_id: str) -> bool:
        """A fork can be stored before its parent, and name it."""
        seen: set[str] = set()
        while session.id not in seen:
            seen.add(session.id)
            if session.parent_id == native_id or (session.source and session.source.id == native_id):
                return True
            parent = await self._catalog.get(session.parent_id) if session.parent_id else None
            if parent is None:
                break
            session = parent.session
        return False

    async def forks_that_ran_ahead(self, parent: Session, added_ids: Sequence[str], is_new: bool) -> list[Session]:
        """The forks that were stored before these messages of their parent, and so lack its link, history or usage."""
        forks: dict[str, Session] = {}
        if added_ids:
            for fork in await self._catalog.latest(_MOST_FORKS, SessionFilter(parent=parent.id, relation="fork")):
                if fork.source and (is_new or _lacks_history(fork) or await self.seqs_of(fork.id, added_ids)):
                    forks[fork.id] = fork
            forks |= {child.id: child for child in await self._subagents_with_copies(parent, added_ids, is_new)}
        if is_new:
            forks |= {fork.id: fork for fork in await self._younger_orphans(parent)}
        return list(forks.values())

    async def _subagents_with_copies(self, parent: Session, added_ids: Sequence[str], is_new: bool) -> list[Session]:
        """The sub-agents that have some of these messages. Only the latest can be ahead of a parent that is stored."""
        limit = _MOST_FORKS if is_new else _MOST_RELATIVES
        subagents = await self._catalog.latest(limit, SessionFilter(parent=parent.id, relation="subagent"))
        return [child for child in subagents if child.source and await self.seqs_of(child.id, added_ids)]

    async def _younger_orphans(self, parent: Session) -> list[Session]:
        """The later conversations that begin as this one does, and have no parent, or only another such."""
        relatives: list[Session] = []
        for source_id in parent.sources:
            if source_id.startswith(ROOT_PREFIX):
                relatives += await self._catalog.sources.with_source(source_id, _MOST_RELATIVES)
        created = _creation_time(parent.source)
        younger = {other.id: other for other in relatives if _creation_time(other.source) > created}
        return [other for other in younger.values() if not other.parent_id or other.parent_id in younger]


def _creation_time(source: Sourced | None) -> int:
    return parse_time(source.created) if source and source.created else 0


def _lacks_history(fork: Session) -> bool:
    return any(cursor.bookmark and cursor.bookmark.state.get(LACKS_HISTORY) for cursor in fork.cursors)
