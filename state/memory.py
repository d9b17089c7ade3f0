"""What memory learns from a session."""

from collections.abc import Iterable
from typing import NamedTuple

from ..protocol.results.memory import MemoryItem
from .compaction.extractive import cues, withdrawals
from .compaction.extractive.reading.rules import Rule, Rules, Said
from .log import events
from .records.withdrawal import standing_decisions, withdrawn_decisions
from .search.literals import literals_in
from .search.words import WORD
from .sessions.change import Change
from .sessions.history import History, delegations_in

# The most items that memory learns from a session at one time.
MAX_LEARNINGS = 5
# The words by which "We decided to use Redis" differs from "Use Redis".
_FRAMING_WORDS = frozenset("we i ve have ll will let s decided decision agreed chose to that the a".split())
# What stands between a rule and the words that may take it back.
_BUT_LATER = " (But later: "


class Retraction(NamedTuple):
    """Words of the user's that clearly take a rule back."""

    said: Said
    # The rule, if it is of the same session.
    rule_text: str | None


def record_learning_due(change: Change, scope: str | None) -> None:
    """Record that memory is to learn from an archived session, if that has anything new.

    Call it in the batch that archives the session, so that no crash can come between the two.
    """
    session = change.session
    has_news = max(session.last_turn_seq, session.open_items_seq) > session.learned_through
    if scope and has_news and session.is_archived and not session.learning_for:
        before = change.before
        is_new = not before.last_seq
        was_passed_over = before.is_archived and not before.learned_through
        change.record(events.LearningDue(scope, is_backlog=is_new or was_passed_over))


def record_arrival(change: Change, scope: str | None) -> None:
    """Record that memory is to learn from a new session, if that is archived already."""
    if scope and change.session.learned_through:
        # It is an export's log, and the memory that learned from it may be another store's.
        change.record(events.Learned(through=0, items=()))
    record_learning_due(change, scope)


def candidates(history: History, rules: Rules) -> list[Said]:
    """Return what memory could newly learn from a session, best first.

    That is decisions on record, then standing instructions, then decisions made only in messages, each latest first.
    Ahead of all come the older rules that have since been put in doubt, since memory forgets their plain wording.
    """
    recorded = _recorded_decisions(history)
    # A sub-agent's instructions hold only for its task, and no person gave them.
    if history.session.relation == "subagent":
        return recorded
    withdrawn = _withdrawn_gists(history)
    stated = [said for said in _stated_rules(history, rules) if _gist(said.text) not in withdrawn]
    doubted = [said for said in stated if said.seq <= history.session.learned_through]
    return [*doubted, *recorded, *(said for said in stated if said not in doubted)]


def outdated_items(items: Iterable[MemoryItem], history: History) -> list[MemoryItem]:
    """Return those of the items that are decisions which the session has withdrawn, or say the same."""
    session = history.session
    withdrawn = _withdrawn_gists(history)
    standing = {_gist(decision.content) for decision in standing_decisions(history)}
    outdated: list[MemoryItem] = []
    for item in items:
        source = item["source"]
        gist = _gist(item["content"])
        is_from_withdrawn_line = source["session"] == session.id and source["seq"] in session.withdrawn
        if gist in withdrawn or (is_from_withdrawn_line and gist not in standing):
            outdated.append(item)
    return outdated


def _withdrawn_gists(history: History) -> set[str]:
    """Return the gists of the session's withdrawn decisions, except of those that it has made again."""
    if not history.session.withdrawn:
        return set()
    withdrawn = {_gist(decision.content) for decision in withdrawn_decisions(history)}
    return withdrawn - {_gist(decision.content) for decision in standing_decisions(history)}


def _gist(text: str) -> str:
    """Return a decision's words, without those that only say that it is one."""
    words = [word for word in WORD.findall(text.casefold()) if word not in _FRAMING_WORDS]
    return " ".join([*words, *literals_in(text)]) or text


def _recorded_decisions(history: History) -> list[Said]:
    """Return the session's own decisions on record that memory has not seen, latest first."""
    return [
        Said(decision.seq, decision.content)
        for decision in reversed(standing_decisions(history))
        if not decision.carried_from and decision.seq > history.session.learned_through
    ]


def _stated_rules(history: History, rules: Rules) -> list[Said]:
    """Return the instructions and decisions in messages that memory has not seen, except in those of a delegate."""
    delegates = _delegates(history)
    firmest_first = sorted(rules.by_text.values(), key=lambda rule: (-rule.firmness, -rule.said.seq))
    stated: list[Said] = []
    for rule in firmest_first:
        last_said = rule.withdrawal or rule.said
        if rule.firmness < cues.DECISION or rule.is_withdrawn or last_said.seq <= history.session.learned_through:
            continue
        # What a brief has carried here was there to be learned from the session in which it was said.
        if not rule.said.is_carried and _agent_of(history, rule.said) not in delegates:
            stated.append(_with_withdrawal(rule))
    return stated


def _delegates(history: History) -> set[str]:
    return {line.get("to", "") for line in delegations_in(history).values()}


def _agent_of(history: History, said: Said) -> str | None:
    return (history.raw_line(said.seq) or {}).get("agent")


def _with_withdrawal(rule: Rule) -> Said:
    """Return the rule's words, with any beside them that may take it back."""
    if not rule.withdrawal:
        return rule.said
    return rule.said._replace(text=f"{rule.said.text}{_BUT_LATER}{rule.withdrawal.text})")


def new_retractions(history: History, rules: Rules) -> list[Retraction]:
    """Return what the user has clearly taken back since memory last learned from the session."""
    if history.session.relation == "subagent":
        return []
    retractions = [Retraction(said, None) for said in rules.stray_withdrawals]
    for rule in rules.by_text.values():
        if rule.withdrawal and rule.is_withdrawn:
            retractions.append(Retraction(rule.withdrawal, rule.said.text))
    delegates = _delegates(history)
    new = [one for one in retractions if one.said.seq > history.session.learned_through and not one.said.is_carried]
    return [one for one in new if _agent_of(history, one.said) not in delegates]


def retracted_items(retraction: Retraction, items: Iterable[MemoryItem]) -> list[MemoryItem]:
    """Return those of the items that are the learned rule which was taken back. If in any doubt, return none.

    What memory was told, it keeps.
    """
    rules = [(item, _rule_in(item)) for item in items if not withdrawals.read(_rule_in(item))]
    if retraction.rule_text:
        meant = [text for _, text in rules if withdrawals.says_the_same(text, retraction.rule_text)]
    else:
        withdrawal = withdrawals.read(retraction.said.text)
        meant = withdrawals.surely_meant(withdrawal, (text for _, text in rules)) if withdrawal else []
    return [item for item, text in rules if text in meant and item["source"]["how"] == "learned"]


def _rule_in(item: MemoryItem) -> str:
    """Return an item's text without any later words that stand beside it."""
    return item["content"].partition(_BUT_LATER)[0]


def overruled_items(items: Iterable[MemoryItem], rules: Rules, learned_through: int) -> list[MemoryItem]:
    """Return those of a session's own items that it learned before the user said something to take them back."""
    overruled = {
        (rule.said.seq, rule.said.text): _with_withdrawal(rule).text
        for rule in rules.by_text.values()
        if rule.withdrawal and rule.withdrawal.seq > learned_through
    }
    # One that has the new wording already was learned by a try that a crash cut short.
    return [
        item
        for item in items
        if overruled.get((item["source"]["seq"] or 0, _rule_in(item)), item["content"]) != item["content"]
    ]
