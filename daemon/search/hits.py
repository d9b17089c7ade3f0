"""Making hits of what an index offers. The index gives seqs, and the text comes from the logs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ...protocol.errors import NotFound
from ...protocol.results.search import Hit, MatchKind
from ...state.log.messages import Message, all_text, searchable_message, seq_of, text_of
from ...state.search.passages import PASSAGE_CHARACTERS, passages_of
from ...state.search.snippets import has_prefixes, snippet
from ...state.search.terms import Term
from ...state.sessions.history import History
from ...state.sessions.session import Session
from ...storage.log.history import StoredHistory
from ...storage.search.fulltext import Match
from ..sessions.reader import SessionReader

_SNIPPET_WIDTH = 200


class Excerpt(NamedTuple):
    """The part of a message that a hit shows, with the offsets of the query's words in it."""

    match: MatchKind
    text: str
    highlights: list[tuple[int, int]]


# It gives None if the message turns out not to match.
Excerpter = Callable[[Match, Message], Excerpt | None]


def excerpt_with_all(terms: Sequence[Term], message: Message) -> Excerpt | None:
    text = all_text(message)
    return Excerpt("all", *snippet(text, terms, _SNIPPET_WIDTH)) if has_prefixes(text, terms) else None


def excerpt_with_some(terms: Sequence[Term], message: Message) -> Excerpt | None:
    text = all_text(message)
    possible = [term for term in terms if has_prefixes(text, [term])]
    excerpt = Excerpt("some", *snippet(text, possible, _SNIPPET_WIDTH))
    was_offered_for_near_prefix = len(possible) < len(terms) and not excerpt.highlights
    return None if was_offered_for_near_prefix else excerpt


def excerpt_of_passage(terms: Sequence[Term], number: int, message: Message) -> Excerpt | None:
    """For a message whose passage of that number is near in meaning. It may have been amended since."""
    passages = passages_of(text_of(message))
    if number >= len(passages):
        return None
    opening = "…" if number > 0 else ""
    closing = "…" if number + 1 < len(passages) else ""
    return Excerpt("meaning", *snippet(opening + passages[number] + closing, terms, PASSAGE_CHARACTERS + 2))


def is_taken_back(hit: Hit) -> bool:
    return "abandoned" in hit or "status" in hit


async def read_hits(reader: SessionReader, matches: Sequence[Match], excerpter: Excerpter) -> list[Hit]:
    """Those of the matches that hold up against the logs, in the same order. Each log is read once."""
    seqs_by_session: dict[str, list[int]] = {}
    for match in matches:
        seqs_by_session.setdefault(match.session_id, []).append(match.seq)
    hits: dict[Match, Hit] = {}
    for session_id, seqs in seqs_by_session.items():
        with suppress(NotFound):
            for hit in await reader.read(session_id, partial(_hits_in, excerpter, seqs)):
                hits[Match(session_id, hit["seq"])] = hit
    return [hits[match] for match in matches if match in hits]


def _hits_in(excerpter: Excerpter, seqs: list[int], history: StoredHistory) -> list[Hit]:
    hits: list[Hit] = []
    other_seqs = set(seqs)
    for message in history.with_all_branches().pick(seqs):
        other_seqs.discard(seq_of(message))
        if hit := _hit(history.session, message, excerpter):
            if history.session.is_abandoned(hit["seq"]):
                hit["abandoned"] = True
            hits.append(hit)
    for record in records_at(history, other_seqs):
        if hit := _hit(history.session, record, excerpter):
            hit["record"] = str(record.get("id"))
            if status := history.session.withdrawn.get(hit["seq"]):
                hit["status"] = status
            hits.append(hit)
    return hits


def records_at(history: History, seqs: set[int]) -> Iterator[Message]:
    """The records among those lines, each in a message's shape."""
    for seq in seqs:
        line = history.raw_line(seq)
        if line and "role" not in line and (record := searchable_message(line)):
            yield record


def _hit(session: Session, message: Message, excerpter: Excerpter) -> Hit | None:
    excerpt = excerpter(Match(session.id, seq_of(message)), message)
    if excerpt is None:
        return None
    return {
        "session": session.id,
        "seq": seq_of(message),
        "match": excerpt.match,
        "snippet": excerpt.text,
        "matches": [list(highlight) for highlight in excerpt.highlights],
        "role": message["role"],
        "timestamp": message.get("timestamp", ""),
        "title": session.title,
        "key": session.key,
        "agent": message.get("agent", session.agent),
        "project": session.project,
    }
