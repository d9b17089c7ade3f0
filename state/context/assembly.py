"""The event that records what went into a context, with none of its text."""

from ...protocol.jsontext import Object
from ..log.events import Assembled
from ..log.messages import Message, text_of
from ..log.spans import spans_of
from .tags import SUMMARY_TAG


def context_assembly(name: str, messages: list[Message], budget: int, tokens: int, agent: str | None) -> Assembled:
    """Return the `assembly` event for a context, with `name` as its id."""
    injected = [message for message in messages if "seq" not in message]
    # Each injected message says in `_sd` what it quotes.
    quoted: Object = {}
    for message in injected:
        quoted.update(message.get("_sd", {}))
    return Assembled(
        id=name,
        of="context",
        budget=budget,
        tokens=tokens,
        seqs=spans_of(message["seq"] for message in messages if "seq" in message),
        agent=agent,
        recalled=tuple(quoted.get("recalled", ())),
        summarized=any(text_of(message).startswith(SUMMARY_TAG) for message in injected),
        memories=tuple(quoted.get("memories", ())),
        notes=quoted.get("notes"),
    )
