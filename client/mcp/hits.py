"""The results of searches, masked, and without those that match only under a mask."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

from ...protocol.errors import NotFound
from ...protocol.secrets.matching import Query, with_hidden_terms_missing, without_masked_words
from ..display.text import record_as_message
from .masking import Masker
from .quotation import message_text
from .scope import Scope

# The daemon gives no more.
_MOST_HITS = 10_000
# How often a query is asked, each time without the terms that have matched only under a mask.
_MOST_TRIES = 4
# What a hit says of its session.
_LABELS = ("title", "agent", "project")


class _Texts(NamedTuple):
    """A message's or an item's text, as it is stored and as it may be shown."""

    whole: str
    masked: str


async def masked_search(scope: Scope, masker: Masker, query: str, limit: int, filters: dict[str, Any]) -> Any:
    """Call `search`. What is left out counts towards no limit, so that paging does not show it either.

    The result also has `unread`, the sessions whose hits are left out because their secrets are not known yet.
    """
    if not masker.is_on:
        return await scope.call("search", query=query, limit=limit, **filters) | {"unread": set[str]()}
    found, left_out = await _search_once(scope, masker, query, limit, filters)
    for _ in range(_MOST_TRIES - 1):
        has_exact_hit = any(hit["match"] == "all" for hit in found["hits"])
        allowed_query = _without_guesses(query, left_out)
        if has_exact_hit or allowed_query == query:
            break
        query = allowed_query
        found, left_out = await _search_once(scope, masker, query, limit, filters)
    return found


def _without_guesses(query: str, left_out: Iterable[_Texts]) -> str:
    """The query to ask again with. Which partial matches there are would show whether a guess at a secret is right."""
    for whole, masked in left_out:
        query = with_hidden_terms_missing(query, whole, masked)
    return query


def _is_shown(query: str, texts: _Texts, has_every_word: bool) -> bool:
    if has_every_word:
        return Query(query).still_matches(*texts)
    return with_hidden_terms_missing(query, *texts) == query


async def _search_once(
    scope: Scope, masker: Masker, query: str, limit: int, filters: dict[str, Any]
) -> tuple[Any, list[_Texts]]:
    """Give the result, and the texts of the hits that it leaves out."""
    asked = limit
    # By session and seq. A hit that is left out is None.
    judged: dict[tuple[str, int], Any] = {}
    left_out: list[_Texts] = []
    while True:
        found = await scope.call("search", query=query, limit=asked, **filters)
        unread = await masker.try_to_read(hit["session"] for hit in found["hits"])
        hits: list[Any] = []
        for hit in found["hits"]:
            if hit["session"] in unread:
                continue
            place = (hit["session"], hit["seq"])
            if place not in judged:
                judged[place] = None
                texts = await _texts_of(scope, masker, hit)
                if texts and _is_shown(query, texts, has_every_word=hit["match"] == "all"):
                    judged[place] = await _masked_hit(masker, query, hit, texts)
                elif texts:
                    left_out.append(texts)
            if judged[place]:
                hits.append(judged[place])
        if len(hits) >= limit or len(found["hits"]) < asked or asked == _MOST_HITS or unread:
            return found | {"hits": hits[:limit], "unread": unread}, left_out
        asked = min(2 * asked, _MOST_HITS)


async def _texts_of(scope: Scope, masker: Masker, hit: Any) -> _Texts | None:
    """Mask a hit's whole message, since its snippet may begin inside a secret or after its name."""
    message = await _message_at(scope, hit["session"], hit["seq"])
    if message is None:
        return None
    (masked_message,) = await masker.messages([message])
    return _Texts(message_text(message), message_text(masked_message))


async def _masked_hit(masker: Masker, query: str, hit: Any, texts: _Texts) -> Any:
    snippet = hit["snippet"] if texts.masked == texts.whole else Query(query).excerpt(texts.masked)
    labels = await masker.excerpt({field: hit[field] for field in _LABELS}, hit["session"])
    return hit | labels | {"snippet": snippet}


async def _message_at(scope: Scope, session_id: str, seq: int) -> Any:
    """Return a message, or a record in the shape of one. None means that it was deleted just now."""
    with suppress(NotFound):
        page = await scope.call("session.log", session=session_id, after=seq - 1, through=seq)
        for line in page["lines"]:
            if "role" in line:
                return line
            if line["type"] == "record":
                tags = [f"#{tag}" for tag in line.get("tags", ())]
                return record_as_message(line) | {"content": " ".join([line["content"], *tags])}
    return None


async def masked_recall(scope: Scope, masker: Masker, params: dict[str, Any]) -> Any:
    """Call `memory.recall`, and leave out the items that match only under a mask."""
    query = params["query"]
    shown: list[Any] = []
    more = False
    for _ in range(_MOST_TRIES):
        found = await scope.call("memory.recall", **params | {"query": query, "mode": "best"})
        items = found["items"]
        await masker.read(filter(None, (item["source"]["session"] for item in items)))
        contents = [item["content"] for item in items]
        texts = list(map(_Texts, contents, await masker.whole(contents)))
        if params["any_word"]:
            verdicts = [_has_no_hidden_word(query, each) for each in texts]
        else:
            verdicts = [_is_shown(query, each, rank < found["exact"]) for rank, each in enumerate(texts)]
        shown = list(compress(items, verdicts))
        more = found["more"]

        left_out = [each for each, is_shown in zip(texts, verdicts, strict=True) if not is_shown]
        allowed_query = _without_words(query, left_out) if params["any_word"] else _without_guesses(query, left_out)
        if any(verdicts[: found["exact"]]) or allowed_query == query:
            break
        query = allowed_query
    return {"items": shown, "more": more and bool(shown)}


def _has_no_hidden_word(question: str, texts: _Texts) -> bool:
    return _without_words(question, [texts]) == question


def _without_words(question: str, left_out: Iterable[_Texts]) -> str:
    for whole, masked in left_out:
        question = without_masked_words(question, whole, masked)
    return question
