"""The standing instructions and decisions of a conversation, and what was said later to take one back."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from msgspec import Struct, field

from ....sessions.titles import one_line, shorten
from .. import cues, withdrawals
from ..passages import Passage
from ..quotations import own_words
from ..sentences import BULLET, CODE_SPAN, is_pasted, split_line

_WIDTH = 500
# How much of a sentence is searched for cues, and how many sentences of one message that may have one.
_READ_OF_A_SENTENCE = 1000
_MOST_CANDIDATES = 1000
_MOST_RULES = 400
_MOST_WITHDRAWALS = 20
_QUOTED = re.compile("\0+")
_DECORATION = re.compile(r"^\s*(?:#{1,6}|[-*•]|\d+[.)])\s+(?:\[[ x]\] )?|\*\*")
# A sentence that begins so is no line of code, whatever signs it has.
_OPENS_AS_RULE = re.compile(r"(?i)(?:never|always|don't|do not) \w")


class Said(NamedTuple):
    """A sentence of a message, with its seq."""

    seq: int
    text: str
    # The speaker's name, or "To" and the agent that it was said to, where messages have one.
    who: str = ""
    day: str = ""
    # It was said in an earlier session, and `seq` is that of the brief which carried it here.
    is_carried: bool = False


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
        who = speaker_of(passage)
        candidates = ((sentence, unquoted) for sentence, unquoted in own_sentences(passage) if may_matter(unquoted))
        for number, (sentence, unquoted) in enumerate(islice(candidates, _MOST_CANDIDATES)):
            said = Said(passage.seq, shorten(sentence, _WIDTH), who, passage.day)
            if from_user and self._withdraw(said, unquoted, passage.turn):
                continue
            if firmness := cues.firmness(unquoted, from_user):
                key = said.text.casefold()
                self.by_text.pop(key, None)
                self.by_text[key] = Rule(said, firmness, from_user, passage.turn, number)
        self._prune()

    def _withdraw(self, said: Said, unquoted: str, turn: int) -> bool:
        """Mark the rules that a sentence takes back, and return whether that is all that it does."""
        # What it takes back may be in quotation marks, but the words that do so may not.
        withdrawal = withdrawals.read(unquoted) and withdrawals.read(said.text)
        if not withdrawal:
            return False
        standing = {key: rule for key, rule in self.by_text.items() if not rule.is_withdrawn}
        touched = _touched_by(withdrawal, standing, turn)
        # Nobody can be sure to take back what another said.
        meant = [key for key in withdrawals.surely_meant(withdrawal, touched) if standing[key].said.who == said.who]
        for key in touched:
            self.by_text[key] = standing[key]._replace(withdrawal=said, is_withdrawn=key in meant)
        is_stray = bool(withdrawal.topic) and withdrawal.is_explicit and not touched
        if is_stray:
            self.stray_withdrawals.append(said)
        return (bool(touched) or is_stray) and not withdrawal.has_new_rule

    def of_firmness(self, firmness: int) -> list[Rule]:
        """From both ends: the first were laid down for the whole conversation, and the last may overrule them."""
        rules = [rule for rule in self.by_text.values() if rule.firmness == firmness]
        from_both_ends = [rule for pair in zip(reversed(rules), rules, strict=True) for rule in pair]
        return from_both_ends[: len(rules)]

    def lasting(self) -> list[Rule]:
        """The standing instructions, and then the withdrawals of any from before the conversation."""
        return [*self.of_firmness(cues.LASTING), *self.strays()]

    def strays(self) -> list[Rule]:
        """The stray withdrawals, to be listed as rules are."""
        return [Rule(said, cues.LASTING, is_from_user=True, turn=0, number=0) for said in self.stray_withdrawals]

    def _prune(self) -> None:
        """Once there are far too many, keep the firmest, and of those the first and the latest."""
        del self.stray_withdrawals[:-_MOST_WITHDRAWALS]
        if len(self.by_text) <= _MOST_RULES * 1.5:
            return
        firmest_first = [*self.of_firmness(cues.LASTING), *self.of_firmness(cues.DECISION)]
        kept = {*firmest_first[: _MOST_RULES * 3 // 4], *self.of_firmness(cues.DIRECTIVE)[: _MOST_RULES // 4]}
        self.by_text = {key: rule for key, rule in self.by_text.items() if rule in kept}


def speaker_of(passage: Passage) -> str:
    """What `Said.who` is for a passage's sentences."""
    return passage.who or (f"To {passage.addressee}" if passage.addressee else "")


def _touched_by(withdrawal: withdrawals.Withdrawal, standing: dict[str, Rule], turn: int) -> list[str]:
    """The keys of the rules that a withdrawal may mean."""
    if topic := withdrawal.topic:
        named = [key for key in standing if withdrawals.is_named_by(topic, key)]
        return named or [key for key in standing if withdrawals.shares_most_of(topic, key)]
    # "Scratch that" means the latest, if that was only just said.
    return [key for key in list(standing)[-1:] if standing[key].turn >= turn - 1 or withdrawal.is_explicit]


def own_sentences(passage: Passage) -> Iterator[tuple[str, str]]:
    """Each sentence of the speaker's own, as it was said and without what it quotes.

    After an instruction such as "Never do any of these:", each item of the list comes with those words.
    """
    lines = passage.text.splitlines()
    masked_lines = own_words("\n".join(lines)).split("\n")
    own_lines = [(line, masked) for line, masked in zip(lines, masked_lines, strict=True) if masked.strip("\0 \t")]
    lead_in = ""
    for number, (line, masked) in enumerate(own_lines):
        sentences = list(_sentences_of_line(line, masked))
        is_item = bool(BULLET.match(line))
        if not is_item:
            has_list = any(BULLET.match(following) for following, _ in own_lines[number + 1 : number + 2])
            leads_in = passage.is_from_user and has_list and bool(sentences) and _is_rule_for_list(sentences[-1][1])
            lead_in = sentences.pop()[0] if leads_in else ""
        elif lead_in and sentences and not cues.firmness(sentences[0][1], from_user=True):
            sentence, unquoted = sentences[0]
            sentences[0] = (f"{lead_in} {sentence}", f"{lead_in} {unquoted}")
        yield from sentences


def _is_rule_for_list(sentence: str) -> bool:
    return sentence.endswith(":") and cues.firmness(sentence, from_user=True) in (cues.LASTING, cues.DIRECTIVE)


def _sentences_of_line(line: str, masked: str) -> Iterator[tuple[str, str]]:
    masked = CODE_SPAN.sub(lambda code: "\0" * len(code[0]), masked)
    for start, end in split_line(line, masked):
        sentence = one_line(_DECORATION.sub("", line[start:end][:_READ_OF_A_SENTENCE]))
        with_stand_ins = _QUOTED.sub(" x ", masked[start:end])[:_READ_OF_A_SENTENCE]
        unquoted = one_line(_DECORATION.sub("", with_stand_ins))
        if sentence and (_OPENS_AS_RULE.match(unquoted) or not is_pasted(unquoted)):
            yield sentence, unquoted
