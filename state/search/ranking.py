"""Ranking one conversation's messages for a question.

An answer seldom repeats the question's words. So a match also counts for the turns around it and for
its sitting, and who spoke and when count as well as what was said. A sitting is a run of messages with no long pause.
"""

import math
import pkgutil
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

from ...protocol.times import SECOND, to_datetime
from .terms import LONGEST_QUERY, Term
from .words import STOP_WORDS, content_words, spaced_ascii

# A longer pause begins a new sitting, as does this many messages.
SITTING_PAUSE = 1800 * SECOND
SITTING_MESSAGES = 60

# Only so many of the best matches, with their neighbours, and so many of the latest turns are ranked.
_BEST_MATCHES = 500
_LATEST_TURNS = 1500
# By distance from a match, which is negative before it: the share of the match that goes to the turn there.
_SHARE_BY_DISTANCE = {0: 1.0, 1: 0.65, -1: 0.5, 2: 0.5, -2: 0.4, 3: 0.25, -3: 0.2, 4: 0.2, -4: 0.15}
# Matches count for less in messages longer than this many times the median.
_LONG_MESSAGE_RATIO = 2
# The share of a sitting's score that goes to each of its turns.
_SITTING_SHARE = 0.4
# The factor for a turn whose speaker the question names.
_SPEAKER_BOOST = 2
# The most that a turn gains for its substance, beside about 5 for a rare word.
_MOST_SUBSTANCE_BONUS = 2.0

_MONTHS = "january february march april may june july august september october november december".split()
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS, 1)}
_MONTH_PATTERN = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
_WRITTEN_DATE = re.compile(
    r"(?:\b(\d\d?)(?:st|nd|rd|th)?,? (?:of )?)?"  # a day before the month
    rf"\b({_MONTH_PATTERN})\b"
    r"(?:\.? (\d\d?)(?:st|nd|rd|th)?\b)?"  # a day after it
    r"(?:,? ?(\d{4}))?",  # a year
    re.IGNORECASE,
)
_NUMERIC_DATE = re.compile(r"(?<!\d)(\d{4})[-/年](\d\d?)(?:[-/月](\d\d?))?")
_MOST_DATES = 4
_DAY = 86_400 * SECOND

_NAME_OR_POSSESSIVE = re.compile(r"(\w+)(?:['’]s\b)?")
_FIRST_PERSON = frozenset(("i", "my", "we", "our"))
_SECOND_PERSON = frozenset(("you", "your"))
_TIME_WORDS = frozenset(("yesterday", "today", "tomorrow", "ago", "last", "next", "recently"))
_TELLING_WORDS = _FIRST_PERSON | _SECOND_PERSON | _TIME_WORDS
# The end of a word such as "Monday". Looking for "day" first is quicker than `\wday\b`.
_NAMED_DAY = re.compile(r"day(?<=\wday)\b")
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")
# The most frequent short words of English and the other major languages.
_COMMON_WORDS = (pkgutil.get_data(__name__, "common_words.txt") or b"").decode().split()
_FAMILIAR_WORDS = frozenset(_COMMON_WORDS) | STOP_WORDS
# More uncommon words than this add no substance.
_ENOUGH_UNCOMMON_WORDS = 4

# The forms of English words that the index's stemmer cannot know.
_IRREGULAR = [
    forms.split("/")
    for forms in """become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
    child/children choose/chose/chosen come/came draw/drew/drawn drive/drove/driven eat/ate/eaten fall/fell/fallen
    feel/felt find/found fly/flew/flown forget/forgot/forgotten get/got/gotten give/gave/given go/went/gone
    grow/grew/grown hear/heard hold/held keep/kept know/knew/known lead/led leave/left lose/lost make/made mean/meant
    meet/met pay/paid person/people ride/rode/ridden run/ran say/said see/saw/seen sell/sold send/sent sing/sang/sung
    sleep/slept speak/spoke/spoken spend/spent swim/swam take/took/taken teach/taught tell/told think/thought
    throw/threw/thrown understand/understood wear/wore/worn win/won write/wrote/written""".split()
]
_FORMS = {form: forms for forms in _IRREGULAR for form in forms}


class Turn(NamedTuple):
    """What ranking knows of a message."""

    seq: int
    # The number of its sitting, from 0.
    sitting: int
    speaker: str
    characters: int
    # See `substance`.
    substance: int


