"""Finding what a person quotes or pastes, which is not what they say."""

import re

_MATERIAL = (
    r"e-?mails?|mails?|messages?|letters?|texts?|reviews?|comments?|tickets?|posts?|tweets?|articles?|paragraphs?"
    r"|passages?|sentences?|quotes?|poems?|transcripts?|complaints?|repl(?:y|ies)|logs?|outputs?|errors?"
    r"|nachricht|brief|courriel|lettre|texte|correo|mensaje|carta|texto|письмо|сообщение|текст"
)
# A phrase after which, to the end of the message, everything is material to work on.
_LEAD_IN = re.compile(
    rf"(?:\b(?:{_MATERIAL})(?: below| (?:from|by|i got|i received|we got)\b[^\n:.]{{0,40}})?"
    r"|(?<!\bi )(?<!\bwe )\b(?:wrote|writes|said|says|sent me|schreibt|schrieb|écrit|escribió|пишет)"
    r"|\b(?:translate|proofread|summari[sz]e|rephrase|reword|übersetze?|tradui[st]|traduce|переведи)\b[^\n:.]{0,60}"
    r"|邮件|郵件|翻译|翻譯|メール|메일) ?[:：](?=\s|[^\x00-\x7f])"
    r"|^-+ ?(?:forwarded|original) message",
    re.IGNORECASE | re.MULTILINE,
)
# "Rules for commit messages:" leads to the person's own words.
_OWN_MATERIAL = re.compile(
    r"(?i)\b(?:rules?|guidelines?|conventions?|instructions?|always|never|remember)\b|^\W*(?:for|in|about|when|on)\b"
)
_MARKED = re.compile(
    r"```.*?(?:```|\Z)"
    r'|""".*?(?:"""|\Z)'
    r"|<(?P<tag>e?mail|message|text|quote|blockquote|document|article|transcript|pasted\w*)\b[^<>]*>.*?(?:</(?P=tag)>|\Z)"
    r"|(?:^[ \t]*|(?<=[:：]) +)>[^\n]*"
    r'|(?<!\w)"(?=\S)[^"]{1,2000}"|“[^“”]{1,2000}”|„[^„“]{1,2000}“|«[^«»]{1,2000}»|「[^「」]{1,2000}」'
    r"|(?<!\w)'(?=\w)(?:[^'\n]|(?<=\w)'(?=\w)){1,500}'(?!\w)",
    re.DOTALL | re.MULTILINE,
)
_LOOK_BACK = 100


def quoted_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each quotation in what a person typed, in order."""
    spans = [match.span() for match in _MARKED.finditer(text)]
    start = _start_of_material(text, spans)
    if start is None:
        return spans
    return [*(span for span in spans if span[1] <= start), (start, len(text))]


def _start_of_material(text: str, marked: list[tuple[int, int]]) -> int | None:
    """Where pasted material begins that has no marks around it, as after "Reply to this email:"."""
    unmarked = _blanked(text, marked)
    for lead_in in _LEAD_IN.finditer(unmarked):
        before = unmarked[max(0, lead_in.start() - _LOOK_BACK) : lead_in.end()]
        sentence = re.split(r"\n|[.!?] ", before)[-1]
        has_marks = unmarked[lead_in.end() : lead_in.end() + _LOOK_BACK].lstrip().startswith("\0")
        if not has_marks and not _OWN_MATERIAL.search(sentence):
            return lead_in.end()
    return None


def own_words(text: str) -> str:
    """The text with U+0000 in place of each character of its quotations. Lines end where they did."""
    return _blanked(text, quoted_spans(text))


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    parts: list[str] = []
    position = 0
    for start, end in spans:
        parts.append(text[position:start])
        parts.append("\n".join("\0" * len(line) for line in text[start:end].split("\n")))
        position = end
    return "".join([*parts, text[position:]])
