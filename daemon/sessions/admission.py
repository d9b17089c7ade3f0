"""The checks and marks that a caller's messages pass on their way into a session."""

import asyncio
from collections.abc import Callable, Sequence

from ...protocol.errors import Conflict
from ...protocol.escapes import id_argument
from ...protocol.json_size import ValueBudget
from ...protocol.json_slices import rough_size
from ...protocol.jsontext import Object
from ...protocol.settings import Settings
from ...state.log.lookups import idempotency_name
from ...state.log.message_limits import check_limits
from ...state.log.messages import Message, is_resend_of
from ...state.log.normalization import normalize, normalize_item
from ...state.log.responses_items import is_item
from ...state.log.validation import BadField
from ...state.sessions.session import Session
from ...storage.sessions.queries import SessionQueries
from ..context.sent import SentContexts
from ..runtime.config import LiveConfig
from .generations import Generations

# Less than this takes less time than handing it to a thread does. More would hold up other clients.
_MANY_MESSAGES = 20
_MANY_BYTES = 16_000
_CLIENT_CHARACTERS = 200


class Admission:
    """The gate for a caller's messages: whether a session takes them, and the provenance that they are stored with."""

    def __init__(
        self, config: LiveConfig, generations: Generations, sent: SentContexts, is_followed: Callable[[Session], bool]
    ) -> None:
        self._config = config
        self._generations = generations
        self._sent = sent
        self.is_followed = is_followed

    def outside_owner(self, session: Session) -> str | None:
        """Which other program has the conversation, if any. It would never learn of a change that was made here."""
        if self.is_followed(session):
            return f"followed from {session.agent}"
        if session.has_plugin and session.source:
            return "kept by OpenClaw's plugin"
        if session.binding:
            return f"kept for {session.binding.space}"
        return None

    def check_is_ours(self, session: Session) -> None:
        if owner := self.outside_owner(session):
            advice = f"`sessions fork {id_argument(session.id)}` gives a copy that does"
            raise Conflict(f"{session.id} is {owner}, and takes no appends; {advice}")

    async def with_provenance(
        self, messages: Sequence[Message], session: Session, client: str, settings: Settings | None = None
    ) -> list[Message]:
        """Copies of the messages, marked with their sender, their context, and the session's settings by now.

        A caller that has those `settings` already gives them.
        """
        provenance = {
            "client": client[:_CLIENT_CHARACTERS],
            "settings": await self._generations.hash_of(settings or self._config.settings_of(session)),
        }

        if len(messages) >= _MANY_MESSAGES:
            return await asyncio.to_thread(self._marked, session.id, messages, provenance)
        return self._marked(session.id, messages, provenance)

    def _marked(self, session_id: str, messages: Sequence[Message], provenance: Object) -> list[Message]:
        copies: list[Message] = []
        for given in messages:
            message = self._sent.marked(session_id, given)
            copies.append({**message, "_sd": message.get("_sd", {}) | provenance})
        return copies


def is_large(messages: Sequence[Object]) -> bool:
    """Whether the work on a batch belongs in a thread."""
    return len(messages) >= _MANY_MESSAGES or rough_size(messages, _MANY_BYTES) >= _MANY_BYTES


def normalize_batch(given: Sequence[Object]) -> list[Message]:
    """A request's messages in the log's shape. One that is in the batch twice is kept once."""
    messages: list[Message] = []
    by_id: dict[str, Message] = {}
    budget = ValueBudget()
    for position, original in enumerate(given):
        try:
            normalized = normalize_item(original, budget) if is_item(original) else normalize(original, budget)
            for message in normalized:
                check_limits(message)
        except BadField as error:
            raise error.under(f"messages[{position}]") from None
        for message in normalized:
            first = by_id.setdefault(str(message["id"]), message) if "id" in message else message
            if first is message:
                messages.append(message)
            elif not is_resend_of(first, message):
                raise Conflict(f"messages[{position}].id: another message of this batch has it, with other content")
    return messages


async def seq_of_earlier_request(catalog: SessionQueries, session_id: str, once: str | None) -> int | None:
    """The seq at which a request with this idempotency key was carried out, if one was."""
    if once is None:
        return None
    seqs = await catalog.seqs_of(session_id, [idempotency_name(once)])
    return seqs.get(idempotency_name(once))


def check_expected_seq(session: Session, expected_seq: int | None) -> None:
    if expected_seq is not None and session.last_turn_seq > expected_seq:
        raise Conflict(
            f"expected_seq: {session.id} has gone on to seq {session.last_turn_seq} since"
            f" {expected_seq}; read what is new, and send again"
        )
