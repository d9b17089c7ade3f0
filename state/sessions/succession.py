"""What passes from a cleared session to the next under its key: its settings, its pin and its system messages."""

from collections.abc import Sequence
from typing import cast

from ...protocol.times import format_time
from ..context.exchanges import anchors_in_force
from ..log import events
from ..log.messages import Message, for_readers, seq_of
from .anchors import Anchor, earlier_version
from .change import Change
from .history import History
from .session import Session
from .system_prompts import fingerprint_of

# A resend is known in so many of the sessions that fresh starts have left behind.
_MOST_EARLIER_SESSIONS = 10
# More system messages than this in the course of a conversation are notes for single turns.
_MOST_INSTRUCTIONS = 3
_MOST_SYSTEM_MESSAGES = 20
# These fields are of one sending of a message, and not of its copy.
_NOT_COPIED = ("seq", "id", "timestamp", "pinned")


def predecessor(last_cleared: Session | None) -> Session | None:
    """The session that a new one takes over from. If it has had a successor, that was deleted, and nothing passes."""
    return None if last_cleared is None or last_cleared.has_successor else last_cleared


def left_behind(previous: Session | None) -> tuple[str, ...]:
    """The ids of the sessions that fresh starts have ended since the user last cleared the key, the latest first."""
    if previous is None or previous.cleared_by is None:
        return ()
    return (previous.id, *previous.left_behind)[:_MOST_EARLIER_SESSIONS]


def begin(change: Change, key: str, last_cleared: Session | None) -> None:
    """Open the log of a key's new session, with the settings and the pin of its predecessor."""
    previous = predecessor(last_cleared)
    key_since = None
    if last_cleared and last_cleared.key_since >= change.now:
        # The clock was set back. A key's sessions must stay in their order.
        key_since = format_time(last_cleared.key_since + 1)
    header = events.Header(
        format=events.LOG_FORMAT,
        id=change.session.id,
        key=key,
        key_since=key_since,
        previous=previous.id if previous else None,
        left_behind=left_behind(previous),
    )
    change.record(header)
    if previous and previous.settings:
        change.record(events.Configured(previous.settings))
    if previous and previous.pinned:
        change.record(events.Pinned(True))


def note_successor(change: Change) -> None:
    """Record in a cleared session's log that the next under its key has begun."""
    if change.session.key is None and not change.session.has_successor:
        change.record(events.Succeeded())


def system_messages(history: History, brought: Sequence[Message]) -> list[Message]:
    """Copies of the system messages that pass to the next session, whose first append has `brought` its own."""
    session = history.session
    # An agent's transcript has that agent's prompt, which is not for another program's model.
    if session.source:
        return []
    # A program that clears a key knows that it begins anew, so what it sends then is all that it wants.
    if brought and session.cleared_by is None:
        return []
    lasting = _lasting_system_messages(history)
    if len(brought) >= len(lasting):
        return []
    fingerprints = [fingerprint_of(message) for message in brought]
    replaced = [earlier_version(session.anchors, fingerprint, session.last_seq) for fingerprint in fingerprints]
    return [
        _copy(message, anchor)
        for message, anchor in lasting
        if anchor not in replaced and not any(map(fingerprint_of(message).is_copy_of, fingerprints))
    ]


def _lasting_system_messages(history: History) -> list[tuple[Message, Anchor]]:
    """The latest version of each system message that is in force and was not for one turn, in a context's order."""
    in_force = anchors_in_force(history)
    last_said_seq = history.session.last_said_seq
    # One that came after the last thing said is for the turn that is about to begin.
    instructions = [
        seq
        for seq, anchor in in_force.items()
        if anchor.versions and not anchor.versions.is_prompt and anchor.versions.last_seq < last_said_seq
    ]
    notes = set(instructions) if len(instructions) > _MOST_INSTRUCTIONS else set[int]()
    messages = (message for message in history.pick(sorted(in_force.keys() - notes)) if message["role"] == "system")
    lasting = [(message, in_force[seq_of(message)]) for message in messages]
    lasting.sort(key=lambda pair: pair[1].versions.place if pair[1].versions else pair[1].seq)
    half = _MOST_SYSTEM_MESSAGES // 2
    del lasting[half:-half]
    return lasting


def _copy(message: Message, anchor: Anchor) -> Message:
    copy = cast("Message", {name: value for name, value in for_readers(message).items() if name not in _NOT_COPIED})
    if given := message.get("_sd", {}).get("given"):
        copy["_sd"] = {**copy.get("_sd", {}), "given": given}
    if not anchor.is_system:
        copy["pinned"] = True
    return copy
