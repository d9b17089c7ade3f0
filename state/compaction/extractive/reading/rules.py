"""The standing instructions and decisions of a conversation, and what was said later to take one back."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from msgspec import Struct, field

from ....sessions.titles import FENCED, one_line, shorten
from .. import cues, withdrawals
from ..passages import Passage
from ..quotations import own_words
from ..sentences import is_pasted, split_line

_WIDTH = 500
# How much of a sentence is searched for cues, and how many sentences of one message that may have one.
_READ_OF_A_SENTENCE = 1000
_MOST_CANDIDATES = 1000
_MOST_RULES = 400
_MOST_WITHDRAWALS = 20
_QUOTED = re.compile("\0+")
_DECORATION = re.compile(r"^\s*(?:#{1,6}|[-*•]|\d+[.)])\s+|\*\*")


class Said(NamedTuple):
    """A sentence of a message, with its seq."""

    seq: int
    text: str
    # The speaker's name, where messages have one.
    who: str = ""


class Rule(NamedTuple):
    """An instruction or a decision."""

    said: Said
    firmness: int
    is_from_user: bool
    turn: int
    # Its place among the rules of its message.
    number: int
    # What the user said later that takes it back, or may.
    withdrawal: Said | None = None
    # Whether the withdrawal leaves no doubt that it means this rule.
    is_withdrawn: bool = False


class Rules(Struct):
    """The rules so far, by their text in lower case, in the order in which they were last stated."""

    by_text: dict[str, Rule] = field(default_factory=dict[str, Rule])
    # Withdrawals of something that the conversation does not have. An earlier one may.
    stray_withdrawals: list[Said] = field(default_factory=list[Said])

    def take(self, passage: Passage) -> None:
        """Note what a passage lays down or takes back."""
        from_user = passage.is_from_user
        may_matter = cues.may_be_firm if from_user else cues.may_have_decision
        if not may_matter(passage.text):
            return
        candidates = ((sentence, unquoted) for sentence, unquoted in _sentences(passage) if may_matter(unquoted))
        for number, (sentence, unquoted) in enumerate(islice(candidates, _MOST_CANDIDATES)):
            said = Said(passage.seq, shorten(sentence, _WIDTH), passage.who)
            if from_user and self._withdraw(said, unquoted, passage.turn):
                continue
            if firmness := cues.firmness(unquoted, from_user):
                key = said.text.casefold()
                self.by_text.pop(key, None)
                self.by_text[key] = Rule(said, firmness, from_user, passage.turn, number)
        self._prune()

    def _withdraw(self, said: Said, unquoted: str, turn: int) -> bool:
        """Mark the rules that a sentence takes back, and return whether it is a withdrawal."""
        if withdrawals.withdrawn_topic(unquoted) is None:
            return False
        topic = withdrawals.withdrawn_topic(said.text) or set[str]()
        is_explicit = withdrawals.is_about_what_was_said(said.text)
        standing = {key: rule for key, rule in self.by_text.items() if not rule.is_withdrawn}
        if topic:
            named = [key for key in standing if withdrawals.is_named_by(topic, key)]
            touched = named or [key for key in standing if withdrawals.shares_most_of(topic, key)]
        else:
            # "Scratch that" means the latest, if that was only just said.
            named = []
            latest = list(standing)[-1:]
            touched = [key for key in latest if standing[key].turn >= turn - 1 or is_explicit]
        for key in touched:
            self.by_text[key] = standing[key]._replace(withdrawal=said, is_withdrawn=is_explicit and key in named)
        is_stray = bool(topic) and is_explicit and not touched
        if is_stray:
            self.stray_withdrawals.append(said)
        return bool(touched) or is_stray

    def of_firmness(self, firmness: int) -> list[Rule]:
        """From both ends: the first were laid down for the whole conversation, and the last may overrule them."""
        rules = [rule for rule in self.by_text.values() if rule.firmness == firmness]
        from_both_ends = [rule for pair in zip(reversed(rules), rules, strict=True) for rule in pair]
        return from_both_ends[: len(rules)]

    def lasting(self) -> list[Rule]:
        """The standing instructions, and then the withdrawals of any from before the conversation."""
        strays = [Rule(said, cues.LASTING, is_from_user=True, turn=0, number=0) for said in self.stray_withdrawals]
        return [*self.of_firmness(cues.LASTING), *strays]

    def _prune(self) -> None:
        """Once there are far too many, keep the firmest, and of those the first and the latest."""
        del self.stray_withdrawals[:-_MOST_WITHDRAWALS]
        if len(self.by_text) <= _MOST_RULES * 1.5:
            return
        firmest_first = [*self.of_firmness(cues.LASTING), *self.of_firmness(cues.DECISION)]
        kept = {*firmest_first[: _MOST_RULES * 3 // 4], *self.of_firmness(cues.DIRECTIVE)[: _MOST_RULES // 4]}
        self.by_text = {key: rule for key, rule in self.by_text.items() if rule in kept}


def _sentences(passage: Passage) -> Iterator[tuple[str, str]]:
    """Each sentence of the speaker's own, as it was said and without what it quotes."""
    text = "\n".join(FENCED.sub("\n", passage.text).splitlines())
    for line, masked in zip(text.split("\n"), own_words(text).split("\n"), strict=True):
        for start, end in split_line(line, masked):
            sentence = one_line(_DECORATION.sub("", line[start:end][:_READ_OF_A_SENTENCE]))
            with_stand_ins = _QUOTED.sub(" x ", masked[start:end])[:_READ_OF_A_SENTENCE]
            unquoted = one_line(_DECORATION.sub("", with_stand_ins))
            if sentence and not is_pasted(sentence):
                yield sentence, unquoted
