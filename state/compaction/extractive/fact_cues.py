"""The words by which a sentence is known to tell something of its speaker's life, and how long a sentence holds."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ...search.words import content_words
from . import cues
from .preference_cues import states_preference

# How much a fact matters. A change comes first, so that what it overrules is never kept without it.
DETAIL, PERSONAL, CHANGE = 1, 2, 3

_FILLER = (
    r"(?:(?:oh|ok(?:ay)?|also|and|but|so|well|hi|hey|yes|no|btw|by the way|fyi|for the record|for context|actually"
    r"|just so you know|you know|(?:please )?note(?: that)?|(?:you should )?know that|sorry|correction|update"
    r"|since|because|today|yesterday|last (?:week|month|year)|remember)[,:!]? )*"
)
_ADVERB = r"(?:(?:also|really|actually|usually|normally|mostly|still|only|just|now|always|never|no longer|both) )*"
_NOT = r"(?:(?:do not|don't|dont|does not|doesn't|can't|cannot|can not) )?"
_HABITS = (
    r"(?:live|work|teach|study|speak|own|drive|ride|cycle|commute|rent|eat|drink|smoke|take|wear|play|swim|run|train"
    r"|use|bank|shop|support|earn|sleep|wake|get up|go to|go by|come from|suffer|like|love|hate|dislike|enjoy|stand)"
)
# What follows "I am" when it is only a mood, or what someone is doing.
_PASSING_STATE = (
    r"(?:(?:so|very|\w+ly|a bit|a little|not|quite|pretty|just|still|all|too|kind of|super|much|always|also) )*"
    r"(?:(?!(?:learn|train|study|work|liv|mov|sav|tak|expect)ing)\w+ing|working on|sure|sorry|glad|happy|sad|fine"
    r"|good|ok|okay|done|back|here|there|ready|late|tired|exhausted|hungry|bored|busy|confused|curious|lost|stuck|set"
    r"|(?!married|engaged|divorced|retired|widowed|disabled|adopted|employed|unemployed|vaccinated)\w{3,}ed(?=\W*$)"
    r"|gonna|grateful|thankful|proud|lucky|thrilled|stoked|determined|happier|there for"
    r"|(?!married|engaged|scared|diagnosed|employed|insured|registered)\w+(?:ed|ful)(?= (?:to|for|of|by|about|with)\b)"
    r"|worried|excited|nervous|stressed|home|out|off|free|about to|at the|afraid(?! of)"
    r"|on (?:my|the) (?:way|train|bus|road|phone)|in (?:an?|the) (?:meeting|hurry|rush|call|mood|middle|car))\b"
)
_STATIVE = (
    r"(?:is|are|was born|has|have|lives?|works?|go(?:es)? to|likes?|loves?|hates?|turns?|turned|takes?|plays?|eats?"
    r"|speaks?|studies|starts?|ends?|expires?|costs?|needs?|can't|cannot|doesn't|isn't)\b"
)
_NO_OBJECT = r"(?! (?:it|that|this|these|those|them|you|your|the (?:\w+ )?(?:one|idea|sound))\b)"
_CHANGED = (
    r"(?:moved|quit|stopped|started|switched|changed|joined|left|sold|bought|adopted|retired|married|divorced|died"
    r"|passed away|gave up|given up|broke up|became|become|graduated|resigned"
    r"|(?:got|getting|been|was) (?:married|engaged|divorced|promoted|fired|laid off|diagnosed|accepted)|got a new)\b"
)
_PERSONAL = re.compile(
    rf"{_FILLER}(?:"
    rf"(?:i am|i'm|im|we are|we're) (?!{_PASSING_STATE})\w"
    rf"|(?:i|we) {_ADVERB}{_NOT}{_HABITS}\b{_NO_OBJECT}"
    rf"|(?:i|we) (?:always|never|usually) \w+\b{_NO_OBJECT}"
    rf"|(?:(?:i|we) {_ADVERB}{_NOT}have|(?:i|we)'ve got) (?!to\b|been\b|no (?:idea|clue)|time|an? (?:\w+ )?"
    r"(?:question|idea|problem|issue|bug|error|feeling|request|headache|minute)|\w+ed\b)\w"
    rf"|(?:i was born|i grew up)\b|(?:i|we)(?:'ve|'m|'re| have| am| are)? {_ADVERB}{_CHANGED}{_NO_OBJECT}"
    # People leave out the "I".
    rf"|{_ADVERB}(?:allergic to|based in|born (?:in|on)|moved to|gave up"
    rf"|(?:started|stopped|quit) (?!rain|snow|work|beep|leak)\w+ing)\b{_NO_OBJECT}"
    r"|(?:my|our) (?!(?:bad|question|guess|point|mistake|apologies|god|pleasure)\b)"
    rf"(?:\S+ ){{0,5}}?(?:\S+'s \w|\S+ {_ADVERB}(?:{_STATIVE}|{_CHANGED}))"
    r"(?! (?:about to|ringing|loading|freezing|dying|killing me|running late)\b)"
    r"|(?:\S+ ){1,3}(?:is|are) (?:\w+ )?(?:allergic|diabetic|intolerant|vegan|vegetarian|pregnant)\b"
    r"|ich (?:bin|heiße|wohne|lebe|arbeite|esse)\b|meine? (?:\S+ ){1,3}(?:ist|sind|heißt|hat)\b"
    r"|je (?:suis|m'appelle|vis|travaille)\b|j'habite|(?:mon|ma|mes) (?:\S+ ){1,3}(?:est|sont|s'appelle)\b"
    r"|(?:yo |eu )?(?:soy|sou|me llamo|vivo en|moro em|trabajo|trabalho)\b"
    r"|(?:mis?|meu|minha|mi[ao]) (?:\S+ ){1,3}(?:es|son|é|è|se llama|se chama|si chiama|tiene)\b"
    r"|ik (?:ben|woon|heet|werk)\b|mijn (?:\S+ ){1,3}(?:is|heet)\b"
    r"|меня зовут|я (?:живу|работаю|не ем)|у меня (?:есть|алл)"
    r"|我(?:是|叫|住在|不吃|对.{1,10}过敏|的?.{1,6}(?:叫|是))"
    r"|私(?:は|の).*(?:です|います)|(?:저는|제) .*(?:입니다|에요|예요))",
    re.IGNORECASE,
)
# Of a person by name, or of a thing: "Mia is allergic to nuts", "The spare key is with Rosa".
_OF_ANOTHER = re.compile(
    rf"(?i:{_FILLER})(?:(?!(?:It|That|This|These|Those|There|Here|What|Which|Who|How|Where|When|Why|You|They|He|She|All"
    r"|The|Everything|Nothing|Something|Both|Either|Please|Just|Now|Then|Let|Can|Could|Do|Does|Thanks|We"
    r"|Sounds|Looks|Seems|Feels|Must|Might|Should|Would|Will|Their|Her|His|Your|Its|My|Our|Some|Any|One|Today)\b)"
    r"(?P<name>[A-Z][^\W\d]+(?:'s(?: \w+){1,2})?)"
    # Or they leave out the "the": "Rent for the flat is 900".
    r"|(?i:the)(?: \S+){1,3}?|[A-Z][a-z]+ (?:for|of|on|at) (?:the|my|our)(?: \w+){1,2})"
    rf" {_ADVERB}(?:{_STATIVE}|{_CHANGED})"
    r"(?! (?:so |very |really )?(?:fine|good|great|perfect|ok|okay|better|wrong|too|done|broken|me|it|that)\b)"
)
# Anything else of the speaker's that is no wish or opinion: "I graduated in 2010", "We're flying to Rome in June".
_OF_ONESELF = re.compile(
    rf"{_FILLER}(?:i|we)(?:'m|'re|'ve)?(?: am| are| have)? {_ADVERB}{_NOT}"
    r"(?!(?:need|want|think|guess|wonder|mean|hope|wish|would|will|should|could|can|might|must|to|ask|said|told|look"
    r"|try|tried|see|get|got|know|agree|decided|running late)(?:ed|ing|n?'t)?\b)\w",
    re.IGNORECASE,
)
_GOES_ON = re.compile(
    rf"(?i)(?:(?:s?he|they)(?:'s|'re| {_ADVERB}{_STATIVE})|(?:her|his|their|its) \w+(?:'s| is| are)) "
)
_TO_THE_LISTENER = re.compile(r"(?i)\b(?:for|of|like|support|by|with|love|than) (?:you|your)\b")
_NAME_OR_NUMBER = re.compile(r"\d|\w [A-Z][a-z]")
_CHANGE = re.compile(
    rf"(?i)\b(?:no longer|any ?more|(?<!right )(?<!for )now|again|these days|new|correction|actually|{_CHANGED})\b"
)
_CORRECTION = re.compile(r"(?i)\b(?:actually|instead|no longer|any ?more|after all|correction|go back to)\b")
_WORDS_IN_COMMON = 2
# These overrule facts with which they have no word in common.
_NEW_CIRCUMSTANCES = re.compile(r"(?i)\b(?:moved (?:to|house)|quit|retired|divorced|new job|died|passed away)\b")
# What a fact gives the value of.
_MATTER = re.compile(r"\b(?:(?:my|our|the) .{1,60}? (?:is|are)|(?:i|we) (?:live|work)|i(?: am|'m) (?=\d))")
_CLAUSE_START = re.compile(r"[,;:] | [–—-] | (?=(?:since|because) )")
_REQUEST = re.compile(
    r"(?i)(?:[,;:] | [–—-] | (?=so |and (?:can|could) ))(?:(?:so|and|but) )?"
    r"(?:please|(?:can|could|would|will|do) you|what|which|where|how|any|find|suggest|give me|help me|remind me|book"
    r"|add|plan|make|look|tell me|recommend)\b"
)
# What follows such words is made up, or is to be said to someone else.
_NOT_OWN = re.compile(
    r"(?i)\b(?:if|unless|suppose|imagine|pretend|assume|role-?play|say|says|said|saying|tell (?!me)|told|write|wrote"
    r"|draft|reply|text|translate|story|character|example|claims?|thinks?)\b"
)
_FOR_GOOD = re.compile(r"(?i)\b(?:always|never|ever|every|each|from \w+ on|going forward|as of|starting|since)\b")
_FOR_THE_DAY = re.compile(
    r"(?i)\b(?:today|tonight|this (?:morning|afternoon|evening|time|once)|(?:right|for|just) now|at the moment|yet"
    r"|yesterday|last night|heute|aujourd'hui|hoy|hoje|oggi|vandaag|сегодня)\b|今天|今日"
)
_FOR_SOME_DAYS = re.compile(
    r"(?i)\b(?:tomorrow|(?:this|next|the) week(?:end)?|(?<!good )(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(?:don't forget|remember to)(?! that)|demain|mañana|amanhã|domani|завтра)\b|明天|明日"
)
_SOME_DAYS = 10


class Told(NamedTuple):
    """The part of a sentence that tells a fact, and how much that matters."""

    text: str
    weight: int


def told(sentence: str, unquoted: str) -> Told | None:
    """The fact that a sentence tells, if any. `unquoted` is the sentence without its quotations."""
    plain = unquoted.replace("’", "'")
    if states_preference(plain) and not cues.is_question(plain):
        return Told(sentence, PERSONAL)
    # The two have their clauses at the same places only if nothing is quoted.
    is_aligned = sentence == unquoted
    later_starts = [clause.end() for clause in _CLAUSE_START.finditer(plain)] if is_aligned else []
    for start in (0, *later_starts):
        if _NOT_OWN.search(plain, 0, start):
            return None
        request = _REQUEST.search(plain, start) if is_aligned else None
        end = request.start() if request else None
        statement = plain[start:end]
        if not cues.is_question(statement) and (weight := _weight(statement, is_whole=start == 0)):
            return Told(sentence[start:end], weight)
    return None


def _weight(statement: str, is_whole: bool) -> int:
    if _TO_THE_LISTENER.search(statement):
        return 0
    if _PERSONAL.match(statement):
        return CHANGE if _NEW_CIRCUMSTANCES.search(statement) else PERSONAL
    if not is_whole:
        return 0
    is_particular = bool(_NAME_OR_NUMBER.search(statement))
    of_another = _OF_ANOTHER.match(statement)
    # The capital of a sentence's first word is weak evidence of a name.
    if of_another and (is_particular or (of_another["name"] and not statement.endswith("!"))):
        return DETAIL
    return DETAIL if is_particular and _OF_ONESELF.match(statement) and not _NOT_OWN.search(statement) else 0


def may_overrule(text: str, earlier_texts: Iterable[str]) -> bool:
    """Whether a fact gives another value for an earlier one, or tells of a change to it. All are in lower case."""
    marks = [matter[0]] if (matter := _MATTER.search(text)) else []
    if _CHANGE.search(text):
        marks += [word for word in content_words(_CHANGE.sub(" ", text)) if len(word) > 3 or not word.isascii()]
    return any(mark in earlier for earlier in earlier_texts for mark in marks)


def corrects(sentence: str, earlier_texts: Iterable[str]) -> bool:
    """Whether it puts an earlier fact right, in whatever form: "Actually, 12-hour time is fine"."""
    if cues.is_question(sentence) or _NOT_OWN.search(sentence) or not _CORRECTION.search(sentence):
        return False
    words = {word for word in content_words(_CORRECTION.sub(" ", sentence)) if len(word) > 3}
    return any(sum(word in earlier for word in words) >= _WORDS_IN_COMMON for earlier in earlier_texts)


def goes_on(sentence: str) -> bool:
    """Whether it tells more of someone in the sentence before, as "Her name is Mia" does."""
    return not cues.is_question(sentence) and bool(_GOES_ON.match(sentence.replace("’", "'")))


def days_it_holds(sentence: str) -> int | None:
    """For how many more days a rule or a fact is worth knowing, or None if it names no end."""
    sentence = sentence.replace("’", "'")
    if _FOR_GOOD.search(sentence):
        return None
    if _FOR_SOME_DAYS.search(sentence):
        return _SOME_DAYS
    # "I got a new job today" is news that stays true.
    is_news = re.search(_CHANGED, sentence) and _PERSONAL.match(sentence)
    return 0 if _FOR_THE_DAY.search(sentence) and not is_news else None
