"""The words by which a sentence is known for a standing instruction or a decision."""

import re
from typing import NamedTuple

from ...search.words import content_words
from ...sessions.titles import QUESTION_MARKS, one_line

# How firmly a sentence lays something down.
DIRECTIVE, DECISION, LASTING = 1, 2, 3

# Where a clause begins, and so where an imperative stands.
_CLAUSE = (
    r"(?:^[^\w/#+]*|[,:;(–—-]\s*|\b(?:please|and|but|also|so|then|just|we|should|must|shall)\s+"
    r"|\b(?:can|could|sure|that) you |\b(?:you|sure|need) to |^(?:when you|before|after) \S+ (?:\S+ )?)"
)
# What follows "never" or "always" in a remark: a word that is no verb, or a verb that is no imperative.
_NO_IMPERATIVE = (
    r"(?:mind|again|an?|the|so|too|very|there|here|in|on|at|good|great|nice|happy|glad|happen|love|have (?:i|been|had)"
    r"|been|was|were|had|did|got|ran|went|came|said|told|made|met|found|thought|knew|felt|saw|seen|heard"
    r"|(?!bring|ping|embed|focus|alias)(?:\w+[^e\W]ed|\w+ing|\w+[^s\W]s))\b"
)
_LASTING = re.compile(
    rf"{_CLAUSE}(?:never(?:,? ever)?+|always)\s+(?!{_NO_IMPERATIVE})\S"
    r"|\b(?:from (?:now|here|today) on|going forward|under no circumstances"
    r"|(?:don'?t|do not)(?! think| know)\b.*\bever\b"
    r"|(?<!n't )(?<!not )(?<!\bi )remember(?: that| to| ?:)|keep in mind|must(?: not|n'?t)(?! have)|are never to"
    r"|(?:is|are|'re) (?:not allowed|(?:strictly )?forbidden)|forbidden to|may never be|ground rules?"
    r"|(?:rule|important)\s*:|at all times)|^(?:\w+ ){0,2}rules:|^no .*, ever\b"
    r"|^you (?:will|shall) (?:never|always) (?!be\b|have\b|know\b|guess\b|believe\b)"
    r"|^(?:(?:whenever|every time|each time) you\b[^,]*|in (?:the )?future), (?!(?:i|it|we|you|the|there|my)\b)"
    r"|\b(?:niemals|ab (?:jetzt|sofort)|auf keinen fall|denk(?:e|t)? daran|jamais|désormais|à partir de maintenant"
    r"|nunca|jamás|a partir de (?:ahora|agora)|d'ora in poi|non \w+ mai|nooit|vanaf nu|nigdy|od teraz|asla"
    r"|никогда|отныне|запомни|ніколи)\b"
    r"|^(?:bitte )?\w+(?: \w+)? (?:nie|immer(?! noch| wieder)|toujours(?! pas)|siempre|sempre|altijd|zawsze)\b"
    r"|^(?:siempre|sempre|toujours|всегда)\b"
    r"|永远|永遠|始终|始終|(?:^|[请要])总是|切勿|绝不|絕不|禁止|务必|務必|从现在|從現在|记住|記住|一律"
    r"|絶対|必ず|(?<![非異正])常に|決して|今後は|절대|항상|반드시|앞으로는",
    re.IGNORECASE,
)
_DIRECTIVE = re.compile(
    r"(?:^|[,:;–—]\s*|\b(?:please|and|but|also|just)\s+)"
    r"(?:don'?t|do not|avoid|stop \w+ing|only use|use only|prefer"
    r"|(?:make|be) sure (?:to )?(?:you |we )?(?:not|never|always|don'?t|only))\b"
    r"(?! (?:worry|know|think|feel|get me))"
    r"|^no (?:more )?(?!\w*thing|kidding|warning|meaning|match|string)\w+ing (?:to|on|in|into|of|without|the|any)\b"
    r"|\b(?:you|we|it|they) (?:must(?! have)|shouldn'?t|should not)\b|\bi(?:'d| would)? prefer\b|\bcall me\b"
    r"|\b(?:bitte (?:nicht|keine?)|darf(?:st)? nicht|évite[sz]?|evita|por favor,? no|нельзя|не надо)\b"
    r"|不要|不能|必须|必須|请勿|ないで|하지 ?마",
    re.IGNORECASE,
)
_DECISION = re.compile(
    r"\b(?:(?:we|i)(?:'ve| have)? (?:decided|agreed|settled on)|we chose|^decision\s*:"
    r"|(?:let'?s|we'?ll|we will|i'?ll) (?:go|stick) with|(?:let'?s|we'?ll|we will) (?:use|switch|drop)"
    r"|we'?re going with|go with (?:option|the)|entschieden|beschlossen|wir nehmen|décidé|decidi(?:do|mos)|deciso"
    r"|besloten|решили|решено)"
    r"|决定|決定|我们就?用|にしましょう|にします|결정|하기로",
    re.IGNORECASE,
)


class _Cues(NamedTuple):
    """Words of which a pattern's every match has one. They are many times quicker to look for."""

    all: list[str]
    ascii: list[str]


