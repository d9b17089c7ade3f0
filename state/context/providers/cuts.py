"""Where a context differs from its log. What a provider ties to other messages may not outlast that."""

from ...log.messages import Message, seq_of
from ...sessions.history import History


def is_clipped(message: Message) -> bool:
    return bool(message.get("_sd", {}).get("clipped"))


def last_left_out(context: list[Message], history: History) -> Message | None:
    """Return the newest message of the conversation that the context lacks, if any. System messages do not count."""
    seqs = set(map(seq_of, context))
    turns = (message for message in history.backward() if message["role"] != "system")
    return next((message for message in turns if seq_of(message) not in seqs), None)


def is_whole(context: list[Message], history: History) -> bool:
    """Whether the context has all of the conversation, uncut."""
    return not any(map(is_clipped, context)) and last_left_out(context, history) is None
