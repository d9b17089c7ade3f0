"""What a user has told of their own life, such as "I am vegetarian", and what they said later to take one back."""

from ....sessions.titles import shorten
from .. import fact_cues
from ..cues import LASTING, firmness, may_be_firm
from ..passages import Passage, ends_of
from .rules import Rule, Rules, Said, own_sentences, speaker_of

_WIDTH = 300
# A person tells of themselves before or after what they paste.
_READ_OF_A_PROMPT = 3000


class Facts(Rules):
    """The facts so far. They are kept and withdrawn as rules are, each with its weight as its `firmness`."""

    def take(self, passage: Passage) -> None:
        """Note what a prompt tells or takes back."""
        text = ends_of(passage.text, _READ_OF_A_PROMPT)
        may_withdraw = bool(self.by_text) and may_be_firm(text)
        found: list[Rule] = []
        follows_fact = False
        for number, (sentence, unquoted) in enumerate(own_sentences(passage._replace(text=text))):
            said = Said(passage.seq, shorten(sentence, _WIDTH), speaker_of(passage), passage.day)
            if may_withdraw and self._withdraw(said, unquoted, passage.turn):
                follows_fact = False
            elif follows_fact and fact_cues.goes_on(unquoted):
                found[-1] = _with_text(found[-1], f"{found[-1].said.text} {sentence}")
            else:
                told = fact_cues.told(sentence, unquoted)
                if told is None and fact_cues.corrects(unquoted, self.by_text):
                    told = fact_cues.Told(sentence, fact_cues.CHANGE)
                # "Remember that I am vegetarian" is among the rules.
                follows_fact = told is not None and firmness(unquoted, from_user=True) != LASTING
                if told and follows_fact:
                    found.append(_with_text(Rule(said, told.weight, True, passage.turn, number), told.text))
        for fact in found:
            self._add(fact)
        self._prune()

    def _add(self, fact: Rule) -> None:
        key = fact.said.text.casefold()
        self.by_text.pop(key, None)
        if fact_cues.may_overrule(key, self.by_text):
            fact = fact._replace(firmness=fact_cues.CHANGE)
        self.by_text[key] = fact


def _with_text(fact: Rule, text: str) -> Rule:
    return fact._replace(said=fact.said._replace(text=shorten(text, _WIDTH)))
