"""What the way in which a sentence is put says of its worth. Most cues are English, and the rest go by form."""

import re

from .. import cues
from ..sentences import Sentence

_FIRM, _WISH, _ASKED = 1.5, 1.4, 0.8
_OUTCOME, _LEADS_TO_CODE, _NARRATED = 1.4, 0.5, 0.3
# A question that was answered is quoted along with its answer.
_PAST_QUESTION = 0.25
_PARTICULAR, _REACTION = 1.6, 0.7
# For the line of a pasted log that it was pasted for.
_COMPLAINT = 4
_INTERJECTION_BYTES = 16
_LABEL_WORDS = 5

_WISH_CUE = re.compile(r"(?i)\b(?:should|want|i'd|would like|keep|only|instead|rather|no need|let'?s|because)\b")
_COMPLAINT_CUE = re.compile(r"(?i)error|fail|exception|fatal|panic|expected|should")
_OUTCOME_CUE = re.compile(
    r"\b(?:because|root cause|caused?s?|the (?:\w+ )?(?:issue|problem|bug|fix|reason) (?:is|was)|turns out|found"
    r"|instead|rather than|recommend\w*|fixed|added|removed|renamed|changed|created|replaced|reverted|implemented"
    r"|committed|pushed|fail(?:s|ed|ing)?|still|not yet|remaining|next|missing|wrong"
    r"|weil|ursache|parce que|porque|perché|потому что|причина)\b|因为|原因|已经|ため|때문",
    re.IGNORECASE,
)
# What an agent says on its way to doing something, which its report then tells better.
_NARRATION = re.compile(
    r"(?:(?:now|first|next|then|also|ok|okay|but|so|actually|right),? )*"
    r"(?:let me|let['’]s|i['’]ll|i will|i['’]m going to|i (?:also )?need to)\b|now (?!\w+ (?:is|are)\b).*:$"
    r"|(?:now )?i (?:now )?(?:understand|see|have) (?:the|a|all|what|how)\b[^:`—-]*$",
    re.IGNORECASE,
)
# That it is about to look at something tells nothing once it has.
_LOOKING = re.compile(
    r"(?:\S+ ){1,4}(?:check|look|read|see|examine|run|search|verify|find|understand|explore|trace|try|investigate)\b"
)
_ANNOUNCEMENT = re.compile(r"(?i)\b(?:here(?:'s|’s| is| are)|following|as follows|below|reads|looks? (?:at|like))\b")
# A number, a name, a time, or something of the speaker's own.
_PARTICULAR_CUE = re.compile(r"\d|[a-z] [\"“]?[A-Z][a-z]|\b(?:[Mm]y|[Ll]ast|[Nn]ext|ago|[Yy]esterday|[Tt]omorrow)\b")
_PLEASANTRIES = frozenset(
    """absolutely ah agreed ask awesome call catch cool exactly excellent good got great haha hello hey hi idea
    interesting makes nice oh perfect point question raise really requested response right see sense sounds sure thank
    thanks totally understand valid wow yeah""".split()
)
# Any account of any work has these.
GENERIC_WORDS = _PLEASANTRIES | frozenset(
    """actually already approach better build builds change changes check clean clear clearer code compiles complete
    completed correct correctly current currently done everything fine fix found function get go going implementation
    issue know like lint linter linting look looking looks make need needs new one pass passed passes passing problem
    progress ready seems simple something successfully summary test tests thing things think try two use used uses
    using want way well work working works""".split()
)


def users_factor(sentence: Sentence) -> float:
    """The factor for a sentence that a person typed."""
    if cues.may_be_firm(sentence.text) and cues.firmness(sentence.text, from_user=True):
        return _FIRM
    if sentence.form == "code":
        return _COMPLAINT if _COMPLAINT_CUE.search(sentence.text) else 1
    # A list that a person takes the trouble to type is mostly of requirements, or of answers.
    if sentence.form == "item" or _WISH_CUE.search(sentence.text):
        return _WISH
    return _ASKED if sentence.is_question else 1


def agents_factor(sentence: Sentence, following: Sentence | None, is_last_word: bool) -> float:
    """The factor for a sentence of a model's, in a message that may be its last."""
    if _is_interjection(sentence):
        is_all_it_says = following is None and sentence.line == 0
        return _NARRATED if is_all_it_says else 0
    if _is_label(sentence, following):
        return 0
    if is_narration(sentence):
        return _NARRATED if is_last_word or not _LOOKING.match(sentence.text) else 0
    if sentence.is_question:
        return 1 if is_last_word else _PAST_QUESTION
    if sentence.leads_in and following and following.form == "code":
        return _LEADS_TO_CODE
    return _OUTCOME if _OUTCOME_CUE.search(sentence.text) else 1


def chat_factor(sentence: Sentence) -> float:
    """The further factor for a sentence of a chat, where facts matter more than reactions."""
    factor = _PARTICULAR if _PARTICULAR_CUE.search(sentence.text) else 1
    if sentence.is_question or sentence.is_exclamation:
        factor *= _REACTION
    return factor


def is_narration(sentence: Sentence) -> bool:
    return bool(_NARRATION.match(sentence.text))


def is_pleasantry(words: frozenset[str]) -> bool:
    """Whether these are all the words of such a sentence as "You are absolutely right"."""
    return words <= _PLEASANTRIES


def _is_interjection(sentence: Sentence) -> bool:
    """Whether it is like "Found it!", in any language."""
    return sentence.is_exclamation and len(sentence.text.encode(errors="replace")) <= _INTERJECTION_BYTES


def _is_label(sentence: Sentence, following: Sentence | None) -> bool:
    """Whether it says nothing without what stands under it."""
    if sentence.form == "heading":
        return True
    if not sentence.leads_in or following is None:
        return False
    is_short = len(sentence.text.split()) <= _LABEL_WORDS and len(sentence.text.encode(errors="replace")) < 80
    return is_short or bool(_ANNOUNCEMENT.search(sentence.text))
