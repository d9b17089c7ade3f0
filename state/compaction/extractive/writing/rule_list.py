"""The head of a summary: its list of standing instructions and decisions."""

import re
from collections.abc import Callable, Iterable

from .. import cues
from ..reading.rules import Rule, Rules, Said
from .room import Room

_RULES_HEADING = "## Standing instructions and decisions"
FACTS_HEADING = "## What the user has told, oldest first"
# A directive with one of these cannot be understood apart from its message.
_PRONOUN = re.compile(r"(?i)\b(?:it|this|that|them|these|those|there|here)\b")
_MOST_IN_CONTEXT = 50


class RuleList:
    """The rules or the facts that a summary lists, each paid for from its room."""

    def __init__(self, room: Room, heading: str = _RULES_HEADING) -> None:
        self._room = room
        self._heading = heading
        self.rules: list[Rule] = []

    def take(self, rules: Iterable[Rule], floor: float) -> None:
        """List those of the rules that fit, as long as `floor` of the room is left."""
        for rule in rules:
            heading = "" if self.rules else f"{self._heading}\n\n"
            if rule not in self.rules and self._room.spend(f"{heading}{line_of(rule)}\n", floor):
                self.rules.append(rule)

    def drop(self, is_needless: Callable[[Rule], bool]) -> None:
        self.rules = [rule for rule in self.rules if not is_needless(rule)]

    def lines(self) -> list[str]:
        in_order = sorted(self.rules, key=lambda rule: (rule.said.seq, rule.said.day, rule.number))
        return [self._heading, *map(line_of, in_order)] if in_order else []


def plain_directives(rules: Rules) -> list[Rule]:
    """The directives that can be understood alone, such as "don't touch the billing code"."""
    return [rule for rule in rules.of_firmness(cues.DIRECTIVE) if not needs_context(rule)]


def rules_in_context(rules: Rules) -> list[Rule]:
    """The rules that are better read where they were said: decisions, and directives such as "don't give it a date"."""
    lesser = [*rules.of_firmness(cues.DECISION), *rules.of_firmness(cues.DIRECTIVE)]
    return list(filter(needs_context, lesser))[:_MOST_IN_CONTEXT]


def needs_context(rule: Rule) -> bool:
    return rule.firmness == cues.DECISION or (rule.firmness == cues.DIRECTIVE and bool(_PRONOUN.search(rule.said.text)))


def line_of(rule: Rule) -> str:
    said = rule.said
    speaker = said.who or ("" if rule.is_from_user else "Agent")
    text = f"{speaker}: {said.text}" if speaker else said.text
    if not rule.withdrawal:
        return f"- {_source(said)} {text}"
    label = "Withdrawn" if rule.is_withdrawn else "But later"
    when = f"on {rule.withdrawal.day}" if rule.withdrawal.is_carried else f"in [{rule.withdrawal.seq}]"
    return f"- {_source(said)} {text} ({label}, {when}: {rule.withdrawal.text})"


def _source(said: Said) -> str:
    """Its seq, or the day if it is from an earlier session."""
    return f"({said.day or 'earlier'})" if said.is_carried else f"[{said.seq}]"