def substance(text: str) -> int:
    """How likely a turn is to state a fact, from 0 to 100: it has uncommon words, speaks of oneself, or says when."""
    text = text[:1000].lower()
    spaced = spaced_ascii(text)
    words = spaced.split()

    uncommon = _count_uncommon(words)
    if uncommon < _ENOUGH_UNCOMMON_WORDS and not text.isascii():
        uncommon = _count_uncommon(content_words(text))
    score = 10 * uncommon

    telling = list(filter(_TELLING_WORDS.__contains__, words))
    if sum(map(telling.count, _FIRST_PERSON)) > sum(map(telling.count, _SECOND_PERSON)):
        score += 30
    if not _TIME_WORDS.isdisjoint(telling) or _NAMED_DAY.search(spaced) or _has_year(spaced):
        score += 30
    return score


def _count_uncommon(words: Iterable[str]) -> int:
    """How many different ones there are, up to as many as are enough."""
    found: set[str] = set()
    for word in filterfalse(_FAMILIAR_WORDS.__contains__, words):
        found.add(word)
        if len(found) == _ENOUGH_UNCOMMON_WORDS:
            break
    return len(found)


def _has_year(spaced: str) -> bool:
    """Whether one of the words is four digits."""
    return b" 0000 " in f" {spaced} ".encode().translate(_DIGITS_TO_ZERO)


def forms_of(term: Term) -> list[Term]:
    """A term for each form of an irregular word, such as "buy" and "bought". For any other, the term itself."""
    forms = _FORMS.get(term.words[0].lower())
    if forms is None or term != Term(term.words[:1]):
        return [term]
    return [Term((form,)) for form in forms]


