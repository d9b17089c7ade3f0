"""Ranking one conversation's messages for a question.

An answer seldom repeats the question's words. So a match also counts for the turns around it and for
its sitting, and who spoke and when count as well as what was said.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...protocol.times import SECOND, to_datetime
from ..tokens.estimate import COMMON_WORDS
from .terms import Term
from .words import STOP_WORDS, content_words, spaced_ascii

# A longer pause begins a new sitting, as does this many messages.
SITTING_PAUSE, SITTING_MESSAGES = 1800 * SECOND, 60

# Ranked are the best matches with their neighbours, and the latest turns.
_CANDIDATES, _LATEST = 500, 1500
# The share of a match that goes to the turns so many after it, or before it.
_SPREAD = {0: 1.0, 1: 0.65, -1: 0.5, 2: 0.5, -2: 0.4, 3: 0.25, -3: 0.2, 4: 0.2, -4: 0.15}
# Matches count for less in messages longer than this many times the usual.
_PIVOT = 2
_SITTING_SHARE = 0.4
_SPEAKER_BOOST = 2
# What a turn full of substance gains, beside about 5 for a rare word.
_SUBSTANCE_WORTH = 2.0

_MONTHS = "january february march april may june july august september october november december".split()
_MONTH = "|".join(month[:3] + f"(?:{month[3:]})?" for month in _MONTHS)
_WRITTEN_DATE = re.compile(
    rf"(?:\b(\d\d?)(?:st|nd|rd|th)?,? (?:of )?)?\b({_MONTH})\b(?:\.? (\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(\d{{4}}))?",
    re.I,
)
_NUMERIC_DATE = re.compile(r"(?<!\d)(\d{4})[-/年](\d\d?)(?:[-/月](\d\d?))?")
_ONESELF, _THE_OTHER = frozenset(("i", "my", "we", "our")), frozenset(("you", "your"))
_WHEN = frozenset(("yesterday", "today", "tomorrow", "ago", "last", "next", "recently"))
_DAY, _DIGITS_TO_ZERO = re.compile(r"day(?<=\wday)\b"), bytes.maketrans(b"123456789", b"000000000")
_A_DAY = 86_400 * SECOND
_FAMILIAR = COMMON_WORDS | STOP_WORDS
# What the index's stemmer cannot know.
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
    seq: int
    sitting: int
    speaker: str
    characters: int
    substance: int


def substance(text: str) -> int:
    """From 0 to 100: how likely a turn is to state a fact. It has uncommon words, speaks of oneself, or says when."""
    text = text[:1000].lower()
    words = (spaced := spaced_ascii(text)).split()
    distinct = set(words)
    uncommon = len(distinct - _FAMILIAR)
    if uncommon < 4 and not text.isascii():
        uncommon = len(set(content_words(text)) - _FAMILIAR)
    of_oneself = sum(map(words.count, distinct & _ONESELF)) > sum(map(words.count, distinct & _THE_OTHER))
    says_when = (
        distinct & _WHEN or _DAY.search(spaced) or b" 0000 " in f" {spaced} ".encode().translate(_DIGITS_TO_ZERO)
    )
    return 10 * min(uncommon, 4) + 30 * of_oneself + 30 * bool(says_when)


def forms_of(term: Term) -> list[Term]:
    return [Term((form,)) for form in _FORMS.get(term.words[0].lower(), ())] or [term]


def date_tokens(instant: int) -> str:
    """How a message's day is indexed."""
    return _tokens_of_day(instant // _A_DAY)


@lru_cache(64)
def _tokens_of_day(number: int) -> str:
    day = to_datetime(number * _A_DAY)
    return f"y{day.year} m{day.month} d{day.day}"


def dates_in(question: str) -> list[str]:
    """Runs of date tokens: each month that it names, and each day."""
    named: list[tuple[str, int, str]] = [
        (year, int(month), day) for year, month, day in _NUMERIC_DATE.findall(question)
    ]
    for day_before, month, day_after, year in _WRITTEN_DATE.findall(question):
        # "May" and "Mar" are words too, so alone a month must be spelled out, and "may" capitalized.
        if day_before or day_after or year or (month.lower() in _MONTHS and month != "may"):
            named.append((year, [name[:3] for name in _MONTHS].index(month[:3].lower()) + 1, day_before or day_after))
    runs: list[str] = []
    for year, month, day in named[:4]:
        runs.append(f"y{year} m{month}" if year else f"m{month}")
        runs += [f"{runs[-1]} d{int(day)}"] if day else []
    return runs


def _rarity(having: int, among: int) -> float:
    return math.log(1 + (max(among - having, 0) + 0.5) / (having + 0.5))


def rank(
    matches: Mapping[Term, Collection[int]],
    dated: Sequence[Collection[int]],
    count: int,
    look_up: Callable[[Iterable[int]], dict[int, Turn]],
) -> list[int]:
    """Seqs, best first. A message is known by its place among the `count`; `look_up` gives the turns at places."""
    rough: defaultdict[int, float] = defaultdict(float)
    for places in (*matches.values(), *dated):
        rarity = _rarity(len(places), count)
        for place in places:
            rough[place] += rarity
    best = [place for _, place in sorted(zip(rough.values(), rough, strict=True))[-_CANDIDATES:]]
    turns = look_up({place + step for place in best for step in _SPREAD} | set(range(count)[-_LATEST:]))
    if not turns:
        return []

    # A speaker's name asks for what they said, not for where it is mentioned.
    spoken = {turn.speaker for turn in turns.values()}
    speakers = {word for speaker in spoken for word in speaker.lower().split()}
    asked = speakers & {term.words[0].lower() for term in matches}
    topical = [places for term, places in matches.items() if term.words[0].lower() not in asked] or matches.values()
    sittings = max(turn.sitting for turn in turns.values()) + 1
    usual = sorted(turn.characters for turn in turns.values())[len(turns) // 2] + 1

    scores: defaultdict[int, float] = defaultdict(float)
    of_sitting: defaultdict[int, float] = defaultdict(float)
    for places in topical:
        # Each term counts once for a turn, from wherever it is nearest, so several terms beat one repeated.
        nearness: dict[int, float] = {}
        hits: defaultdict[int, int] = defaultdict(int)
        for place in filter(turns.__contains__, places):
            turn = turns[place]
            hits[turn.sitting] += 1
            # A very long message has any word, by chance.
            strength = min(1, (_PIVOT * usual / (turn.characters + 1)) ** 0.25)
            for step, share in _SPREAD.items():
                if (near := turns.get(place + step)) and near.sitting == turn.sitting:
                    nearness[place + step] = max(nearness.get(place + step, 0), share * strength)
        rarity = _rarity(len(places), count)
        for place, share in nearness.items():
            scores[place] += share * rarity
        for sitting, times in hits.items():
            of_sitting[sitting] += _rarity(len(hits), sittings) * 2 * times / (times + 1)
    for places in dated:
        for place in places:
            scores[place] += _rarity(len(places), count)

    worth = min(_SUBSTANCE_WORTH, 0.33 * max(scores.values(), default=_SUBSTANCE_WORTH))

    named = {speaker for speaker in spoken if not asked.isdisjoint(speaker.lower().split())}
    ranked: list[tuple[float, int, int]] = []
    for place, turn in turns.items():
        matched = scores[place] + _SITTING_SHARE * of_sitting[turn.sitting]
        boost = _SPEAKER_BOOST if turn.speaker in named else 1
        # Substance only orders the near misses: it is too little to put a neighbour ahead of the best match.
        if (matched or boost > 1) and (score := (matched + worth * turn.substance / 100) * boost) > 0:
            ranked.append((score, place, turn.seq))
    return [seq for _, _, seq in sorted(ranked, reverse=True)]
