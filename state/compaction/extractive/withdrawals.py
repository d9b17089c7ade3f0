"""The words by which a sentence is known to take a rule back, and which rule that is.

Whatever `_WITHDRAWAL` matches must have one of the quick cues in `cues`.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...search.words import content_words
from . import cues

_CLAUSE_BREAK = re.compile(
    r"[;；]|[,，:](?!\s*(?:was|lo que|ce que|что)\b)| [–—-] | (?=(?:and|but) (?:never|always)\b)"
)
_WITHDRAWAL = re.compile(
    r"^(?:(?:ok(?:ay)?|actually|please|and|also|but|just|now|so|oh|let's|you can|(?:can|could) you) )*"
    r"(?:forget|ignore|disregard|scratch|never ?mind|(?:drop|scrap|cancel|lift|remove)(?= (?:\S+ ){1,4}rule)"
    r"|vergiss|ignoriere|oublie[sz]?|olvida|olvídate|esquece|esqueça|dimentica|vergeet|zapomnij|забудь(?:те)?)\b"
    r"|\bi(?: have|'ve)? (?:take (?:that |it )?back|changed my mind|was wrong(?= about)|withdraw|retract)\b"
    r"|\b(?:no longer|(?:doesn't|does not|don't|do not)(?= apply)) (?:appl(?:y|ies)|holds?|stands?|need to)\b"
    r"|\b(?:is|are|it's) (?:now )?(?:fine|ok|okay|allowed)\b(?=.*\b(?:now|after all|again)\b)"
    r"|\byou (?:can|may)\b(?!'t| not| never)(?=.*\b(?:now|after all|again)\b)|\bgilt nicht mehr\b"
    r"|(?<!不要)(?<![别我])(?:忘掉|忘了|忘记)|收回|撤回|作废|忘れて|取り消し|잊어",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"(?i)(?:if|unless|when|suppose)\b")
_OWN_WORDS = (
    r"\b(?:(?:what|everything|all) (?:i|we) (?:just )?(?:said|told you|asked|wrote|decided)|changed my mind"
    r"|take (?:that |it )?back|was ich|gesagt habe|ce que j'ai dit|lo que (?:te )?dije|что я (?:говорил|сказал)а?)"
    r"|我?(?:之前|刚才)?说(?:过|的)+"
)
_RULE = r"\b(?:rules?|instructions?|regel|règle|regla|правило)\b|规则|ルール|규칙"
_FRAME = re.compile(f"{_OWN_WORDS}|{_RULE}|的话|关于", re.IGNORECASE)
# "Drop the firewall rule" and "ignore the lint rule" are work to do. A rule that is "mine", or is forgotten, is not.
_WHAT_WAS_SAID = re.compile(
    rf"{_OWN_WORDS}"
    rf"|(?:\b(?:my|earlier|previous|forget|never ?mind|vergiss|oublie[sz]?|olvida|забудь)\b|忘).*(?:{_RULE})"
    rf"|(?:{_RULE})(?: about\b|.*(?:no longer|n't apply|not apply|nicht mehr|作废|忘れて|잊어))",
    re.IGNORECASE,
)
# Such a rule may lay down several things, of which a withdrawal names only one.
_SEVERAL_PARTS = re.compile(r"(?i)\b(?:and|or|nor|but|und|oder|et|ou|ni|y|и|или)\b|[;；、或和]|\w\w\w,.*,")
_FRAMING = frozenset(
    """actually always anymore apply applies avoid earlier ever forget ignore last longer must never previous prefer
    sorry thing today use using wait yesterday
    immer nie niemals nutze verwende über jamais toujours nunca siempre sobre никогда всегда про
    关于 不要 永远 使用""".split()
)
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|s|e)$")


class Withdrawal(NamedTuple):
    """What a sentence that takes something back says."""

    # The stems of the words for what it takes back. "Scratch that" has none.
    topic: set[str]
    # Whether it says that it is of an instruction, and of which, as "ignore the warnings" does not.
    is_explicit: bool
    # Whether the sentence goes on to lay down a new rule.
    has_new_rule: bool


def read(sentence: str) -> Withdrawal | None:
    """What the sentence takes back, or None if it takes nothing back."""
    sentence = sentence.replace("’", "'")
    if cues.is_question(sentence) or _CONDITION.match(sentence):
        return None
    clauses = (clause.strip() for clause in _CLAUSE_BREAK.split(sentence))
    clause = next(filter(_WITHDRAWAL.search, clauses), None)
    if clause is None:
        return None
    rest = sentence.replace(clause, " ").strip()
    has_new_rule = cues.firmness(rest, from_user=True) == cues.LASTING
    if topic := _topic_of(_WITHDRAWAL.sub(" ", clause)):
        return Withdrawal(topic, bool(_WHAT_WAS_SAID.search(clause)), has_new_rule)
    # In "I changed my mind, run the tests", the rest says what is wanted now. It only hints at what is taken back.
    if topic := _topic_of(rest):
        return Withdrawal(topic, is_explicit=False, has_new_rule=has_new_rule)
    return Withdrawal(set(), bool(_WHAT_WAS_SAID.search(clause)), has_new_rule)


def surely_meant(withdrawal: Withdrawal, rule_texts: Iterable[str]) -> list[str]:
    """The rule that a withdrawal takes back whole, in each of its wordings. There is none if it could mean several."""
    if not (withdrawal.is_explicit and withdrawal.topic):
        return []
    named = [text for text in rule_texts if is_named_by(withdrawal.topic, text)]
    if not all(says_the_same(named[0], text) for text in named):
        return []
    return [text for text in named if _topic_of(text) == withdrawal.topic or not _SEVERAL_PARTS.search(text)]


def says_the_same(rule_text: str, other: str) -> bool:
    """Whether two rules are about just the same thing."""
    return _topic_of(rule_text) == _topic_of(other)


def _topic_of(text: str) -> set[str]:
    """The stems of the words that say what a rule is about."""
    words = content_words(_FRAME.sub(" ", text))
    return {_ENDING.sub("", word) for word in words if word not in _FRAMING}


def is_named_by(topic: set[str], rule_text: str) -> bool:
    """Whether a rule has every word of a withdrawal's topic."""
    lower = rule_text.lower()
    return all(stem in lower for stem in topic) and topic <= _topic_of(rule_text)


def shares_most_of(topic: set[str], rule_text: str) -> bool:
    """Whether they share half of the topic's words, or half of the rule's."""
    if not any(stem in rule_text for stem in topic):
        return False
    words = _topic_of(rule_text)
    shared = len(topic & words)
    return shared > 0 and 2 * shared >= min(len(topic), len(words))
