"""Choosing the words of a prompt or an answer that stand for it in a list. They are selected, and never rewritten."""

import ntpath
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from ....protocol.secrets.redaction import MASK, Redactor
from ....protocol.slices import SLICE_CHARACTERS
from ...log.messages import Message, is_text
from ..titles import SUMMARY_WIDTH, TITLE_WIDTH, shorten
from . import prose, vocabulary
from .prose import Sentence
from .vocabulary import Substance

# So much is read of a message's start and of its end, however long it is.
_READ_CHARACTERS = 2000
_MOST_SENTENCES = 40
_MOST_PARTS = 20
_LONGEST_SHORT_ANSWER = 40

_COMMAND = re.compile(r"/[A-Za-z][\w:-]*(?=\s|$)")
# What a command may be given in place of words: a number, a ticket, a path or an address.
_REFERENCE = re.compile(r"#?(?:[A-Z]+-)?\d{1,6}|\S*/\S*")
# How a template begins that casts the agent in a role. What differs from one use to the next comes later.
_ROLE = re.compile(
    r"(?:you are|you're|act as) (?:an?|the|my) |du bist (?:ein|der|die)|tu es une? |eres una? |你是一|あなたは",
    re.IGNORECASE,
)
_LABELS = "task|question|request|goal|title|subject|issue|aufgabe|frage|betreff|任务|问题|質問|タスク"
_LABELLED = re.compile(
    rf"^(?:[#* ]*(?:your |user )?(?:{_LABELS})\**(?:[:：]\**|$)|<(?:{_LABELS})>)\s*(\S.*)", re.IGNORECASE | re.MULTILINE
)
_POINTS_AHEAD = re.compile(r"following|below|folgende|以下|下面")
_MAIL_HEAD = re.compile(r"^(?:From|Von): |^On .{5,100} wrote:$", re.MULTILINE)
_EXCEPTION = re.compile(r"\b[A-Z][A-Za-z]{1,40}(?:Error|Exception)\b")
# The masker knows only English names for a password.
_FOREIGN_NAMES = (
    *("passwort", "kennwort", "mot de passe", "contraseña", "senha", "пароль"),
    *("密码", "密碼", "パスワード", "비밀번호", "كلمة المرور", "كلمة السر"),
)
_FOREIGN_PASSWORD = re.compile(
    rf"((?:{'|'.join(_FOREIGN_NAMES)})[^!-~]{{0,12}}(?:(?:ist|lautet|est|es) )?[:=]?\s*)"
    r"(?=[!-~]*\d)[!-~]{3,}(?![,.;?])[!-~]",
    re.IGNORECASE,
)
_COLONS = (":", "：")


class Quote(NamedTuple):
    """A line that stands for a message, and how much it says. One in brackets describes the message instead."""

    text: str
    substance: Substance


def quote_prompt(prompt: Message) -> Quote:
    """What the prompt asks for."""
    start, end = _ends_of(prompt)
    quote = quote_request(start)
    if end and (quote.substance < Substance.FULL or _ROLE.match(start)):
        # The request may follow a long paste, or a long template.
        closing = _quote_prose(_labelled_in(end) or _last_paragraph(end))
        quote = closing if closing.substance >= quote.substance else quote
    if quote.substance > Substance.VAGUE:
        return quote
    attachment = _describe_attachment(prompt, start, end)
    if not attachment:
        return quote
    words = quote.text.rstrip(":： ") if quote.substance == Substance.VAGUE else ""
    return Quote(shorten(f"{words} ({attachment})".strip(), TITLE_WIDTH), Substance.VAGUE)


def quote_request(text: str) -> Quote:
    """What a short text asks for."""
    command = _COMMAND.match(text)
    if not command:
        return Quote("", Substance.PLEASANTRY) if vocabulary.is_thanks(text) else _quote_prose(text)
    rest = text[command.end() :].strip()
    arguments = _quote_prose(rest)
    words = arguments.text or (prose.plain(_masked(rest)) if _REFERENCE.fullmatch(rest) else "")
    line = shorten(f"{command[0]} {words}".strip(), TITLE_WIDTH)
    return Quote(line, Substance.FULL if arguments.substance == Substance.FULL else Substance.VAGUE)