def _cues(words: str) -> _Cues:
    cues = words.split("|")
    return _Cues(cues, [cue for cue in cues if cue.isascii()])


_DECISION_WORDS = (
    "decid|decis|agreed|settled on|we chose|go with|going with|stick with|s use|ll use|s switch|ll switch|s drop"
    "|ll drop|entschieden|beschlossen|wir nehmen|décidé|besloten|решили|решено"
    "|决定|決定|我们用|我们就用|にしま|결정|하기로"
)
_LASTING_WORDS = (
    "always|from now on|from here on|from today on|going forward|no circumstances|ever|remember|keep in mind"
    "|not allowed|h time|y time|future"
    "|forbidden|rule|important|at all times|niemals|ab jetzt|ab sofort|keinen fall|daran|jamais|désormais|partir de"
    "|nunca|jamás|ora in poi| mai|nooit|vanaf nu|nigdy|od teraz|asla|никогда|отныне|запомни|ніколи| nie|immer|toujours"
    "|siempre|sempre|altijd|zawsze|всегда|永远|永遠|始终|始終|总是|切勿|绝不|絕不|禁止|务必|務必|从现在|從現在|记住|記住"
    "|一律|絶対|必ず|常に|決して|今後は|절대|항상|반드시|앞으로는"
)
_DIRECTIVE_WORDS = (
    "no |don't|don’t|dont|do not|avoid|stop |only use|use only|prefer|e sure|must|shouldn|should not|call me|bitte|darf"
    "|évite|evita|por favor|нельзя|не надо|不要|不能|必须|必須|请勿|ないで|하지"
)
_WITHDRAWAL_WORDS = (
    "forget|ignor|disregard|scratch|vergiss|oublie|olvid|olvíd|esque|dimentica|vergeet|zapomnij|забудь|i take|my mind"
    "|scrap|wrong about|withdraw|retract|no longer|apply| now|after all| again|nicht mehr"
    "|忘|收回|撤回|作废|取り消し|잊어"
)
_DECISION_CUES = _cues(_DECISION_WORDS)
_FIRM_CUES = _cues("|".join((_LASTING_WORDS, _DECISION_WORDS, _DIRECTIVE_WORDS, _WITHDRAWAL_WORDS)))
# "You never give up" and "I'm here and always will be" lay nothing down.
_ONLY_DESCRIBES = re.compile(
    r"(?:\w+[,!] )?(?:i|you(?! (?:will|shall) (?:never|always) )|they|he|she"
    r"|we (?:always|never) (?:get|see|hit|have|end)"
    r"|ich|es|das|er|je|j|il|elle|ça|ik|het|dat|я|он|она|это|nunca (?:he|ha|hemos|había|fui|vi|estuve|tive))\b"
    r"(?!.*\b(?:should|must|want|need|like|prefer|said|told|allowed|forbidden|never to|ask|from now on|please"
    r"|soll\w*|darf\w*|muss\w*|möchte|dass|bitte|ab jetzt|veux|faut|doi[st]|moet|wil|хочу|прошу|долж\w+|нельзя)\b)"
    r"(?!.*[,;:] (?:(?:and|but|so) )?(?:never|always)\b)",
    re.IGNORECASE,
)
_TAG_QUESTION = re.compile(r"(?i),? (?:ok(?:ay)?|alright|understood|got it)\?$")
_ASSENT = frozenset(
    """ahead alright awesome carry continue cool done fine go going good great keep looks nice perfect proceed right
    sounds sure thank thanks thx yeah yep yup ja weiter danke oui merci sí vale gracias да спасибо 好 好的 继续 谢谢
    はい 네""".split()
)


def is_assent(text: str) -> bool:
    """Whether it only says "yes" or "go on"."""
    return len(text) < 100 and _ASSENT.issuperset(content_words(text))


def may_be_firm(text: str) -> bool:
    """Whether the text may have an instruction, a decision or a withdrawal. This quick test can only rule that out."""
    return _has_any(text, _FIRM_CUES)


def may_have_decision(text: str) -> bool:
    """The same for a decision alone."""
    return _has_any(text, _DECISION_CUES)


def _has_any(text: str, cues: _Cues) -> bool:
    plain = one_line(text.replace("*", "")).lower()
    return any(map(plain.__contains__, cues.ascii if plain.isascii() else cues.all))


def firmness(sentence: str, from_user: bool) -> int:
    """`LASTING`, `DECISION` or `DIRECTIVE`, or 0 for a sentence that lays nothing down."""
    sentence = _TAG_QUESTION.sub("", sentence.replace("’", "'").replace("*", ""))
    if is_question(sentence):
        return 0
    if from_user and _LASTING.search(sentence) and not _ONLY_DESCRIBES.match(sentence):
        return LASTING
    if _DECISION.search(sentence):
        return DECISION
    if from_user and _DIRECTIVE.search(sentence):
        return DIRECTIVE
    return 0


def is_question(sentence: str) -> bool:
    """Whether it asks something, as the polite request "Could you always…?" does not."""
    return sentence.endswith(QUESTION_MARKS) and not re.match(r"(?i)(?:can|could|would|will) you\b", sentence)
