"""The words by which a sentence is known to take a rule back, and which rule that is.

Whatever `_WITHDRAWAL` matches must have one of the quick cues in `cues`.
"""

import re

from ...search.words import content_words
from .cues import is_question

_CLAUSE_BREAK = re.compile(r"[;；]|[,，:](?!\s*(?:was|lo que|ce que|что)\b)| [–—-] ")
_WITHDRAWAL = re.compile(
    r"^(?:(?:ok(?:ay)?|actually|please|and|but|just|so|oh|you can) )*"
    r"(?:forget|ignore|disregard|scratch|never ?mind|(?:drop|cancel|lift|remove)(?= (?:\S+ ){1,4}rule)"
    r"|vergiss|ignoriere|oublie[sz]?|olvida|olvídate|esquece|esqueça|dimentica|vergeet|zapomnij|забудь(?:те)?)\b"
    r"|\bi (?:take (?:that |it )?back|(?:have |'ve )?changed my mind|withdraw|retract)\b"
    r"|\b(?:no longer|(?:doesn't|does not|don't|do not)(?= apply)) (?:appl(?:y|ies)|holds?|stands?|need to)\b"
    r"|\b(?:is|are|it's) (?:now )?(?:fine|ok|okay|allowed)\b(?=.*\b(?:now|after all|again)\b)"
    r"|\byou (?:can|may)\b(?=.*\b(?:now|after all|again)\b)|\bgilt nicht mehr\b"
    r"|(?<!不要)(?<!别)(?:忘掉|忘了|忘记)|收回|撤回|作废|忘れて|取り消し|잊어",
    re.IGNORECASE,
)
_WHAT_WAS_SAID = re.compile(
    r"\b(?:(?:what|everything|all) (?:i|we) (?:said|told you|asked|wrote|decided)|changed my mind"
    r"|take (?:that |it )?back|(?:rules?|instructions?|regel|règle|regla|правило)\b|was ich|gesagt habe"
    r"|ce que j'ai dit|lo que (?:te )?dije|что я (?:говорил|сказал)а?)"
    r"|我?(?:之前|刚才)?说(?:过|的)+|规则|ルール|규칙",
    re.IGNORECASE,
)
_FRAMING = frozenset(
    """actually always anymore apply applies avoid earlier ever forget ignore last longer must never previous prefer
    sorry use using wait immer nie niemals nutze verwende über jamais toujours nunca siempre sobre никогда всегда про
    关于 不要 永远 使用""".split()
)
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|s|e)$")


def withdrawn_topic(sentence: str) -> set[str] | None:
    """The words for what the sentence takes back, or None if it takes nothing back. "Scratch that" has no words."""
    sentence = sentence.replace("’", "'")
    if is_question(sentence):
        return None
    clauses = (clause for clause in _CLAUSE_BREAK.split(sentence) if _WITHDRAWAL.search(clause.strip()))
    clause = next(clauses, None)
    if clause is None:
        return None
    return _topic_of(_WITHDRAWAL.sub(" ", clause.strip())) or _topic_of(sentence.replace(clause, " "))


def is_about_what_was_said(sentence: str) -> bool:
    """Whether a withdrawal says that it is of an instruction, as "ignore the warnings" does not."""
    return bool(_WHAT_WAS_SAID.search(sentence.replace("’", "'")))


def _topic_of(text: str) -> set[str]:
    """The stems of the words that say what a rule is about."""
    words = content_words(_WHAT_WAS_SAID.sub(" ", text))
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
