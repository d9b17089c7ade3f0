"""How much each sentence of a conversation is worth to someone who takes it over."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ....search.words import content_words
from .. import sentences
from ..passages import Kind, Passage
from ..sentences import Form, Sentence
from . import phrasing

_BY_KIND: dict[Kind, float] = {
    "prompt": 1.8,
    "correction": 2.5,
    "task": 0.8,
    "report": 1,
    "step": 0.3,
    "plan": 0.8,
    "finding": 0.2,
    "summary": 0.9,
}
_BY_FORM: dict[Form, float] = {"prose": 1, "item": 0.9, "row": 0.6, "heading": 1, "code": 0.25, "quotation": 0.3}
# What was said this many turns ago has lost half of what it can lose. An agent's account of its work is superseded by
# the next, while the user's wishes, and what is told in a chat, last.
_HALF_AGE = 3
_OLDEST_SUPERSEDED, _OLDEST_LASTING = 0.15, 0.7
# After this many turns of work, even a request is likely to be done with. Rules are kept apart, and do not fade.
_FADING_AGE = 12
# For a report, with each doubling of the changes and commands of its turn.
_EFFORT_BONUS = 0.2
# For a step that is longer than its turn's report, if there is one.
_UNREPORTED_BONUS = 2.6
# For what the agent's own summary covers.
_SUMMARIZED = 0.6
# A message leads with its point, and ends with its conclusion.
_OPENING_BONUS, _CLOSING_BONUS = 0.6, 0.2
# The further a message goes on past so many characters, the less each of its sentences is the point of it.
_USUAL_PROMPT, _USUAL_REPORT = 300, 1200
_LENGTH_EXPONENT = 0.3
# Twice the words tell less than twice as much.
_WORDS_EXPONENT = 0.6
# About the weight of two words that the conversation seldom uses.
_SUBSTANCE = 2.5
_GENERIC_WEIGHT = 0.2
_CHOSEN_OPTION_BONUS = 3
# A numbered list within so many sentences of the end is taken for the choices on offer.
_CLOSING_LIST = 12
_SHORT_REPLY_WORDS = 3
_OPTION = re.compile(r"(?i)\b(?:option|approach|variante?|opción|вариант) #?(\d)\b")
_ANSWER = re.compile(r"(?i)(?:yes|yeah|yep|no|nope|sure|both|option|ja|nein|oui|non|sí|да|нет)\b|好|是|はい")


class Scored(NamedTuple):
    """A sentence with its worth. One of no worth is quoted only for the sake of another."""

    sentence: Sentence
    worth: float
    words: frozenset[str]


class Appraisal:
    """The worth of the sentences of a conversation's passages. Work is a conversation in which tools were called."""

    def __init__(self, passages: Sequence[Passage], request: Passage | None, is_work: bool) -> None:
        self._passages = passages
        self._request = request
        self._is_work = is_work
        self._last_turn = passages[-1].turn if passages else 0
        # These two are by turn.
        self._report_lengths = {passage.turn: len(passage.text) for passage in passages if passage.kind == "report"}
        self._deeds = {passage.turn: passage.deeds for passage in passages}
        self._summary_seq = max((passage.seq for passage in passages if passage.kind == "summary"), default=0)

        # By the index of their passage.
        self.sentences = [self._score(index) for index in range(len(passages))]
        uses = Counter[str]()
        for scored in self.sentences:
            uses.update({word for one in scored for word in one.words})
        self._weights = {word: _weight_of(word, count, len(passages)) for word, count in uses.items()}

    def is_substantial(self, scored: Scored) -> bool:
        """Whether a sentence says something in particular, as "Good progress" and "The code compiles" do not."""
        return math.fsum(self._weights[word] for word in scored.words) >= _SUBSTANCE

    def gain(self, scored: Scored, quoted_words: Counter[str]) -> float:
        """What quoting a sentence adds: its worth, by how much its words tell that the summary does not have yet."""
        told = math.fsum([self._weights[word] / math.sqrt(1 + quoted_words.get(word, 0)) for word in scored.words])
        return scored.worth * told**_WORDS_EXPONENT

    def _score(self, index: int) -> list[Scored]:
        passage = self._passages[index]
        parts = sentences.of_typed(passage.text) if passage.is_from_user else sentences.of_markdown(passage.text)
        base = self._passage_worth(passage) * self._recency(passage) * _brevity(passage)
        reply = self._reply_to(index)
        options = _options_named_in(reply.text) if reply else set[str]()

        scored: list[Scored] = []
        points_made = 0
        for number, sentence in enumerate(parts):
            words = frozenset(content_words(sentence.text))
            following = parts[number + 1] if number + 1 < len(parts) else None
            worth = base * _BY_FORM[sentence.form]
            if passage.is_from_user:
                worth *= phrasing.users_factor(sentence)
            elif phrasing.is_pleasantry(words) and not sentence.is_question:
                worth = 0
            else:
                worth *= phrasing.agents_factor(sentence, following, index + 1 == len(self._passages))
            if not self._is_work:
                worth *= phrasing.chat_factor(sentence)
            if options and _is_of_option(parts, number, options):
                worth *= _CHOSEN_OPTION_BONUS
            if worth and (passage.is_from_user or not phrasing.is_narration(sentence)):
                points_made += 1
                worth *= 1 + _OPENING_BONUS / points_made
            if len(parts) - number <= 2:
                worth *= 1 + _CLOSING_BONUS
            scored.append(Scored(sentence, worth, words))
        return scored

    def _passage_worth(self, passage: Passage) -> float:
        if passage.who and not self._is_work:
            # Two people with names are talking, and neither is there only to serve the other.
            return _BY_KIND["prompt"]
        worth = _BY_KIND[passage.kind]
        is_reported = len(passage.text) <= self._report_lengths.get(passage.turn, 0)
        if passage.kind in ("step", "finding") and not is_reported:
            worth *= _UNREPORTED_BONUS
        if passage.kind == "report":
            worth *= 1 + _EFFORT_BONUS * math.log2(1 + self._deeds[passage.turn])
        if passage.seq < self._summary_seq and not passage.is_from_user:
            worth *= _SUMMARIZED
        return worth

    def _recency(self, passage: Passage) -> float:
        if self._request and passage.seq >= self._request.seq:
            return 1
        is_superseded = self._is_work and not passage.is_from_user and passage.kind != "summary"
        floor = _OLDEST_SUPERSEDED if is_superseded else _OLDEST_LASTING
        age = self._last_turn - passage.turn
        recency = floor + (1 - floor) * _HALF_AGE / (_HALF_AGE + age)
        if self._is_work and passage.is_from_user:
            recency *= _FADING_AGE / max(_FADING_AGE, age)
        return recency

    def _reply_to(self, index: int) -> Passage | None:
        """The user's words that follow a report."""
        if self._passages[index].kind != "report" or index + 1 == len(self._passages):
            return None
        following = self._passages[index + 1]
        return following if following.is_from_user else None