def _quote_prose(text: str) -> Quote:
    sentences = _graded(prose.sentences_in(text))
    passed_over: list[tuple[Sentence, Substance]] = []
    for sentence, substance in sentences:
        if substance == Substance.FULL:
            rest = (one for one, grade in sentences if grade > Substance.PLEASANTRY)
            request = _request_in(text, sentence, rest)
            if passed_over and request[0] == sentence and _leads_in(*passed_over[-1]):
                request.insert(0, passed_over[-1][0])
            return Quote(_title_from(request, text), substance)
        if substance > Substance.PLEASANTRY:
            passed_over.append((sentence, substance))
    if not passed_over:
        return Quote("", Substance.PLEASANTRY)
    return Quote(_title_from([one for one, _ in passed_over], text), max(grade for _, grade in passed_over))


def _leads_in(sentence: Sentence, substance: Substance) -> bool:
    """Whether a word or two belong to the request after them, as "Login bug." does and "Dear Sam," does not."""
    return substance == Substance.FRAGMENT and not sentence.text.endswith(",")


def quote_answer(answer: Message, width: int = SUMMARY_WIDTH) -> str:
    """What the answer reports. "" if it reports nothing, as "Done." or a bare table does."""
    start, _end = _ends_of(answer)
    if vocabulary.is_farewell(start):
        return ""
    sentences = (
        (sentence, substance)
        for sentence, substance in _graded(prose.sentences_in(start))
        if substance > Substance.VAGUE and not vocabulary.is_frame(sentence.text)
    )
    routine: list[Sentence] = []
    for sentence, substance in sentences:
        if substance < Substance.FULL:
            continue
        if not vocabulary.is_routine(sentence.text):
            rest = (one for one, _ in sentences if not vocabulary.is_routine(one.text))
            return _fitted(_cleaned(_enough(chain([sentence], rest), width)), width)
        if not sentence.is_heading:
            routine.append(sentence)
    return _fitted(_cleaned(routine[:1]), width)


def quote_short_answer(answer: Message) -> str:
    """An answer of a word or two, such as "Tuesday.", which means something only beside its question. Or else ""."""
    start, _end = _ends_of(answer)
    if len(start) > _LONGEST_SHORT_ANSWER or vocabulary.is_farewell(start):
        return ""
    sentences = [
        sentence
        for sentence, substance in _graded(prose.sentences_in(start))
        if substance == Substance.FRAGMENT and not vocabulary.is_routine(sentence.text)
    ]
    return _fitted(_cleaned(sentences), _LONGEST_SHORT_ANSWER)


def _ends_of(message: Message) -> tuple[str, str]:
    """The start of the message's text, and its end if the start does not reach that far."""
    content = message["content"]
    if isinstance(content, str):
        texts = [content]
    else:
        parts = content if len(content) <= _MOST_PARTS else [*content[:_MOST_PARTS], content[-1]]
        texts = [part["text"] for part in parts if is_text(part)]
    starts = [text[:SLICE_CHARACTERS].lstrip()[: _READ_CHARACTERS + 1] for text in texts]
    start = "\n\n".join(starts)
    if len(start) <= _READ_CHARACTERS and all(len(text) <= SLICE_CHARACTERS for text in texts):
        return start.rstrip(), ""
    # Half a line may pass for what the whole is not.
    whole_lines = start[:_READ_CHARACTERS].rpartition("\n")[0]
    is_one_long_line = len(whole_lines) < _READ_CHARACTERS // 2
    return start[:_READ_CHARACTERS] if is_one_long_line else whole_lines, texts[-1][-_READ_CHARACTERS:].rstrip()


def _last_paragraph(end: str) -> str:
    """What follows the last fence or empty line of a message's end. Without either, a question on its last line."""
    breaks = list(re.finditer(r"\n\s*\n|```\s*\n", end))
    if breaks:
        return "" if end.endswith("```") else end[breaks[-1].end() :]
    _rest, has_lines, last_line = end.rpartition("\n")
    return last_line if has_lines and last_line and prose.ends_paste(last_line, is_last=True) else ""


def _graded(sentences: Iterable[Sentence]) -> Iterator[tuple[Sentence, Substance]]:
    for sentence in islice(sentences, _MOST_SENTENCES):
        text = vocabulary.without_greeting(sentence.text)
        is_empty_heading = sentence.is_heading and vocabulary.is_routine(text)
        if text and not is_empty_heading:
            yield Sentence(text, *sentence[1:]), vocabulary.substance_of(text)


