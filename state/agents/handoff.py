"""Preparing a conversation for another agent: no reasoning, no boilerplate, and every call paired."""

from collections.abc import Iterator, Sequence
from copy import copy

from ...protocol.jsontext import Object, dumps, is_object
from ...protocol.times import format_time, parse_time
from ..context.images import inline_image
from ..context.providers.calls import with_valid_ids
from ..context.providers.parts import with_supported_parts
from ..context.tags import is_one_quotation, tagged
from ..log.events import WrittenOut
from ..log.messages import Message, arguments_text, is_heartbeat, is_text, seq_of, text_of
from ..log.spans import Span
from ..sessions.history import History
from ..sessions.session import Session
from ..tokens.counter import CAUTIOUS, ROUGH, TokenCounter

# The longest call id that every provider takes.
_ID_LENGTH = 40


class _TranscriptCounter(TokenCounter):
    """A counter of messages as an agent's transcript has them, which says more about a call than a log does."""

    def message(self, message: Message) -> int:
        tokens = super().message(message)
        for call in message.get("tool_calls", ()):
            # The result names its tool too.
            tokens += self.text(call["name"])
            if not is_object(call["arguments"]):
                # They are put into an object, where a text needs escapes.
                wrapped = dumps({"input": call["arguments"]}).decode()
                tokens += max(0, self.text(wrapped) - self.text(arguments_text(call)))
        return tokens


COUNTER = _TranscriptCounter(CAUTIOUS.text)


def without_noise(history: History) -> Session:
    """Return the session as if its heartbeat turns and its agent's boilerplate had been taken back."""
    session = copy(history.session)
    spans = list(session.abandoned)
    in_heartbeat = False
    for message in history.forward():
        in_heartbeat = is_heartbeat(message, in_heartbeat)
        if in_heartbeat or message.get("_sd", {}).get("boilerplate"):
            spans.append(Span(seq_of(message), seq_of(message)))
            session.total_tokens -= ROUGH.message(message)
    session.abandoned = tuple(sorted(spans))
    return session


def prepare(message: Message) -> Message:
    """Return a message as another agent can take it, with text that no person typed tagged as such."""
    if message["role"] == "system":
        # The agent has a system prompt of its own, so ours becomes a turn.
        return _as_tagged_turn(message, "earlier_instructions")
    if message["role"] == "user" and "origin" in message and not is_one_quotation(text_of(message)):
        return _as_tagged_turn(message, "added_by_program")
    if message.get("_sd", {}).get("saved_output") and not isinstance(message["content"], str):
        # The first agent's model saw only the preview, and the whole would crowd out the conversation.
        message = {**message, "content": message["content"][:-1]}
    return with_supported_parts(_is_user_picture, message)


def _as_tagged_turn(message: Message, tag: str) -> Message:
    return {**message, "role": "user", "content": tagged(tag, text_of(message)), "origin": "injected"}


def _is_user_picture(message: Message, part: Object) -> bool:
    return message["role"] == "user" and inline_image(part) is not None


def preface(sessions: Sequence[Session], agent_label: str | None) -> Message:
    """Return the message that opens a moved conversation, and says which agent and sessions it comes from."""
    ids = ", then ".join(session.id for session in sessions)
    where = f"in {agent_label}" if agent_label else "elsewhere"
    text = (
        f"What follows was said {where}, and may name tools"
        f" that you do not have. It is the session {ids}. Where a message is cut or summarized,"
        " `sessions show ID --around SEQ` prints it."
    )
    return {"role": "user", "content": tagged("moved_conversation", text), "origin": "injected"}


def finalize(messages: list[Message], now: int) -> Iterator[Message]:
    """Yield the messages with ids that any provider takes, times that never run backwards, and no empty turn."""
    times = (parse_time(message["timestamp"]) for message in messages if "timestamp" in message)
    first_time = next(times, now)
    latest = min(first_time, now)
    for message in with_valid_ids(messages, _ID_LENGTH):
        if "timestamp" in message:
            latest = min(max(latest, parse_time(message["timestamp"])), now)
        if not _is_empty_turn(message):
            yield {**message, "timestamp": format_time(latest)}


def _is_empty_turn(message: Message) -> bool:
    if message["role"] == "tool" or message.get("tool_calls"):
        return False
    content = message["content"]
    has_picture = not isinstance(content, str) and not all(map(is_text, content))
    return not has_picture and not text_of(message).strip()


def mark_session(session: Session, messages: list[Message]) -> list[Message]:
    """Return the messages, each marked with the session that it is from, which `written_out` reads."""
    return [{**message, "_sd": {"session": session.id}} for message in messages]


def written_out(session_id: str, originals: dict[str, Message | None]) -> WrittenOut:
    """Return the event that tells this session's log where each message of a transcript that we wrote came from.

    `originals` are the `mark_session` messages, by the ids that they have in the transcript.
    """
    own_seqs = dict.fromkeys(originals, 0)
    earlier: dict[str, tuple[str, int]] = {}
    for transcript_id, original in originals.items():
        if not original:
            continue
        from_session = original.get("_sd", {}).get("session", "")
        seq = seq_of(original)
        if from_session == session_id:
            own_seqs[transcript_id] = seq
        elif seq:
            earlier[transcript_id] = (from_session, seq)
    return WrittenOut(own_seqs, earlier)