def date_tokens(instant: int) -> str:
    """The tokens under which a message of this time is indexed, such as "y2026 m4 d6"."""
    return _tokens_of_day(instant // _DAY)


@lru_cache(64)
def _tokens_of_day(days_since_epoch: int) -> str:
    date = to_datetime(days_since_epoch * _DAY)
    return f"y{date.year} m{date.month} d{date.day}"


class _Date(NamedTuple):
    """A date in a question. The year and the day are as it wrote them, or "" if it left them out."""

    year: str
    month: int
    day: str


def _find_dates(question: str) -> list[_Date]:
    dates = [_Date(year, int(month), day) for year, month, day in _NUMERIC_DATE.findall(question)]
    for day_before, month, day_after, year in _WRITTEN_DATE.findall(question):
        day = day_before or day_after
        # "May" and "Mar" are words too, so alone a month must be written in full, and "may" capitalized.
        is_surely_month = month.lower() in _MONTHS and month != "may"
        if day or year or is_surely_month:
            dates.append(_Date(year, _MONTH_NUMBERS[month[:3].lower()], day))
    return dates


def dates_in(question: str) -> list[str]:
    """The runs of date tokens to search for: one for each month that the question names, and one for each day."""
    runs: list[str] = []
    for date in _find_dates(question[:LONGEST_QUERY])[:_MOST_DATES]:
        month_run = f"y{date.year} m{date.month}" if date.year else f"m{date.month}"
        runs.append(month_run)
        if date.day:
            runs.append(f"{month_run} d{int(date.day)}")
    return runs


def without_speakers(question: str, speakers: Iterable[str]) -> str:
    """What a question is about. With a speaker's name, it would be nearest to the messages that greet them."""
    names = {word for speaker in speakers for word in speaker.lower().split()}
    question = question[:LONGEST_QUERY]
    topic = _NAME_OR_POSSESSIVE.sub(lambda word: "" if word[1].lower() in names else word[0], question)
    return topic if content_words(topic) else question


def rank(
    matches: Mapping[Term, Collection[int]],
    dated: Sequence[Collection[int]],
    count: int,
    look_up: Callable[[Iterable[int]], dict[int, Turn]],
    nearest: Sequence[int] = (),
) -> list[int]:
    """The `seq`s of the messages that bear on a question, best first.

    A message is known by its position among the conversation's `count` messages. `matches` has the positions that
    match each term, `dated` has those of each date in the question, and `look_up` gives the turns at some positions.
    `nearest` has the positions that are nearest in meaning, in order.
    """
    turns = look_up(_candidate_positions([*matches.values(), *dated], count).union(nearest))
    if not turns:
        return []

    # A speaker's name asks for what they said, not for where it is mentioned.
    speakers = {turn.speaker for turn in turns.values()}
    speaker_words = {word for speaker in speakers for word in speaker.lower().split()}
    names_asked = speaker_words & {term.words[0].lower() for term in matches}
    speakers_asked = {speaker for speaker in speakers if not names_asked.isdisjoint(speaker.lower().split())}
    topic_matches = [positions for term, positions in matches.items() if term.words[0].lower() not in names_asked]
    if not topic_matches:
        topic_matches = list(matches.values())

    turn_scores = _turn_scores(topic_matches, dated, turns, count)
    for as_near_count, position in enumerate(nearest, 1):
        # To be among the ten nearest counts as much as to have a word that ten messages have.
        turn_scores[position] += rarity(as_near_count, count)
    sitting_scores = _sitting_scores(topic_matches, turns)
    # Substance only orders the near misses: it is too little to put a neighbour ahead of the best match.
    best_score = max(turn_scores.values(), default=_MOST_SUBSTANCE_BONUS)
    substance_bonus = min(_MOST_SUBSTANCE_BONUS, 0.33 * best_score)

    ranked: list[tuple[float, int, int]] = []
    for position, turn in turns.items():
        relevance = turn_scores[position] + _SITTING_SHARE * sitting_scores[turn.sitting]
        is_asked_for = turn.speaker in speakers_asked
        if not (relevance or is_asked_for):
            continue
        score = relevance + substance_bonus * turn.substance / 100
        if is_asked_for:
            score *= _SPEAKER_BOOST
        if score > 0:
            # Of equal scores, the later turn comes first.
            ranked.append((score, position, turn.seq))
    return [seq for _, _, seq in sorted(ranked, reverse=True)]


def rarity(matching: int, total: int) -> float:
    """The inverse document frequency, as BM25 has it, of what so many of `total` match."""
    return math.log(1 + (max(total - matching, 0) + 0.5) / (matching + 0.5))


def _candidate_positions(matches: Iterable[Collection[int]], count: int) -> set[int]:
    """The positions worth ranking: those with the rarest matches, their neighbours, and the latest."""
    rough_scores: defaultdict[int, float] = defaultdict(float)
    for positions in matches:
        weight = rarity(len(positions), count)
        for position in positions:
            rough_scores[position] += weight
    worst_first = sorted(zip(rough_scores.values(), rough_scores, strict=True))
    best = [position for _, position in worst_first[-_BEST_MATCHES:]]
    with_neighbours = {position + distance for position in best for distance in _SHARE_BY_DISTANCE}
    return with_neighbours | set(range(count)[-_LATEST_TURNS:])


def _turn_scores(
    matches: Iterable[Collection[int]], dated: Iterable[Collection[int]], turns: Mapping[int, Turn], count: int
) -> defaultdict[int, float]:
    """By position: what a turn scores for the terms in it or near it, and for its date."""
    lengths = sorted(turn.characters for turn in turns.values())
    median_length = lengths[len(lengths) // 2] + 1
    scores: defaultdict[int, float] = defaultdict(float)
    for positions in matches:
        weight = rarity(len(positions), count)
        for position, share in _shares_of_term(positions, turns, median_length).items():
            scores[position] += share * weight
    for positions in dated:
        weight = rarity(len(positions), count)
        for position in positions:
            scores[position] += weight
    return scores


def _shares_of_term(positions: Iterable[int], turns: Mapping[int, Turn], median_length: int) -> dict[int, float]:
    """By position: how much of one term a turn gets, from 0 to 1, given the positions that match the term.

    A term counts once for a turn, from wherever it is strongest, so several terms beat one that is repeated.
    """
    shares: dict[int, float] = {}
    for position in filter(turns.__contains__, positions):
        turn = turns[position]
        # A very long message has any word, by chance.
        strength = min(1, (_LONG_MESSAGE_RATIO * median_length / (turn.characters + 1)) ** 0.25)
        for distance, share in _SHARE_BY_DISTANCE.items():
            nearby = position + distance
            neighbour = turns.get(nearby)
            if neighbour and neighbour.sitting == turn.sitting:
                shares[nearby] = max(shares.get(nearby, 0), share * strength)
    return shares


def _sitting_scores(matches: Iterable[Collection[int]], turns: Mapping[int, Turn]) -> defaultdict[int, float]:
    """By sitting: what it scores for the terms in it. Each repeat of a term adds less."""
    sitting_count = max(turn.sitting for turn in turns.values()) + 1
    scores: defaultdict[int, float] = defaultdict(float)
    for positions in matches:
        hits_by_sitting = Counter(turns[position].sitting for position in filter(turns.__contains__, positions))
        weight = rarity(len(hits_by_sitting), sitting_count)
        for sitting, hits in hits_by_sitting.items():
            scores[sitting] += weight * 2 * hits / (hits + 1)
    return scores
