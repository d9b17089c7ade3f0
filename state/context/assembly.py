"""What went into a context, with none of its text."""

from collections.abc import Iterable

from ..compaction.summary import OUR_TAGS
from ..log.events import Assembled
from ..log.messages import Message, text_of


def spans_of(seqs: Iterable[int]) -> tuple[tuple[int, int], ...]:
    spans: list[tuple[int, int]] = []
    for seq in sorted(set(seqs)):
        spans.append((spans.pop()[0] if spans and spans[-1][1] == seq - 1 else seq, seq))
    return tuple(spans)


def of_context(name: str, messages: list[Message], budget: int, tokens: int, agent: str | None) -> Assembled:
    added = [message for message in messages if "seq" not in message]
    marks = {mark: value for message in added for mark, value in message.get("_sd", {}).items()}
    return Assembled(
        id=name,
        of="context",
        budget=budget,
        tokens=tokens,
        seqs=spans_of(message["seq"] for message in messages if "seq" in message),
        agent=agent,
        recalled=tuple(marks.get("recalled", ())),
        summarized=any(text_of(message).startswith(OUR_TAGS[0]) for message in added),
        memories=tuple(marks.get("memories", ())),
        notes=marks.get("notes"),
    )
