"""`plugin.search` and `plugin.read`."""

import asyncio
from contextlib import suppress
from functools import partial

from ...protocol.errors import NotFound
from ...protocol.jsontext import dumps
from ...protocol.methods.plugins import ReadFrom, SearchFrom
from ...protocol.results.plugins import Passage
from ...protocol.results.search import Hit, Hits
from ...protocol.secrets.matching import Query
from ...state.context.truncation import text_with_omissions
from ...state.hooks import Mask
from ...state.log.messages import Message, is_message, searchable_message, text_of
from ...state.sessions.history import History
from ...storage.search.fulltext import SearchFilter
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import SessionFilter
from ..hooks.secrets import SessionSecrets, masker
from ..retention.subagents import live_subagents
from ..rpc.handler import Caller, handles
from ..search.finder import Finder
from ..sessions.reader import SessionReader

_PAGE_CHARACTERS = 12_000
# So many hits are looked at, whatever the limit. Those that match only under a mask are then left out.
_CANDIDATES = 200
# The latest sessions are checked for secrets until they come to this many, or to this many messages.
_LATEST_SESSIONS = 20
_LATEST_MESSAGES = 2000
_LOOKUP_TOOLS = ("sessiond_search", "sessiond_read")


class HistoryMethods:
    """The handlers with which an agent looks into the past.

    Each chat is a session, and the people in one must not read another. So a session reaches only itself and the
    sub-agents that it began. Its own text was in its model's context already, and is not masked.
    """

    def __init__(self, catalog: Catalog, reader: SessionReader, finder: Finder, secrets: SessionSecrets) -> None:
        self._catalog = catalog
        self._reader = reader
        self._finder = finder
        self._secrets = secrets

    @handles(SearchFrom)
    async def search(self, params: SearchFrom, caller: Caller) -> Hits:
        own_id = await self._reader.id_of(params.session)
        reach = None if params.everywhere else await self._family_of(own_id)
        only = SearchFilter(session=own_id) if reach == [own_id] else SearchFilter(among=reach)
        found = await self._finder.find(params.query, only, _CANDIDATES)
        query = Query(params.query)
        masks: dict[str, Mask | None] = {}
        hits: list[Hit] = []
        for hit in found["hits"]:
            if len(hits) == params.limit:
                break
            session_id = hit["session"]
            # It may have been deleted just now.
            with suppress(NotFound):
                if session_id not in masks:
                    masks[session_id] = await self._mask_for(session_id, own_id, params.everywhere)
                if shown := await self._reader.read(session_id, partial(_shown_hit, hit, query, masks[session_id])):
                    hits.append(shown)
        return {"hits": hits, "partial": found["partial"]}

    @handles(ReadFrom)
    async def read(self, params: ReadFrom, caller: Caller) -> Passage:
        own_id = await self._reader.id_of(params.session)
        session_id = params.of or own_id
        if not params.everywhere and session_id not in await self._family_of(own_id):
            raise NotFound(f'"{session_id[:100]}" is neither this conversation nor one of its sub-agents')
        mask = await self._mask_for(session_id, own_id, params.everywhere)
        return await self._reader.read(session_id, partial(_passage, params, mask))

    async def _family_of(self, session_id: str) -> list[str]:
        return [session_id, *(subagent.id for subagent in await live_subagents(self._catalog, session_id))]

    async def _mask_for(self, session_id: str, own_id: str, everywhere: bool) -> Mask | None:
        """A secret of one session may stand bare in its sub-agent or in the next session, so those are read too."""
        if session_id == own_id:
            return None
        secrets = await self._secrets.read(session_id) | await self._secrets.read(own_id)
        for other_id in await self._latest_ids() if everywhere else ():
            with suppress(NotFound):
                secrets |= await self._secrets.read(other_id)
        return await asyncio.to_thread(masker, secrets)

    async def _latest_ids(self) -> list[str]:
        ids: list[str] = []
        messages = 0
        for session in await self._catalog.latest(_LATEST_SESSIONS, SessionFilter()):
            if messages < _LATEST_MESSAGES:
                ids.append(session.id)
                messages += session.message_count
        return ids


def _message_at(history: History, seq: int) -> Message:
    """A message, or a record in the shape of one."""
    line = history.line(seq) or {}
    message = line if is_message(line) else searchable_message(line)
    if message is None:
        raise NotFound(f"seq {seq} of {history.session.id} is no message")
    return message


def _shown_text(message: Message) -> str:
    calls = [f"Calls {call['name']} {dumps(call['arguments']).decode()}" for call in message.get("tool_calls", ())]
    return "\n".join(filter(None, [text_with_omissions(message), *calls]))


def _is_lookup(message: Message) -> bool:
    """Whether it is only a search or a reading, which would find itself and repeat what it has found."""
    if message["role"] == "tool":
        return message.get("name") in _LOOKUP_TOOLS
    calls = message.get("tool_calls", ())
    return bool(calls) and not text_of(message) and all(call["name"] in _LOOKUP_TOOLS for call in calls)


def _shown_hit(hit: Hit, query: Query, mask: Mask | None, history: History) -> Hit | None:
    """Mask the whole message, since a snippet may begin inside a secret. None if only a secret has matched."""
    message = _message_at(history, hit["seq"])
    if _is_lookup(message):
        return None
    if mask is None:
        return hit
    text = _shown_text(message)
    masked = mask(text)
    if not query.still_matches(text, masked):
        return None
    shown = hit.copy()
    shown["title"] = hit["title"] and mask(hit["title"])
    shown["key"] = hit["key"] and mask(hit["key"])
    shown["agent"] = hit["agent"] and mask(hit["agent"])
    shown["project"] = hit["project"] and mask(hit["project"])
    if masked != text:
        shown["snippet"] = query.excerpt(masked)
        shown["matches"] = []
    return shown


def _passage(params: ReadFrom, mask: Mask | None, history: History) -> Passage:
    message = _message_at(history, params.seq)
    text = _shown_text(message)
    if mask:
        text = mask(text)
    end = params.offset + _PAGE_CHARACTERS
    return {
        "role": message["role"],
        "timestamp": message.get("timestamp", ""),
        "text": text[params.offset : end],
        "next_offset": end if end < len(text) else None,
    }
