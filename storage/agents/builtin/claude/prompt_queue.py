"""Claude Code's queue of what arrives while it works, replayed from the transcript's `queue-operation` records.

`enqueue` has the text. After `dequeue` it comes again as a user record. After `remove` it has gone to the model in the
middle of a turn, and only newer versions write it again, as an attachment, before or after the `remove`. `popAll` and
`popOne` give it back to be edited. Older versions do not say which text an operation took.
"""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256

from .....protocol.jsontext import Object, dumps
from ...fields import as_text
from ...parts import parts_in, text_in
from .user_text import user_input_of

_OPERATIONS = ("", "enqueue", "dequeue", "remove", "popAll", "popOne")
# The reasons for a `remove`: those with which the text went to the model, and those with which it did not.
_DELIVERED = ("", "absorbed_mid_turn")
_WITHDRAWN = ("cleared_on_cancel", "delivered_to_agent", "dropped_by_hook", "not_carried_to_background", "pulled_back")


@dataclass(eq=False)
class Queued:
    """A prompt or a notice in the queue."""

    blocks: list[Object]
    text: str
    # Whether a person typed it. One whose content was not recorded counts as typed.
    is_prompt: bool
    # When it was queued.
    timestamp: str
    # The id of its message, once it has gone to the model.
    id: str = ""


def unknown_operation(record: Object) -> str | None:
    """A name for the record's operation, if that is one that is not understood."""
    operation = as_text(record.get("operation"))
    reason = as_text(record.get("reason"))
    if operation not in _OPERATIONS:
        return operation
    if operation == "remove" and reason not in _DELIVERED + _WITHDRAWN:
        return f"remove/{reason}"
    return None


class PromptQueue:
    """What waits in the queue, and what has gone from it to the model with no record of its own."""

    def __init__(self) -> None:
        self._waiting: list[Queued] = []
        self._delivered: list[Queued] = []
        # The texts whose attachments have come before their `remove`.
        self._attached: list[str] = []
        # What each `dequeue` is presumed to have taken, until its user record shows.
        self._dequeued: list[Queued] = []

    @property
    def has_prompts(self) -> bool:
        """Whether a prompt waits, which a read that began here would not know of."""
        return any(queued.is_prompt for queued in self._waiting)

    def lacks_subject_of(self, record: Object) -> bool:
        """Whether the record removes a text that neither it nor the queue has."""
        return record.get("operation") == "remove" and not record.get("content") and not self._waiting

    def apply(self, record: Object) -> None:
        operation = record.get("operation")
        named = _queued_in(record)
        if operation == "enqueue":
            self._waiting.append(named)
        elif operation == "dequeue" and self._waiting:
            self._dequeued.append(self._take_first(_order_between_turns))
        elif operation == "remove":
            self._remove(named, as_text(record.get("reason")))
        elif operation in ("popAll", "popOne"):
            self._pop(named, takes_all=operation == "popAll")

    def note_attachment(self, blocks: list[Object]) -> Queued | None:
        """Take note that a queued text has a record of its own. Returns its entry, if that was already removed."""
        text = _text_of(blocks)
        delivered = _take(self._delivered, text)
        if delivered is None:
            self._attached.append(text)
        return delivered

    def note_user_record(self, blocks: list[Object], prompt_time: str | None) -> Queued | None:
        """Take note of a user record that may have come from the queue. Returns its entry, if that was removed.

        Only a prompt has a `prompt_time`.
        """
        text = _text_of(blocks)
        arrived = _take(self._dequeued, text)
        if arrived is None:
            if delivered := _take(self._delivered, text):
                return delivered
            arrived = _take(self._waiting, text)
            if arrived and self._dequeued:
                # Older versions give prompts no priority, so the one that was presumed to have left still waits.
                self._waiting.insert(0, self._dequeued.pop())
        if prompt_time is not None and (arrived or not self._dequeued):
            # Prompts leave in order, so an older one that still waits was lost when Claude Code was killed.
            since = arrived.timestamp if arrived else prompt_time
            self._waiting = [queued for queued in self._waiting if not queued.is_prompt or queued.timestamp >= since]
        return None

    def take_delivered(self) -> list[Queued]:
        """Give up what has gone to the model with no record of its own."""
        delivered, self._delivered = self._delivered, []
        return delivered

    def note_reply(self) -> None:
        """Take note that the model answers, so all that was taken from the queue before has been written."""
        self._dequeued = []
        waiting_texts = {queued.text for queued in self._waiting}
        self._attached = [text for text in self._attached if text in waiting_texts]

    def _remove(self, named: Queued, reason: str) -> None:
        if named.text:
            removed = _take(self._waiting, named.text) or _take(self._waiting, "") or named
        else:
            removed = self._take_first(_order_within_a_turn) if self._waiting else named
        if not removed.blocks:
            removed = named
        if removed.text in self._attached:
            self._attached.remove(removed.text)
        elif removed.blocks and reason in _DELIVERED:
            # The line's number would not do, since it differs in a copy of the transcript.
            removed.id = f"queued-{sha256(dumps([named.timestamp, removed.text])).hexdigest()[:24]}"
            self._delivered.append(removed)

    def _pop(self, named: Queued, takes_all: bool) -> None:
        """Drop what went back to be edited, which a notice never does."""
        prompts = [queued for queued in self._waiting if queued.is_prompt]
        if takes_all:
            self._waiting = [queued for queued in self._waiting if not queued.is_prompt]
        elif not (named.text and _take(self._waiting, named.text)) and prompts:
            self._waiting.remove(prompts[-1])

    def _take_first(self, order: Callable[[Queued], int]) -> Queued:
        """Remove the oldest of the entries that come first in this order."""
        first = min(self._waiting, key=order)
        self._waiting.remove(first)
        return first


def _order_between_turns(queued: Queued) -> int:
    """Prompts go before notices."""
    return 0 if queued.is_prompt else 1


def _order_within_a_turn(queued: Queued) -> int:
    """A slash command waits for the turn's end."""
    return 2 if queued.text.startswith("/") else _order_between_turns(queued)


def _queued_in(record: Object) -> Queued:
    blocks = parts_in(record.get("content") or [])
    is_prompt = not blocks or bool(user_input_of(blocks, record).typed)
    return Queued(blocks, _text_of(blocks), is_prompt, as_text(record.get("timestamp")))


def _text_of(blocks: list[Object]) -> str:
    return "\n".join(filter(None, map(text_in, blocks))).strip()


def _take(entries: list[Queued], text: str) -> Queued | None:
    """Remove and return the first entry that has this text."""
    for index, queued in enumerate(entries):
        if queued.text == text:
            return entries.pop(index)
    return None
