"""A conversation as another agent can be given it: no reasoning, no boilerplate, and every call paired."""

from collections.abc import Iterator, Sequence
from copy import copy

from ...protocol.jsontext import Object
from ...protocol.times import format_time, parse_time
from ..compaction.summary import OUR_TAGS
from ..context.providers import carrying, inline_image, with_valid_ids
from ..log.events import WrittenOut
from ..log.messages import Message, is_heartbeat, is_text, seq_of, text_of
from ..sessions.history import History
from ..sessions.session import Session
from ..tokens.counter import ESTIMATE

# The longest call id that every provider takes.
_ID_LENGTH = 40


def without_noise(history: History) -> Session:
    """The session as if its heartbeat turns, and what its agent told the model of itself, had been taken back."""
    session = copy(history.session)
    spans, in_heartbeat = list(session.abandoned), False
    for message in history.forward():
        in_heartbeat = is_heartbeat(message, in_heartbeat)
        if in_heartbeat or message.get("_sd", {}).get("boilerplate"):
            spans.append((seq_of(message), seq_of(message)))
            session.total_tokens -= ESTIMATE.message(message)
    session.abandoned = tuple(sorted(spans))
    return session


def _is_picture(message: Message, part: Object) -> bool:
    return message["role"] == "user" and inline_image(part) is not None


def prepare(message: Message) -> Message:
    """Text that no person typed says so. An agent has a system prompt of its own, so ours becomes a turn."""
    is_added = message["role"] == "user" and "origin" in message and not text_of(message).startswith(OUR_TAGS)
    if is_added or message["role"] == "system":
        tag = "added_by_program" if is_added else "earlier_instructions"
        return {**message, "role": "user", "content": f"<{tag}>\n{text_of(message)}\n</{tag}>", "origin": "injected"}
    return carrying(_is_picture)(message)


def preface(sessions: Sequence[Session], whence: str | None) -> Message:
    ids = ", then ".join(session.id for session in sessions)
    text = (
        f"<moved_conversation>\nWhat follows was said {f'in {whence}' if whence else 'elsewhere'}, and may name tools"
        f" that you do not have. It is the session {ids}. Where a message is cut or summarized,"
        " `sessions show ID --around SEQ` prints it.\n</moved_conversation>"
    )
    return {"role": "user", "content": text, "origin": "injected"}


def finished(messages: list[Message], now: int) -> Iterator[Message]:
    """With ids that any provider takes, times that never run backwards, and no empty turn."""
    latest = min(next((parse_time(one["timestamp"]) for one in messages if "timestamp" in one), now), now)
    for message in with_valid_ids(messages, _ID_LENGTH):
        if "timestamp" in message:
            latest = min(max(latest, parse_time(message["timestamp"])), now)
        content = message["content"]
        has_picture = not isinstance(content, str) and not all(map(is_text, content))
        if text_of(message).strip() or has_picture or message.get("tool_calls") or message["role"] == "tool":
            yield {**message, "timestamp": format_time(latest)}


def marked(session: Session, messages: list[Message]) -> list[Message]:
    """Each with the session that it is from, for `written_out`."""
    return [{**message, "_sd": {"session": session.id}} for message in messages]


def written_out(session_id: str, originals: dict[str, Message | None]) -> WrittenOut:
    """The event for this session's log. `originals` are by their ids in the transcript."""
    origins = {
        name: (one.get("_sd", {}).get("session", ""), seq_of(one)) if one else ("", 0)
        for name, one in originals.items()
    }
    return WrittenOut(
        {name: seq if session == session_id else 0 for name, (session, seq) in origins.items()},
        {name: (session, seq) for name, (session, seq) in origins.items() if seq and session != session_id},
    )
