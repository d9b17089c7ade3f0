"""An append's batch of messages on its way into a session, whether that is an old one or a new one."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct

from ...protocol.methods.sessions import Append
from ...protocol.results.sessions import Effect
from ...protocol.settings import Settings
from ...state.log.messages import Message
from ...state.sessions import lifecycle
from ...state.sessions.change import Change
from ..runtime.threads import in_thread_if
from .admission import Admission
from .resends import Place


class Request(Struct, frozen=True):
    """An append, with its messages in the log's shape."""

    params: Append
    messages: list[Message]
    client: str
    is_large: bool


class Stored(Struct, frozen=True):
    """Where the last of an append's messages is, and what the append did. For a resend, only the log says what."""

    place: Place
    effect: Effect | None = None


async def add_messages(
    admission: Admission,
    change: Change,
    request: Request,
    messages: list[Message],
    settings: Settings,
    brief: Message | None = None,
) -> None:
    """Admit those of the request's messages that are new, and the brief that a new session begins with."""
    marked = await admission.with_provenance(messages, change.session, request.client, settings)
    if brief:
        # A system message is the session's prompt only if nothing was said before it.
        marked.insert(len(leading_system_messages(marked)), brief)

    def admit() -> None:
        for message in marked:
            lifecycle.admit(change, message, change.now)

    await in_thread_if(request.is_large, admit)


def finish(change: Change, params: Append, effect: Effect) -> Stored:
    """Mark the batch with what a resend needs in order to get the same reply."""
    change.set_idempotency_key(params.once)
    if effect != "continued":
        change.mark_last_line(effect=effect)
    return Stored(Place(change.session, change.session.last_turn_seq), effect)


def leading_system_messages(messages: Sequence[Message]) -> list[Message]:
    return list(takewhile(lambda message: message["role"] == "system", messages))
