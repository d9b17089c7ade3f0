"""When a session is owed an action. The change that gives cause for one also records it, so no crash comes between."""

from hashlib import blake2b

from ..protocol.jsontext import Object
from ..protocol.limits import ERROR_CHARACTERS
from ..protocol.rules import Policy
from ..protocol.times import parse_time
from .log import events
from .sessions.change import Change
from .sessions.settings import settings_of

_ACTION_BY_STATUS: dict[str, events.ActionName] = {"idle": "on_idle", "archived": "on_archive"}
_CAUSES = frozenset(("state", "compaction", "compaction_failed"))


def event_id(*parts: object) -> str:
    """The id of the event that these parts tell from all others."""
    return "event-" + blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def record_due(change: Change, policy: Policy) -> None:
    """Record the actions that the lines of a change call for. Call it once, when the change is otherwise complete."""
    if change.is_import:
        return
    causes = [line for line in change.lines if line.get("type") in _CAUSES]
    for line in causes:
        if line["type"] == "state":
            _record_transition(change, policy, line)
        elif line["type"] == "compaction_failed":
            record_problem(change, policy, "compaction_failed", f"compacting failed: {line['error']}")
        elif fallback := line.get("fallback"):
            record_problem(change, policy, "summarizer_failed", f"{fallback}; the built-in summary was used")


def record_problem(change: Change, policy: Policy, reason: str, problem: str) -> None:
    """Record that `on_problem` is owed, if the session has that action."""
    _record(change, policy, "on_problem", change.now, reason, problem=problem[:ERROR_CHARACTERS])


def record_arrival(change: Change) -> None:
    """Settle what a new session's log says that it is owed. That is an export's, and so another store's to run."""
    if through := change.session.owed_action_seq:
        change.record(events.ActionsSettled(through, "imported"))


def _record_transition(change: Change, policy: Policy, line: Object) -> None:
    # To come back from a compaction is no transition, unless the session has moved on meanwhile.
    source = change.before.status_before_compaction if line["from"] == "compacting" else line["from"]
    action = _ACTION_BY_STATUS.get(line["to"])
    if action and source != line["to"]:
        _record(change, policy, action, parse_time(line["timestamp"]), line["reason"], source, line["to"])


def _record(
    change: Change,
    policy: Policy,
    action: events.ActionName,
    at: int,
    reason: str,
    source: str | None = None,
    to: str | None = None,
    problem: str | None = None,
) -> None:
    session = change.session
    if getattr(settings_of(session, policy), action) is None:
        return
    # A seq alone would come again in a log that was put back from a backup.
    event = event_id(session.id, session.last_seq, at)
    due = events.ActionDue(event, action, reason, session.last_key, session.agent, source, to, problem, session.project)
    change.record(due, at)
