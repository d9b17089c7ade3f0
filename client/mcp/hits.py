"""The results of searches, masked, and without those that match only under a mask."""

from contextlib import suppress
from typing import Any

from ...protocol.errors import NotFound
from ...protocol.secrets.matching import Query
from ..display.text import record_as_message
from .masking import Masker
from .quotation import message_text
from .scope import Scope

# The daemon gives no more.
_MOST_HITS = 10_000


async def masked_search(scope: Scope, masker: Masker, query: str, limit: int, filters: dict[str, Any]) -> Any:
    """Call `search`. What is left out counts towards no limit, so that paging does not show it either.

    The result also has `unread`, the sessions whose hits are left out because their secrets are not known yet.
    """
    if not masker.is_on:
        return await scope.call("search", query=query, limit=limit, **filters) | {"unread": set[str]()}
    terms = Query(query)
    asked = limit
    # By session and seq. A hit that is left out is None.
    judged: dict[tuple[str, int], Any] = {}
    while True:
        found = await scope.call("search", query=query, limit=asked, **filters)
        unread = await masker.try_to_read(hit["session"] for hit in found["hits"])
        hits: list[Any] = []
        for hit in found["hits"]:
            if hit["session"] in unread:
                continue
            place = (hit["session"], hit["seq"])
            if place not in judged:
                judged[place] = await _masked_hit(scope, masker, terms, hit)
            if judged[place]:
                hits.append(judged[place])
        if len(hits) >= limit or len(found["hits"]) < asked or asked == _MOST_HITS or unread:
            return found | {"hits": hits[:limit], "unread": unread}
        asked = min(2 * asked, _MOST_HITS)


async def _masked_hit(scope: Scope, masker: Masker, query: Query, hit: Any) -> Any:
    """Mask a hit's whole message, since its snippet may begin inside a secret or after its name."""
    message = await _message_at(scope, hit["session"], hit["seq"])
    if message is None:
        return None
    (masked_message,) = await masker.messages([message])
    text = message_text(message)
    masked = message_text(masked_message)
    if not query.still_matches(text, masked):
        return None
    snippet = hit["snippet"] if masked == text else query.excerpt(masked)
    return hit | {"snippet": snippet, "title": await masker.excerpt(hit["title"], hit["session"])}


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


async def without_masked_matches(masker: Masker, query: str, any_word: bool, recollection: Any) -> Any:
    """Take out of the result of `memory.recall` the items that match only under a mask."""
    terms = Query(query)
    items = recollection["items"]
    await masker.read(filter(None, (item["source"]["session"] for item in items)))
    masked_texts = await masker.whole([item["content"] for item in items])

    def is_shown(text: str, masked: str) -> bool:
        if any_word:
            return text == masked or terms.has_a_word_in(masked)
        return terms.still_matches(text, masked)

    shown = [item for item, masked in zip(items, masked_texts, strict=True) if is_shown(item["content"], masked)]
    return {"items": shown, "more": recollection["more"] and bool(shown)}
