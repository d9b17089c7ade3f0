"""Finding what a person quotes or pastes, which is not what they say."""

import re
from collections.abc import Iterable, Iterator

# What someone else wrote, whatever word comes before it.
_WRITINGS = (
    r"e-?mail|mail|letter|ticket|tweet|article|poem|transcript|complaint"
    r"|nachricht|courriel|lettre|texte|correo|mensaje|carta|texto|письмо|сообщение|текст"
)
# These are that only if they are pointed at: "this comment:" is, and "one more comment:" is not.
_TEXTS = rf"(?:{_WRITINGS}|message|text|review|comment|post|paragraph|passage|sentence|quote|reply|brief)s?|replies"
_POINTER = r"this|these|following|his|her|their|(?:customer|client)(?:'s)?|(?:here's|here is|to) (?:the|an?)|diesen"
_COLON = r" ?[:：](?=\s|[^\x00-\x7f])"
# A phrase that leads in to material. A program's output is short, and the person often goes on after it.
_LEAD_IN = re.compile(
    r"(?P<output>\b(?:(?:error|log|output|warning)s?|(?:commit|error|log) message"
    rf"|(?:it|ci|linter|compiler|tests?|build|terminal|error|log|output) (?:says?|said)){_COLON})"
    rf"|(?:\b(?:{_WRITINGS})|^(?:{_TEXTS})|\b(?:{_POINTER}) (?:(?!commit|error|log)\w+ )?(?:{_TEXTS})"
    rf"|\b(?:{_TEXTS}) (?:below|from|by|i got|i received|we got)\b[^\n:.]{{0,40}}"
    r"|(?<!\bi )(?<!\bwe )\b(?:wrote|writes|said|says|sent(?: me| us)?|schreibt|schrieb|écrit|escribió|пишет)"
    r"(?: this| the following)?"
    r"|\b(?:translate|proofread|rephrase|reword|fix the (?:grammar|spelling)|übersetze?|tradui[st]|traduce|переведи)\b"
    r"[^\n:.]{0,60}|\bsummari[sz]e(?: (?:this|these|the following|in|for)\b[^\n:.]{0,60})?"
    r"|\b(?:reply to|respond to|answer) (?:this|the following)"
    rf"|邮件|郵件|翻译|翻譯|メール|메일){_COLON}"
    rf"|\b(?:{_TEXTS}) below\.?(?=\n)"
    r"|^-+ ?(?:forwarded|original) message|^From: (?=[^\n]{1,200}\n(?:To|Date|Sent|Subject): )",
    re.IGNORECASE | re.MULTILINE,
)
# Every lead-in has one of these, which are many times quicker to look for.
_MAY_LEAD_IN = re.compile(rf"{_COLON}|below\.?\n|- ?(?:forwarded|original)", re.IGNORECASE)
# "Rules for commit messages:" leads to the person's own words.
_OWN_MATERIAL = re.compile(
    r"(?i)\b(?:rules?|guidelines?|conventions?|instructions?|always|never|remember)\b|^\W*(?:for|in|about|when|on)\b"
)
# Output is the rest of the sentence, or else the block of lines that follows.
_OUTPUT = re.compile(r"[ \t]*\S.*?(?=[.!?] |\n|\Z)|\s*.*?(?=\n[ \t]*\n|\Z)", re.DOTALL)
_BETWEEN_RULERS = re.compile(r"\s*^(?:---|===)[-=]*\n.*?\n(?:---|===)[-=]*$", re.DOTALL | re.MULTILINE)
# A fence or a tag that is never closed counts only at the start of a line. Elsewhere it is being talked about.
_TAG = r"(?:e?mail|message|text|quote|blockquote|document|article|transcript|pasted\w{0,20})"
_MARKED = re.compile(
    r"```.*?```|(?:^[ \t]*```|```\w*$).*"
    r"|^~~~.*?(?:^~~~|\Z)"
    r'|""".*?(?:"""|\Z)'
    rf"|^[ \t]*<(?P<block>{_TAG})\b[^<>]*>.*?(?:</(?P=block)>|\Z)"
    rf"|<(?P<tag>{_TAG})\b[^<>]*>(?:(?!<(?P=tag)).)*?</(?P=tag)>"
    r"|(?:^[ \t]*|(?<=[:：]) +)>[^\n]*"
    r"|^(?:Customer|Client|Caller): [^\n]*"
    r'|(?<!\w)"(?=\S)[^"]{1,2000}"|“[^“”]{1,2000}”|„[^„“]{1,2000}“|«[^«»]{1,2000}»|「[^「」]{1,2000}」'
    r"|‘[^‘’]{1,500}’(?!\w)|(?<!\w)'(?=\w)(?:[^'\n]|(?<=\w)'(?=\w)){1,500}'(?!\w)",
    re.DOTALL | re.MULTILINE,
)
_LOOK_BACK = 100


def _material(unmarked: str) -> Iterator[tuple[int, int]]:
    """The start and end of each paste that has no marks around it, as after "Reply to this email:"."""
    if not _MAY_LEAD_IN.search(unmarked):
        return
    position = 0
    while lead_in := _LEAD_IN.search(unmarked, position):
        position = start = lead_in.end()
        before = unmarked[max(0, lead_in.start() - _LOOK_BACK) : start]
        sentence = re.split(r"\n|[.!?] ", before)[-1]
        has_marks = unmarked[start : start + _LOOK_BACK].lstrip().startswith("\0")
        if has_marks or _OWN_MATERIAL.search(sentence):
            continue
        paste = _BETWEEN_RULERS.match(unmarked, start) or (lead_in["output"] and _OUTPUT.match(unmarked, start))
        position = paste.end() if paste else len(unmarked)
        yield start, position


def own_words(text: str) -> str:
    """The text with U+0000 in place of each character of its quotations. Lines end where they did."""
    unmarked = _blanked(text, (match.span() for match in _MARKED.finditer(text)))
    return _blanked(unmarked, _material(unmarked))


def _blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    parts: list[str] = []
    position = 0
    for start, end in spans:
        parts.append(text[position:start])
        parts.append("\n".join("\0" * len(line) for line in text[start:end].split("\n")))
        position = end
    return "".join([*parts, text[position:]])
