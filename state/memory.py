"""What memory learns from a session."""

from .compaction.extractive.notes import Notes, Said
from .log import events
from .sessions.change import Change
from .sessions.history import History, delegations_in

# The most items that memory learns from a session at one time.
MAX_LEARNINGS = 5
# The firmness of a decision. A standing instruction has more.
_DECISION_FIRMNESS = 2


def record_learning_due(change: Change, scope: str | None) -> None:
    """Record that memory is to learn from an archived session, if that has anything new.

    Call it in the batch that archives the session, so that no crash can come between the two.
    """
    session = change.session
    has_news = max(session.last_turn_seq, session.open_items_seq) > session.learned_through
    if scope and has_news and session.is_archived and not session.learning_for:
        change.record(events.LearningDue(scope))


def candidates(history: History, notes: Notes) -> list[Said]:
    """Return what memory could newly learn from a session, best first.

    That is decisions on record, then standing instructions, then decisions made only in messages, each latest first.
    """
    recorded = _recorded_decisions(history)
    # A sub-agent's instructions hold only for its task, and no person gave them.
    if history.session.relation == "subagent":
        return recorded
    return recorded + _stated_rules(history, notes)


def _recorded_decisions(history: History) -> list[Said]:
    """Return the session's own decisions on record that memory has not seen, latest first."""
    session = history.session
    decisions: list[Said] = []
    for item in reversed(session.open_items):
        if item.kind != "record":
            continue
        line = history.raw_line(item.seq)
        if line and "carried_from" not in line and line["seq"] > session.learned_through:
            decisions.append(Said(line["seq"], line["content"]))
    return decisions


def _stated_rules(history: History, notes: Notes) -> list[Said]:
    """Return the instructions and decisions in messages that memory has not seen, except in those of a delegate."""
    delegates = {line.get("to", "") for line in delegations_in(history).values()}
    firmest_first = sorted(notes.rules.values(), key=lambda rule: (-rule.firmness, -rule.said.seq))
    stated: list[Said] = []
    for rule in firmest_first:
        if rule.firmness < _DECISION_FIRMNESS or rule.said.seq <= history.session.learned_through:
            continue
        line = history.raw_line(rule.said.seq) or {}
        if line.get("agent") not in delegates:
            stated.append(rule.said)
    return stated
