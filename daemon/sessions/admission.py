"""What the methods that add to a conversation, or take from it, have in common."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

from ...protocol.errors import Conflict
from ...protocol.jsontext import Object, dumps
from ...state.log.lookups import once_name
from ...state.log.messages import Message, says_the_same
from ...state.log.normalization import normalize
from ...state.log.validation import BadField
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ..services import Services
from .loader import Sessions

T = TypeVar("T")
# Less than this takes less time than handing it to a thread does. More would hold up other clients.
_MANY_MESSAGES, _MANY_BYTES = 20, 16_000


def is_much(messages: Sequence[Object]) -> bool:
    return len(messages) >= _MANY_MESSAGES or len(dumps(messages)) >= _MANY_BYTES


async def work(in_thread: bool, task: Callable[[], T]) -> T:
    return await asyncio.to_thread(task) if in_thread else task()


def normalized(given: Sequence[Object]) -> list[Message]:
    messages: list[Message] = []
    by_id: dict[str, Message] = {}
    for n, one in enumerate(given):
        try:
            pieces = normalize(one)
        except BadField as error:
            raise error.under(f"messages[{n}]") from None
        for message in pieces:
            first = by_id.setdefault(str(message["id"]), message) if "id" in message else message
            if first is message:
                messages.append(message)
            elif not says_the_same(first, message):
                raise Conflict(f"messages[{n}].id: another message of this batch has it, with other content")
    return messages


def done_before(sessions: Sessions, session_id: str, once: str | None) -> int | None:
    """The `seq` at which a request with this token was carried out, if one was."""
    return None if once is None else sessions.catalog.message_seqs(session_id, [once_name(once)]).get(once_name(once))


def keeper_of(services: Services, session: Session) -> str | None:
    """Where another program has the conversation, a change here would be one that it never learns of."""
    if services.follower.followed.follows(session):
        return f"followed from {session.agent}"
    return f"kept for {session.binding.space}" if session.binding else None


def check_is_ours(services: Services, session: Session) -> None:
    if keeper := keeper_of(services, session):
        raise Conflict(
            f"{session.id} is {keeper}, and takes no appends; `sessions fork {session.id}` gives a copy that does"
        )


async def admitted(services: Services, change: Change, messages: Sequence[Message], client: str) -> list[Message]:
    """Each marked with who sent it, and with the settings that the session has by now."""
    origin = {
        "client": client[:200],
        "settings": await services.generations.hash_of(services.sessions.settings(change.session)),
    }
    return [{**message, "_sd": message.get("_sd", {}) | origin} for message in messages]


def check_is_current(session: Session, expected_seq: int | None) -> None:
    if expected_seq is not None and session.last_turn_seq > expected_seq:
        raise Conflict(
            f"expected_seq: {session.id} has gone on to seq {session.last_turn_seq} since"
            f" {expected_seq}; read what is new, and send again"
        )