def _request_in(text: str, first: Sentence, rest: Iterator[Sentence]) -> list[Sentence]:
    """The sentences that make the request, given the first that says something. Mostly they begin with that."""
    is_template = _ROLE.match(first.text) is not None or (text.startswith(("#", "<")) and not first.is_heading)
    points_ahead = _POINTS_AHEAD.search(first.text) is not None
    is_mail = "\n" in text and _MAIL_HEAD.search(text) is not None
    may_be_output = prose.opens_with_output(text)
    if not (is_template or points_ahead or is_mail or may_be_output):
        return [first] if first.is_heading else _enough(chain([first], rest), TITLE_WIDTH)

    later = list(rest)
    if points_ahead and later and later[0].is_heading:
        # "Implement the following plan:", and then the plan's name.
        return later[:1]
    labelled = list(prose.sentences_in(_labelled_in(text)))
    if is_mail and not first.follows_paste:
        return [first, *labelled]
    if labelled and (is_template or points_ahead or is_mail):
        return labelled
    ends_with_question = bool(later) and prose.is_question(later[-1].text)
    if (later and _ROLE.match(first.text)) or (ends_with_question and (is_mail or may_be_output)):
        return _enough((one for one in later if one.paragraph == later[-1].paragraph), TITLE_WIDTH)
    return _enough([first, *later], TITLE_WIDTH)


def _labelled_in(text: str) -> str:
    """The line that a template or an e-mail gives as its task or subject, or ""."""
    labelled = _LABELLED.search(text)
    return labelled[1] if labelled else ""


def _enough(sentences: Iterable[Sentence], width: int) -> list[Sentence]:
    """The first sentences, until they are sure to fill the width."""
    taken: list[Sentence] = []
    length = 0
    for sentence in sentences:
        taken.append(sentence)
        length += len(prose.plain(sentence.text))
        if length > width:
            break
    return taken


def _cleaned(sentences: Iterable[Sentence], context: str = "") -> list[str]:
    """The sentences as plain text, with their secrets masked. That is done first, since a cut may disguise one."""
    masked = _masked("\n".join(one.text for one in sentences), context)
    return [line for line in map(prose.plain, masked.split("\n")) if line]


def _masked(text: str, context: str = "") -> str:
    redactor = Redactor()
    if context:
        redactor.learn(context)
    masked: str = redactor.redact(text, "title")
    # This is several times faster than a search with the pattern.
    has_foreign_name = any(map(masked.lower().__contains__, _FOREIGN_NAMES))
    return _FOREIGN_PASSWORD.sub(rf"\1{MASK}", masked) if has_foreign_name else masked


def _title_from(sentences: list[Sentence], prompt: str) -> str:
    # Only the paste may show that a word of the request is a secret.
    lines = _cleaned(sentences, context=prompt if sentences[-1].follows_paste else "")
    if lines and len(lines[0]) > TITLE_WIDTH:
        lines[0] = vocabulary.without_politeness(lines[0])
    return _fitted(lines, TITLE_WIDTH)


def _fitted(sentences: list[str], width: int) -> str:
    """As many whole sentences as fit. The next is cut to fit if they fill little, or lead up to it."""
    line = ""
    for sentence in sentences:
        gap = "" if not line or line.endswith(tuple("。！？：")) else " "
        longer = line + gap + sentence
        if len(longer) > width:
            is_enough = len(line) >= width // 3 and not line.endswith(_COLONS)
            return line.rstrip(";") if is_enough else shorten(longer, width)
        line = longer
    return line.rstrip(":：;")


def _describe_attachment(prompt: Message, start: str, end: str) -> str:
    """What the prompt has besides its author's words, in ours. "" if it has nothing."""
    if exceptions := _EXCEPTION.findall(f"{start}\n{end}"):
        return f"pasted {exceptions[-1]}"
    content = prompt["content"]
    kinds = [] if isinstance(content, str) else [str(part.get("type")) for part in content[:_MOST_PARTS]]
    if any("image" in kind for kind in kinds) or start.startswith("[Image"):
        return "image"
    if any(kind != "text" for kind in kinds):
        return "attachment"
    if _COMMAND.match(start):
        return ""
    if location := prose.lone_location(_masked(start.partition("\n")[0].strip())):
        is_address = "://" in location
        name = ntpath.basename(location.rstrip("/\\"))
        return f"link to {prose.short_location(location)}" if is_address else f"file {name}"
    return "pasted text" if prose.has_paste(start) else ""
