"""`search` and `session.recall`."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ...protocol.errors import NotFound
from ...protocol.jsontext import Object
from ...protocol.methods import search as search_methods
from ...state.context.recall import best
from ...state.log.messages import all_text, for_readers, searched, seq_of
from ...state.log.validation import parse_instant
from ...state.search.snippets import has_prefixes, snippet
from ...state.search.terms import Term, search_terms
from ...state.sessions.history import History
from ...storage.search.fulltext import Filters
from ..rpc.handler import Call, handles

_SNIPPET_WIDTH = 200
_LARGEST_PAGE = 10_000


@handles(search_methods.Recall)
async def recall(call: Call, params: search_methods.Recall) -> Object:
    session = await call.sessions.get(params.session)
    ranked = await call.services.search.recall(session.id, params.query)
    messages = await call.sessions.read(session.id, lambda history: best(history, ranked, params.limit))
    return {"messages": [for_readers(message) for message in messages], "partial": False}


@handles(search_methods.Search)
async def search(call: Call, params: search_methods.Search) -> Object:
    filters = Filters(
        session=params.session and (await call.sessions.get(params.session)).id,
        role=params.role,
        agent=params.agent,
        since=None if params.since is None else parse_instant("since", params.since),
        before=None if params.before is None else parse_instant("before", params.before),
    )
    terms = search_terms(params.query)
    hits: list[Object] = []
    offset, page, is_partial = 0, params.limit, False
    # The index also offers messages that were rewound or only nearly have a prefix, so one page may not fill the limit.
    while terms and len(hits) < params.limit:
        found, is_partial = await call.services.search.find(terms, filters, page, offset)
        described: dict[tuple[str, int], Object] = {}
        by_session: dict[str, list[int]] = {}
        for session_id, seq in found:
            by_session.setdefault(session_id, []).append(seq)
        for session_id, seqs in by_session.items():
            with suppress(NotFound):
                described |= await call.sessions.read(session_id, partial(_hits, terms, seqs))
        hits += [described[hit] for hit in found if hit in described]
        if len(found) < page:
            break
        offset, page = offset + page, min(page * 4, _LARGEST_PAGE)
    return {"hits": hits[: params.limit], "partial": is_partial}


def _hits(terms: Sequence[Term], seqs: list[int], history: History) -> dict[tuple[str, int], Object]:
    session = history.session
    hits: dict[tuple[str, int], Object] = {}
    messages = {seq_of(message): message for message in history.pick(seqs)}
    records = (
        searched(line) for seq in seqs if seq not in messages and (line := history.raw_line(seq)) and "role" not in line
    )
    for message in (*messages.values(), *filter(None, records)):
        if not has_prefixes(whole := all_text(message), terms):
            continue
        text, matches = snippet(whole, terms, _SNIPPET_WIDTH)
        hits[session.id, seq_of(message)] = {
            "session": session.id,
            "seq": seq_of(message),
            "snippet": text,
            "matches": matches,
            "role": message["role"],
            "timestamp": message.get("timestamp"),
            "title": session.title,
            "key": session.key,
        } | ({} if seq_of(message) in messages else {"record": message.get("id")})
    return hits