def is_short_reply(passage: Passage) -> bool:
    """Whether the user's words are likely to make sense only after the agent's last."""
    return bool(_ANSWER.match(passage.text)) or len(content_words(passage.text[:300])) <= _SHORT_REPLY_WORDS


def _weight_of(word: str, uses: int, passage_count: int) -> float:
    """How much a word tells: about 0.4 if every passage has it, and 1.3 if only one does."""
    rarity = math.log(1 + passage_count / uses) / math.log(1 + passage_count)
    is_generic = word in phrasing.GENERIC_WORDS or word.isdecimal()
    return (0.3 + rarity) * (_GENERIC_WEIGHT if is_generic else 1)


def _brevity(passage: Passage) -> float:
    usual = _USUAL_PROMPT if passage.is_from_user else _USUAL_REPORT
    return (usual / max(usual, len(passage.text))) ** _LENGTH_EXPONENT


def _options_named_in(reply: str) -> set[str]:
    """The numbers in a reply such as "1+2" or "let's go with option 2"."""
    is_terse = len(reply) < 25
    return set(re.findall(r"\b\d\b", reply) if is_terse else _OPTION.findall(reply[:300]))


def _is_of_option(parts: list[Sentence], number: int, options: set[str]) -> bool:
    """Whether a sentence names one of these options, or is the first under one that does."""
    if parts[number].marker.strip(" .)") in options and len(parts) - number <= _CLOSING_LIST:
        return True
    named = (_OPTION.match(sentence.text) for sentence in parts[max(0, number - 1) : number + 1])
    return any(option and option[1] in options for option in named)
