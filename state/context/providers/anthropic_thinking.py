"""Which of Claude's thinking blocks can be sent back.

The API refuses a block if the system prompt or any message before it has changed since it was made
(platform.claude.com/docs/en/build-with-claude/preserved-thinking). A reply is taken to have been made from the context
that was last built before it, and the messages appended since. So it is stored with that context's *digest*. For a
reply that has none, the log has to tell.
"""

import hashlib
from itertools import takewhile

from ....protocol.jsontext import Object, dumps
from ...compaction.summary import as_messages
from ...log.messages import Message, seq_of
from ...sessions.history import History, stored_summary
from .cuts import is_clipped, last_left_out
from .parts import parts_of, text_part


class _Digest:
    """A hash of a context's system prompt and of its turns so far."""

    def __init__(self, context: list[Message]) -> None:
        system_contents = [dumps(message["content"]) for message in context if message["role"] == "system"]
        # As in the request, one that is repeated counts where it was last sent.
        self._hash = hashlib.blake2b(b"".join(dict.fromkeys(reversed(system_contents))), digest_size=8)

    def add(self, turn: Message) -> None:
        self._hash.update(dumps([turn.get(name) for name in ("role", "content", "tool_calls", "is_error")]))

    @property
    def value(self) -> str:
        return self._hash.hexdigest()


def digest_of(context: list[Message]) -> str:
    digest = _Digest(context)
    for message in context:
        if message["role"] != "system":
            digest.add(message)
    return digest.value


def has_thinking(message: Message) -> bool:
    return message["role"] == "assistant" and any(map(_is_thinking, parts_of(message)))


def _is_thinking(part: Object) -> bool:
    return part.get("type") == "redacted_thinking" or (part.get("type") == "reasoning" and bool(part.get("signature")))


def without_stale_thinking(context: list[Message], history: History) -> list[Message]:
    """Return the context with only the thinking whose prefix is as it was when the thinking was made."""
    if not any(map(has_thinking, context)):
        return context
    left_out = last_left_out(context, history)
    left_out_seq = seq_of(left_out) if left_out else 0
    fresh_by_log = _fresh_by_log(context, history, left_out_seq)

    digest = _Digest(context)
    # The digests of the contexts from which the turns so far can be reached by appending alone.
    origins: set[str] = set() if left_out else {digest.value}
    reconciled: list[Message] = []
    for message in context:
        if message["role"] == "system":
            reconciled.append(message)
            continue
        is_pinned_apart = 0 < seq_of(message) < left_out_seq
        made_from = message.get("_sd", {}).get("context")
        is_fresh = seq_of(message) in fresh_by_log if made_from is None else str(made_from) in origins
        is_stale = has_thinking(message) and not is_fresh
        turn = _without_thinking(message) if is_stale else message
        reconciled.append(turn)

        digest.add(turn)
        if is_stale or is_pinned_apart or not _is_as_logged(message):
            origins.clear()
        if is_stale and seq_of(message) in fresh_by_log:
            # Each block is also tied to the block before it.
            fresh_by_log.clear()
        if not is_pinned_apart:
            origins.add(digest.value)
    return reconciled


def _is_as_logged(message: Message) -> bool:
    return "seq" in message and not is_clipped(message)


def _without_thinking(message: Message) -> Message:
    """Empty text takes each block's place, so that the other parts keep their positions."""
    return {**message, "content": [text_part("") if _is_thinking(part) else part for part in parts_of(message)]}


def _fresh_by_log(context: list[Message], history: History, left_out_seq: int) -> set[int]:
    """Return the seqs of the replies whose prefix is unchanged, if each was made from all that the log then had.

    That is the last compaction's summary, if any, and every message since, under today's system prompt.
    """
    session = history.session
    compaction = session.compaction
    kept_from = compaction.kept_from if compaction else 0
    summaries = [message["content"] for message in as_messages(stored_summary(history))]
    contents = [message["content"] for message in context if "seq" not in message]
    has_compactions_front = left_out_seq < max(kept_from, 1) and all(summary in contents for summary in summaries)
    # A coding agent's replies were made under its own system prompt, which is not in the log.
    if session.source or not has_compactions_front:
        return set()

    changed_at = max(compaction.seq if compaction else 0, _system_changed_at(history, left_out_seq))
    fresh: set[int] = set()
    for message in context:
        is_cut_by_compaction = 0 < seq_of(message) <= kept_from
        if not (_is_as_logged(message) or is_cut_by_compaction or message["content"] in summaries):
            break
        if seq_of(message) > changed_at:
            fresh.add(seq_of(message))
    return fresh


def _system_changed_at(history: History, left_out_seq: int) -> int:
    """Return the seq from which every system message has been the same, looking back as far as a context reaches."""
    changed_at = 0
    latest = None
    for message in takewhile(lambda message: seq_of(message) > left_out_seq, history.backward()):
        if message["role"] != "system":
            continue
        if latest is not None and message["content"] != latest:
            break
        latest = message["content"]
        changed_at = seq_of(message)
    return changed_at
