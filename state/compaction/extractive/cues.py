"""Sentences, and the words by which one is known for a standing instruction or a decision."""

import re
from collections.abc import Iterator

from ...search.words import content_words
from ...sessions.titles import FENCED, one_line

_BREAK = re.compile(r"(?<=[.!?…])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？；])|\n+")
_DECORATION = re.compile(r"^\s*(?:#{1,6}|[-*>•]|\d+[.)])\s+|\*\*")

# Where a clause begins, and so where an imperative stands.
_CLAUSE = r"(?:^|[,:;(–—-]\s*|\b(?:please|and|but|also|so|just|we|should|must)\s+)"
_LASTING = re.compile(
    _CLAUSE
    + r"(?:never|always)\s+(?!mind|been|had|have|thought|knew|wanted|loved?\b|felt|saw|seen|heard|good|great|nice"
    r"|a\b|an\b|the\b|so\b|there|here|\w+[^e]ed\b|\w+ing\b|\w+[^s]s\b)\w"
    r"|\b(?:from now on|going forward|under no circumstances|(?:don'?t|do not)\b.*\bever\b|remember (?:that|to|:)"
    r"|keep in mind|must not|mustn'?t|not allowed|forbidden|ground rules?|(?:rule|important)\s*:|at all times)"
    r"|\b(?:niemals|ab (?:jetzt|sofort)|auf keinen fall|denk(?:e|t)? daran|jamais|désormais|à partir de maintenant"
    r"|nunca|jamás|a partir de (?:ahora|agora)|d'ora in poi|non \w+ mai|nooit|vanaf nu|nigdy|od teraz|asla"
    r"|никогда|отныне|запомни|ніколи)\b"
    r"|^(?:bitte )?\w+(?: \w+)? (?:nie|immer|toujours|siempre|sempre|altijd|zawsze)\b"
    r"|^(?:siempre|sempre|toujours|всегда)\b"
    r"|永远|永遠|始终|始終|总是|切勿|绝不|絕不|禁止|务必|務必|从现在|從現在|记住|記住|一律|絶対|必ず|常に|決して|今後は"
    r"|절대|항상|반드시|앞으로는",
    re.IGNORECASE,
)
_DIRECTIVE = re.compile(
    r"(?:^|[,:;–—]\s*|\b(?:please|and|but|also|just)\s+)"
    r"(?:don'?t|do not|avoid|stop \w+ing|only use|use only|prefer|make sure|be sure)\b"
    r"(?! (?:worry|know|think|feel|get me))"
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
# Whatever `_LASTING`, `_DECISION` or `_DIRECTIVE` matches has one of these, which are many times quicker to look for.
_FIRM_CUES = (
    "never|always|from now on|going forward|no circumstances|ever|remember|keep in mind|must not|mustn|not allowed"
    "|forbidden|rule|important|at all times|niemals|ab jetzt|ab sofort|keinen fall|daran|jamais|désormais|partir de"
    "|nunca|jamás|ora in poi| mai|nooit|vanaf nu|nigdy|od teraz|asla|никогда|отныне|запомни|ніколи| nie|immer|toujours"
    "|siempre|sempre|altijd|zawsze|всегда|永远|永遠|始终|始終|总是|切勿|绝不|絕不|禁止|务必|務必|从现在|從現在|记住|記住"
    "|一律|絶対|必ず|常に|決して|今後は|절대|항상|반드시|앞으로는"
    "|decid|decis|agreed|settled on|we chose|go with|going with|stick with|s use|ll use|s switch|ll switch|s drop"
    "|ll drop|entschieden|beschlossen|wir nehmen|décidé|besloten|решили|решено"
    "|决定|決定|我们用|我们就用|にしま|결정|하기로"
    "|don't|don’t|dont|do not|avoid|stop |only use|use only|prefer|e sure|must|shouldn|should not|call me|bitte|darf"
    "|évite|evita|por favor|нельзя|не надо|不要|不能|必须|必須|请勿|ないで|하지"
).split("|")
# "You never give up" and "I'm here and always will be" lay nothing down.
_ONLY_DESCRIBES = re.compile(
    r"(?:\w+[,!] )?(?:i|you|they|he|she)\b"
    r"(?!.*\b(?:should|must|want|need|like|prefer|said|told|allowed|ask|from now on|please)\b)",
    re.IGNORECASE,
)
# A sentence that reads like code is something pasted, not something said.
_CODE = re.compile(r"[{}]$|^[^(=]*[(=].*;$|^(?://|/\*|#\w)|:=|=>")
_TAG_QUESTION = re.compile(r"(?i),? (?:ok(?:ay)?|alright|understood|got it)\?$")
_ASSENT = frozenset(
    """ahead alright awesome carry continue cool done fine go going good great keep looks nice perfect proceed right
    sounds sure thank thanks thx yeah yep yup ja weiter danke oui merci sí vale gracias да спасибо 好 好的 继续 谢谢
    はい 네""".split()
)


def is_assent(text: str) -> bool:
    """Whether it only says "yes" or "go on"."""
    return len(text) < 100 and _ASSENT.issuperset(content_words(text))


def sentences(text: str) -> Iterator[str]:
    """Of the prose: fenced code is left out."""
    for piece in _BREAK.split(FENCED.sub("\n", text)):
        sentence = one_line(_DECORATION.sub("", piece))
        if sentence and not _CODE.search(sentence):
            yield sentence


def may_be_firm(text: str) -> bool:
    """Whether the text may have an instruction or a decision. It is a quick test that can only rule that out."""
    return any(map(one_line(text.replace("**", "")).lower().__contains__, _FIRM_CUES))


def firmness(sentence: str, from_user: bool) -> int:
    """3 for a lasting instruction, 2 for a decision, 1 for a plain directive, 0 for anything else."""
    sentence = _TAG_QUESTION.sub("", sentence.replace("’", "'"))
    if sentence.endswith(("?", "？")) and not re.match(r"(?i)(?:can|could|would|will) you\b", sentence):
        return 0
    if not may_be_firm(sentence):
        return 0
    if from_user and _LASTING.search(sentence) and not _ONLY_DESCRIBES.match(sentence):
        return 3
    if _DECISION.search(sentence):
        return 2
    return int(from_user and bool(_DIRECTIVE.search(sentence)))
