"""Choosing the sentences that a summary quotes, and writing them out in the order in which they were said."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Sequence

from ..cues import is_assent
from ..passages import Kind, Passage
from .needs import Needs, Place
from .room import Room
from .worth import Appraisal, Scored

_SPEAKERS: dict[Kind, str] = {
    "prompt": "User",
    "correction": "User",
    "task": "Task from a program",
    "report": "Agent",
    "step": "Agent",
    "plan": "Agent's plan",
    "finding": "Sub-agent",
    "summary": "Agent's own summary so far",
}
_GAP = " …"
_UNSPACED_ENDS = tuple("。！？，；")
_INDENT = "\n  "
# After so many sentences in a row have not fitted, the room is taken as full.
_MOST_MISFITS = 60
_NEARLY_FULL = 0.05
_POOREST_FILLER = 0.6
# Once so much of a passage is quoted, more of it counts for less than the gist of another.
_AMPLE_LENGTH = 2500
# A sentence as short as "It is fixed." can mean something new each time.
_STOCK_PHRASE = 16
# In bytes, what each sentence costs beyond its size. It favours a few full ones over many scraps.
_SENTENCE_COST = 30
# In sentences, how far the taking of one is likely to change another's priority.
_NEAR = 8
# A sentence that needs more than so many others is quoted only with its whole passage. To weigh each line of a long
# paste with all the lines before it would take time by the square of its length.
_MOST_NEEDED = 30
# How often a sentence may go back into the queue, on average. If all are alike, each choice would send them all back.
_REWEIGHINGS = 6
_SHORTEST_PROMPT = 2


class Excerpts:
    """The sentences that have been chosen of a conversation's passages, each paid for from the summary's room."""

    def __init__(self, passages: Sequence[Passage], appraisal: Appraisal, room: Room, is_work: bool) -> None:
        self._passages = passages
        self._appraisal = appraisal
        self._needs = Needs(passages, appraisal, is_work)
        self._room = room
        self._is_work = is_work
        self._is_dated = len({passage.day for passage in passages if passage.day}) > 1
        self._chosen: set[Place] = set()
        # What each choice added, so that the last ones can be undone.
        self._choices: list[list[Place]] = []
        self._quoted_words = Counter[str]()
        # By passage, in characters.
        self._quoted_lengths = Counter[int]()
        self._quoted_days: set[str] = set()
        self._quoted_texts: set[str] = set()
        self._told_elsewhere: set[str] = set()

    def take_whole(self, index: int, share: float) -> bool:
        """Quote a passage whole if that takes no more than this share of the room, and return whether it did."""
        return self._take(self._needs.places([index]), self._room.floor(share))

    def take_best(self, indexes: Iterable[int], share: float = 1) -> None:
        """Quote the best sentences of these passages, within a share of the room."""
        self._take_best(self._needs.places(indexes), self._room.floor(share))

    def take_opening(self, index: int, share: float) -> None:
        """Quote at least the gist of a passage, if that fits in a share of the room."""
        self._take(self._needs.gist(index), self._room.floor(share))

    def take_end(self, index: int, share: float) -> None:
        """Quote as much of a passage's end as fits in a share of the room."""
        floor = self._room.floor(share)
        for place in reversed(self._needs.places([index])):
            if not self._take([place], floor):
                return

    def take_sentence(self, seq: int, text: str, floor: float) -> bool:
        """Quote the sentence of a message that has this text. False if there is none, or no room for it."""
        indexes = [index for index, passage in enumerate(self._passages) if passage.seq == seq]
        places = [place for place in self._needs.places(indexes) if text in self._at(place).sentence.text]
        return bool(places) and self._take(places[:1], floor)

    def note_told(self, texts: Iterable[str]) -> None:
        """Note the sentences that another part of the summary has."""
        self._told_elsewhere.update(texts)

    def has_quoted(self, seq: int, text: str) -> bool:
        """Whether the sentence of a message that has this text is quoted."""
        of_message = (place for place in self._chosen if self._passages[place.passage].seq == seq)
        return any(text in self._at(place).sentence.text for place in of_message)

    def quoted_passages(self) -> list[int]:
        """The indexes of the passages of which anything is quoted."""
        return sorted({place.passage for place in self._chosen})

    def undo_last(self) -> bool:
        """Take back the latest choice. False if there is none."""
        if not self._choices:
            return False
        self._chosen.difference_update(self._choices.pop())
        return True

    def _at(self, place: Place) -> Scored:
        return self._appraisal.sentences[place.passage][place.sentence]

    def _take_best(self, places: list[Place], floor: float) -> None:
        """Take each in order of what it adds for its size.

        That mostly falls as others are taken, so it is checked only at the head of the queue. It rises when a sentence
        of the same passage is taken, since the two share a label and much of what they need.
        """
        candidates = {place for place in places if self._at(place).sentence.depth <= _MOST_NEEDED} - self._chosen
        queue = [(-self._priority(place), place) for place in candidates]
        heapq.heapify(queue)
        reweighings_left = _REWEIGHINGS * len(queue)
        misfits = 0
        # The last of the room is not worth filling with what is much poorer than the first sentence that did not fit.
        least = 0.0
        while queue and misfits < _MOST_MISFITS:
            _, place = heapq.heappop(queue)
            if place in self._chosen:
                continue
            priority = self._priority(place)
            if priority <= least:
                continue
            if queue and priority < -queue[0][0] and reweighings_left:
                reweighings_left -= 1
                heapq.heappush(queue, (-priority, place))
            elif self._take([place], floor):
                misfits = 0
                for near in self._near(self._choices[-1], candidates):
                    heapq.heappush(queue, (-self._priority(near), near))
            else:
                misfits += 1
                is_nearly_full = self._room.left - floor < self._room.share(_NEARLY_FULL)
                if is_nearly_full and not least:
                    least = priority * _POOREST_FILLER

    def _near(self, taken: list[Place], candidates: set[Place]) -> list[Place]:
        """The open sentences that stand close to those just taken."""
        near = {Place(index, number + step) for index, number in taken for step in range(-_NEAR, _NEAR + 1)}
        return sorted((near & candidates) - self._chosen)

    def _priority(self, place: Place) -> float:
        """What a sentence adds for its size, along with all that it needs."""
        text = self._at(place).sentence.text
        if text in self._quoted_texts and len(text) > _STOCK_PHRASE:
            return 0
        if place.passage not in self._quoted_lengths and not self._can_open(place):
            return 0
        new = self._needs.with_needs([place], self._chosen)
        gain = sum(self._appraisal.gain(self._at(one), self._quoted_words) for one in new)
        # Bytes are nearer to tokens than characters are, across scripts.
        size = len(self._added_text(new).encode(errors="replace"))
        satiety = 1 + self._quoted_lengths[place.passage] / _AMPLE_LENGTH
        return gain / (size + _SENTENCE_COST * len(new)) / math.sqrt(satiety)

    def _can_open(self, place: Place) -> bool:
        """Whether a sentence is reason enough to quote its passage."""
        scored = self._at(place)
        if scored.sentence.text in self._told_elsewhere or self._needs.is_dropped_question(place.passage):
            return False
        passage = self._passages[place.passage]
        if passage.is_from_user:
            # "Yo" and "ls" are cheap to quote, and tell nothing.
            return len(passage.text) > _SHORTEST_PROMPT and not is_assent(scored.sentence.text)
        return passage.kind == "report" or self._appraisal.is_substantial(scored)

    def _added_text(self, places: list[Place]) -> str:
        """About what these sentences add to the summary."""
        passages = {place.passage for place in places if place.passage not in self._quoted_lengths}
        days = {self._passages[index].day for index in passages} - self._quoted_days if self._is_dated else ()
        sentences = [self._at(place).sentence for place in places]
        return "".join(
            [
                *(f"\n{_day_line(day)}" for day in sorted(days)),
                *(f"\n{_label(self._passages[index])}" for index in sorted(passages)),
                *(f"{_INDENT}{sentence.marker}{sentence.text}" for sentence in sentences),
            ]
        )

    def _take(self, places: list[Place], floor: float) -> bool:
        """Choose the sentences with all that they need, if that leaves at least `floor` of the room."""
        new = self._needs.with_needs(places, self._chosen)
        if not new:
            return True
        if not self._room.spend(self._added_text(new), floor):
            return False
        self._choices.append(new)
        self._chosen.update(new)
        for place in new:
            self._quoted_words.update(self._at(place).words)
            self._quoted_lengths[place.passage] += len(self._at(place).sentence.text)
            self._quoted_texts.add(self._at(place).sentence.text)
            self._quoted_days.add(self._passages[place.passage].day)
        return True

    def lines(self, indexes: Iterable[int]) -> list[str]:
        """An entry of a list for each of these passages that is quoted, with a line for each new day."""
        quoted = set(self.quoted_passages())
        unquoted_answers = self._turns_with_unquoted_answer(quoted)
        lines: list[str] = []
        day = ""
        for index in filter(quoted.__contains__, indexes):
            passage = self._passages[index]
            if self._is_dated and passage.day and passage.day != day:
                day = passage.day
                lines.append(_day_line(day))
            if passage.kind == "prompt" and passage.turn in unquoted_answers:
                passage = passage._replace(occasion="answered")
            lines.append(_label(passage) + self._quotation(index))
        return lines

    def _turns_with_unquoted_answer(self, quoted: set[int]) -> set[int]:
        """The turns of work whose request would seem still open. In a chat, most prompts ask for nothing."""
        if not self._is_work:
            return set()
        reports = {index: one.turn for index, one in enumerate(self._passages) if one.kind == "report"}
        return set(reports.values()) - {turn for index, turn in reports.items() if index in quoted}

    def _quotation(self, index: int) -> str:
        """The chosen sentences of a passage on their lines, with a mark wherever something is left out."""
        text = ""
        line = None
        is_after_gap = False
        for number, (sentence, worth, _) in enumerate(self._appraisal.sentences[index]):
            if Place(index, number) not in self._chosen:
                is_after_gap |= worth > 0 or sentence.form == "code"
                continue
            if is_after_gap:
                text += _GAP
            is_plain_start = line is None and sentence.form in ("prose", "heading")
            if sentence.line != line and not is_plain_start:
                text += _INDENT + sentence.marker
            elif not text.endswith(_UNSPACED_ENDS):
                text += " "
            text += sentence.text.replace("\n", _INDENT)
            line, is_after_gap = sentence.line, False
        return text + _GAP if is_after_gap else text


def _label(passage: Passage) -> str:
    speaker = _SPEAKERS[passage.kind]
    if passage.who:
        speaker = f"{passage.who} ({speaker.lower()})"
    if passage.addressee:
        speaker += f", to {passage.addressee}"
    occasion = f", {passage.occasion}" if passage.occasion else ""
    return f"- [{passage.seq}] {speaker}{occasion}:"


def _day_line(day: str) -> str:
    return f"### {day}"
