"""Which of the user's rules and facts outlast a session, and in what order they get room."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from itertools import zip_longest
from operator import attrgetter
from typing import NamedTuple

from .....protocol.jsontext import Object
from ...summary import Limit
from .. import cues, fact_cues
from ..reading import carried
from ..reading.facts import Facts
from ..reading.notes import Notes
from ..reading.rules import Rule
from .room import Room
from .rule_list import line_of

# A directive with one of these is about the matter in hand. The "that" of "places that are loud" points to nothing.
_POINTS_BACK = re.compile(r"(?i)\b(?:it|this|them|these|those|there|here|bother with the)\b|\bthat\b(?! \w+ \w)")

# Of the room for all that outlasts a session: what instructions may take before the essentials have had their turn.
INSTRUCTIONS_SHARE = 0.75


class Item(NamedTuple):
    """A rule, a fact, or the withdrawal of a rule that is not known."""

    kind: carried.Kind
    rule: Rule


class Standing(NamedTuple):
    """What outlasts a session. Each list has the most important first."""

    instructions: list[Item]
    # Plainer directives, and what the user has told of themselves.
    essentials: list[Item]
    # Other facts, decisions, and what has been withdrawn.
    extras: list[Item]

    def all(self) -> list[Item]:
        return [*self.instructions, *self.essentials, *self.extras]


def of_notes(notes: Notes, with_facts: bool) -> Standing:
    today = notes.passages[-1].day if notes.passages else ""
    all_facts = notes.told_facts() if with_facts else Facts()

    def rules(firmness: int) -> list[Item]:
        stated = (rule for rule in notes.rules.of_firmness(firmness) if rule.is_from_user and _holds(rule, today))
        return [Item("rule", rule) for rule in stated if firmness == cues.LASTING or _stands_alone(rule)]

    def facts(weight: int) -> list[Item]:
        told = all_facts.of_firmness(weight)
        if weight == fact_cues.CHANGE:
            told.sort(key=_order_said, reverse=True)
        # One that the user has us forget is left out, and not shown as withdrawn.
        kept = (fact for fact in told if not fact.is_withdrawn and _holds(fact, today))
        return [Item("fact", fact) for fact in kept if fact.said.text not in rule_texts]

    lasting, directives, decisions = rules(cues.LASTING), rules(cues.DIRECTIVE), rules(cues.DECISION)
    rule_texts = {item.rule.said.text for item in (*lasting, *directives)}
    withdrawn = [item for item in (*lasting, *directives, *decisions) if item.rule.is_withdrawn]
    strays = [Item("stray", rule) for rule in reversed(notes.rules.strays())]
    return Standing(
        instructions=_in_force(lasting),
        essentials=_in_turns(_in_force(directives), [*facts(fact_cues.CHANGE), *facts(fact_cues.PERSONAL)]),
        extras=_in_turns(facts(fact_cues.DETAIL), _in_force(decisions), [*withdrawn, *strays]),
    )


def to_carry(all_notes: Sequence[Notes], limit: Limit, with_facts: bool) -> list[Object]:
    """What a brief of that size carries from a conversation's logs, in the order in which it was said.

    That does not depend on what else takes room in one brief, so a day with much to tell loses no rule for good.
    """
    by_log = [of_notes(notes, with_facts) for notes in all_notes]
    room = Room(limit)
    # Each with the number of its log.
    kept: dict[Item, int] = {}

    def take(part: Callable[[Standing], list[Item]], floor: float = 0) -> None:
        for log_number, standing in enumerate(by_log):
            for item in part(standing):
                if item not in kept and len(kept) < carried.MOST_CARRIED and room.spend(line_of(item.rule), floor):
                    kept[item] = log_number

    take(attrgetter("instructions"), room.floor(INSTRUCTIONS_SHARE))
    for part in ("essentials", "instructions", "extras"):
        take(attrgetter(part))
    in_order = sorted(kept, key=lambda item: (kept[item], _order_said(item.rule)))
    return carried.to_fields(in_order)


def _order_said(rule: Rule) -> tuple[int, str, int]:
    return rule.said.seq, rule.said.day, rule.number


def _holds(rule: Rule, today: str) -> bool:
    """Whether it is still worth knowing after today, unlike "don't call me this afternoon"."""
    days = fact_cues.days_it_holds(rule.said.text)
    if days is None:
        return True
    try:
        return (date.fromisoformat(today) - date.fromisoformat(rule.said.day)).days < days
    except ValueError:
        return False


def _stands_alone(rule: Rule) -> bool:
    return not _POINTS_BACK.search(rule.said.text)


def _in_force(items: Iterable[Item]) -> list[Item]:
    return [item for item in items if not item.rule.is_withdrawn]


def _in_turns(*lists: list[Item]) -> list[Item]:
    """The first of each list, then the second of each, and so on."""
    return [item for row in zip_longest(*lists) for item in row if item is not None]
