"""What must be quoted along with a sentence, so that it is not misread."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from ....sessions.titles import QUESTION_MARKS
from ..passages import Passage
from ..sentences import Sentence
from .phrasing import is_narration
from .worth import Appraisal, Scored

# A prompt of no more than this is quoted whole or not at all. Of a longer one, at least so much of its start is.
_SHORT_PROMPT, _PROMPT_OPENING = 120, 60
# A longer prompt tells something beside what it asks.
_LONGEST_QUESTION = 250
_MOST_IN_OPENING = 20
_SHORT_REPLY = 30
_QUESTION_OPENING = re.compile(r"(?i)(?:\w+,? )?(?:how|why|what|where|which|(?:can you )?(?:explain|tell me))\b")
_YES_OR_NO = re.compile(r"(?i)\W*(?:yes|no|ja|nein|oui|non|sí|да|нет)\b")
_NEXT_SENTENCES = 4
# "Done." and "No."
_VERDICT_LENGTH = 9


class Place(NamedTuple):
    """Where a sentence is: the index of its passage, and its own index there."""

    passage: int
    sentence: int


class Needs:
    """The ties between a conversation's sentences.

    A question needs the gist of its answer, or it would seem still open. In work, so does a request that led to deeds,
    and an answer needs the gist of its question, or it would seem to be to the one before.
    """

    def __init__(self, passages: Sequence[Passage], appraisal: Appraisal, is_work: bool) -> None:
        self._passages = passages
        self._sentences = appraisal.sentences
        self._is_work = is_work
        self._appraisal = appraisal
        self._gists: dict[int, list[Place]] = {}
        # By turn, the indexes of its request and of its last report.
        self._requests: dict[int, int] = {}
        self._reports: dict[int, int] = {}
        for index, passage in enumerate(passages):
            if passage.opens_turn:
                self._requests[passage.turn] = index
            elif passage.kind == "report" and self.places([index]):
                self._reports[passage.turn] = index

    def places(self, indexes: Iterable[int]) -> list[Place]:
        """The sentences of these passages that are worth quoting."""
        return [Place(index, n) for index in indexes for n, scored in enumerate(self._sentences[index]) if scored.worth]

    def with_needs(self, places: Iterable[Place], chosen: Container[Place]) -> list[Place]:
        """The sentences and all that they need, except those that are chosen already."""
        needed: set[Place] = set()
        pending = list(places)
        while pending:
            place = pending.pop()
            if place not in needed and place not in chosen:
                needed.add(place)
                pending += self._within_passage(place)
                pending += self._within_turn(place.passage)
                pending += self._answer_to(place)
                pending += self._question_before(place.passage)
        return sorted(needed)

    def _within_passage(self, place: Place) -> list[Place]:
        index, number = place
        scored = self._sentences[index]
        sentence = scored[number].sentence
        numbers = [] if sentence.needs is None else [sentence.needs]
        follows_verdict = number > 0 and _is_verdict(scored[number - 1]) and not _is_verdict(scored[number])
        if follows_verdict and scored[number - 1].sentence.line == sentence.line:
            numbers.append(number - 1)
        if sentence.leads_in and scored[number].worth and not is_narration(sentence):
            near = range(number + 1, min(number + _NEXT_SENTENCES, len(scored)))
            # A run of lines that all end with a colon leads nowhere, and would tie each to all the others.
            is_in_run = all(scored[n].sentence.leads_in for n in near)
            led_to = [] if is_in_run else [n for n in near if scored[n].worth][:1]
            numbers += [n for n in led_to if scored[n].sentence.form != "code"]
        if sentence.text.startswith("Before:"):
            # Alone, it would read as how things are.
            later = range(number + 1, min(number + _NEXT_SENTENCES, len(scored)))
            numbers += [n for n in later if scored[n].sentence.text.startswith("After:")][:1]
        return [Place(index, number) for number in numbers]

    def _answer_to(self, place: Place) -> list[Place]:
        """The start of the user's next words, if the sentence is a question to them."""
        reply = place.passage + 1
        if self._passages[place.passage].kind != "report" or reply == len(self._passages):
            return []
        is_question = self._sentences[place.passage][place.sentence].sentence.is_question
        return self.gist(reply) if is_question and self._passages[reply].is_from_user else []

    def _question_before(self, index: int) -> list[Place]:
        """The agent's last question, if the passage is a reply to it such as "yes"."""
        passage = self._passages[index]
        is_reply = index > 0 and passage.is_from_user and self._passages[index - 1].kind == "report"
        if not is_reply or len(passage.text) > _SHORT_REPLY:
            return []
        closing = self.places([index - 1])[-2:]
        return [place for place in closing if self._sentences[index - 1][place.sentence].sentence.is_question][-1:]

    def _within_turn(self, index: int) -> list[Place]:
        passage = self._passages[index]
        request, report = self._requests.get(passage.turn), self._reports.get(passage.turn)
        if passage.kind == "summary":
            return []
        if not self._is_work:
            is_question = index == request and _is_only_question(passage) and not passage.who
            return self.gist(report) if is_question and report is not None else []
        has_done_work = report is not None and self._passages[report].deeds > 0
        if passage.is_from_user:
            seems_open = has_done_work or _is_only_question(passage)
            others = [request, report] if seems_open else [request]
        else:
            # An account of work says itself what it is about.
            is_account = has_done_work and not _YES_OR_NO.match(passage.text)
            others = [report] if is_account else [request, report]
        return [place for other in others if other is not None for place in self.gist(other)]

    def is_dropped_question(self, index: int) -> bool:
        """Whether a passage only asks something, and its turn was broken off before any answer."""
        passage = self._passages[index]
        if not self._is_work or passage.kind != "prompt":
            return False
        is_past = passage.turn < self._passages[-1].turn
        return is_past and passage.turn not in self._reports and _is_only_question(passage)

    def gist(self, index: int) -> list[Place]:
        """The least of a passage that says what it is about."""
        if index not in self._gists:
            is_from_user = self._passages[index].is_from_user
            self._gists[index] = self._opening(index) if is_from_user else self._conclusion(index)
        return self._gists[index]

    def _opening(self, index: int) -> list[Place]:
        places = self.places([index])[:_MOST_IN_OPENING]
        if len(self._passages[index].text) <= _SHORT_PROMPT:
            return places
        length = 0
        for count, place in enumerate(places, 1):
            sentence = self._sentences[index][place.sentence].sentence
            length += len(sentence.text)
            if length >= _PROMPT_OPENING and not sentence.leads_in:
                return places[:count]
        return places

    def _conclusion(self, index: int) -> list[Place]:
        """A report's lead if it has one, or else its weightiest sentence."""
        scored = self._sentences[index]
        statements = [place for place in self.places([index]) if _is_statement(scored[place.sentence].sentence)]
        points = [place for place in statements if not _leads_to_code(scored, place.sentence)] or statements
        for place in points:
            lead = scored[place.sentence]
            if lead.sentence.line == 0 and self._appraisal.is_substantial(lead):
                return [place]
        weightiest_first = sorted(points, key=lambda place: -self._weight(place))
        return weightiest_first[:1]

    def _weight(self, place: Place) -> float:
        """A sentence's claim to stand for its passage: what it tells, for its length with its headings."""
        scored = self._sentences[place.passage]
        length = 100
        number = place.sentence
        while number is not None:
            length += len(scored[number].sentence.text)
            number = scored[number].sentence.needs
        return self._appraisal.gain(scored[place.sentence], Counter()) / length


def _is_only_question(passage: Passage) -> bool:
    if len(passage.text) > _LONGEST_QUESTION:
        return False
    return passage.text.endswith(QUESTION_MARKS) or bool(_QUESTION_OPENING.match(passage.text))


def _is_statement(sentence: Sentence) -> bool:
    return not is_narration(sentence) and not sentence.is_question


def _leads_to_code(scored: list[Scored], number: int) -> bool:
    following = scored[number + 1 : number + 2]
    return scored[number].sentence.leads_in and any(one.sentence.form == "code" for one in following)


def _is_verdict(scored: Scored) -> bool:
    return scored.worth > 0 and len(scored.sentence.text) <= _VERDICT_LENGTH
