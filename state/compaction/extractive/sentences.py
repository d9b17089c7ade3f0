"""Dividing a text into the sentences, list items and blocks that a summary quotes whole."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...sessions.titles import QUESTION_MARKS, shorten
from .quotations import own_words

Form = Literal["prose", "item", "heading", "row", "code", "quotation"]

# A longer sentence is taken in clauses. Only a longer line than the second that has none is ever cut.
_LONGEST_SENTENCE, _LONGEST_LINE = 400, 2000
_LONGEST_BLOCK = 700
_SENTENCE_ENDS = tuple(".!?…؟।。！？")
_LABEL_WORDS = 5
_BREAK = re.compile(
    r"(?<=[.!?…؟।])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\b[A-Za-z]\.)(?<!\bMr\.)(?<!\bDr\.)(?<!\b\d\.)(?<!\b\d\d\.)"
    r"(?<!\.\.\.)[ \t]+|(?<=[。！？])(?=[^。！？」』）”])"
    # People leave out the full stop before a rule that they add.
    r"|(?<=[a-z\d]) (?=(?:Never|Always|Do not|Don['’]t) [a-z])"
)
_CLAUSE_END = re.compile(r"(?<=[,;]) |(?<=[，；])")
_SPACE = re.compile(" ")
CODE_SPAN = re.compile(r"`[^`\n]+`")
BULLET = re.compile(r"[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]+")
_HEADING = re.compile(r"\s*#{1,6}\s+(.+)|\s*(\*\*[^*]+\*\*:?)")
_BOLD = re.compile(r"(`[^`\n]+`)|\*\*(?=\S)(.+?)\*\*")
_RULER = re.compile(r"[\s|:=_*─━-]*")
_FENCE = re.compile(r"\s*(?:```|~~~)")
# A line that reads like code or a program's output was pasted, not said.
_PASTED = re.compile(
    r"[{}]$|^[^(=]*[(=].*;$|^\s*(?://|/\*|#\w|[$➜] |at \S+ \(|File \")|:=|=>"
    r"|\S {4,}\S|^\s*\S+:\d+:|^\s*\d\d\d\d[-/]\d\d"
)
_ONE_LONG_WORD = re.compile(r"[!-~]{30,}")
# Without such a heading, what stands under it would read as a fact.
_ONE_OF_SEVERAL = re.compile(r"\d|(?i:\b(?:option|approach|alternative|before|propos|if|scenario|plan|next|recommend))")
# Such a sentence leans on the one before it.
_REFERS_BACK = re.compile(r"(?i)(?:this|that|these|those|it|they|but|so|both|otherwise|instead|however|or)\b")


class Sentence(NamedTuple):
    """The smallest part of a text that a summary takes or leaves."""

    text: str
    form: Form
    # The number of its line, and that line's indentation and bullet.
    line: int
    marker: str
    # The index of the sentence without which it would be misread: its heading, its lead-in, or the one before.
    needs: int | None
    # How many sentences it needs in all: that one, the one that that needs, and so on.
    depth: int

    @property
    def leads_in(self) -> bool:
        """Whether it introduces what follows it."""
        return self.text.endswith((":", "："))

    @property
    def is_question(self) -> bool:
        return self.text.endswith(QUESTION_MARKS)

    @property
    def is_exclamation(self) -> bool:
        return self.text.endswith(("!", "！"))


class _Outline:
    """The sentences of a text so far, and which of them the next line stands under."""

    def __init__(self) -> None:
        self.sentences: list[Sentence] = []
        self.heading: int | None = None
        # The last line before a list, a table or a block, if it leads in to that.
        self.lead_in: int | None = None
        # The open items of nested lists, as their indentation and their index.
        self._items: list[tuple[int, int]] = []

    def add(self, parts: list[str], form: Form, marker: str = "", follows_on: bool = False) -> None:
        """Add one line, which has these sentences. One that `follows_on` needs the sentence before it."""
        first = len(self.sentences)
        line = self.sentences[-1].line + 1 if self.sentences else 0
        parent = self._parent(form, marker)
        for part in parts:
            index = len(self.sentences)
            is_in_item = index > first and form != "prose"
            is_clause = index > first and not self.sentences[-1].text.endswith(_SENTENCE_ENDS)
            goes_on = (follows_on and index > 0) or (form == "prose" and self._goes_on_from_last(part))
            needs = index - 1 if is_in_item or is_clause or goes_on else parent
            depth = 0 if needs is None else self.sentences[needs].depth + 1
            self.sentences.append(Sentence(shorten(part, _LONGEST_LINE), form, line, marker, needs, depth))

        last = len(self.sentences) - 1
        if form == "item":
            self._items.append((_indentation(marker), first))
        elif form == "heading":
            self.heading, self.lead_in = last, None
        elif form == "prose":
            self.lead_in = last if parts[-1].endswith((":", "：")) else None
        elif form == "row" and (first == 0 or self.sentences[first - 1].form != "row"):
            self.lead_in = first

    def _goes_on_from_last(self, part: str) -> bool:
        if not self.sentences or self.sentences[-1].form != "prose":
            return False
        is_bare_value = self.sentences[-1].leads_in and " " not in part
        return is_bare_value or bool(_REFERS_BACK.match(part))

    def _parent(self, form: Form, marker: str) -> int | None:
        sibling = None
        while self._items and self._items[-1][0] >= _indentation(marker):
            _, sibling = self._items.pop()
        if form == "heading":
            return None
        if sibling is not None and form == "item" and marker.strip()[0].isdigit():
            # The steps of a numbered list make sense only from the first on.
            return sibling
        if self._items:
            return self._items[-1][1]
        if form != "prose" and self.lead_in is not None:
            return self.lead_in
        if form != "prose" or self.heading is None:
            return self.heading
        return self.heading if _ONE_OF_SEVERAL.search(self.sentences[self.heading].text) else None


def _indentation(marker: str) -> int:
    return len(marker) - len(marker.lstrip())


def split_line(line: str, masked: str | None = None) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence of a line. None ends inside code, or where `masked` has no text."""
    masked = CODE_SPAN.sub(lambda code: "\0" * len(code[0]), masked or line)
    start = 0
    for gap in _BREAK.finditer(masked):
        yield from _in_clauses(masked, start, gap.start())
        start = gap.end()
    if start < len(line):
        yield from _in_clauses(masked, start, len(line))


def _in_clauses(line: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """A sentence whole, or if it runs on, in pieces that end with a comma or else between words."""
    while end - start > _LONGEST_SENTENCE:
        window = (start + _LONGEST_SENTENCE // 4, start + _LONGEST_SENTENCE)
        gaps = list(_CLAUSE_END.finditer(line, *window)) or list(_SPACE.finditer(line, *window))
        if not gaps:
            break
        yield start, gaps[-1].start()
        start = gaps[-1].end()
    yield start, end


def is_pasted(line: str) -> bool:
    return bool(_PASTED.search(line[:_LONGEST_BLOCK]))


def of_markdown(text: str) -> list[Sentence]:
    """The sentences of what a model wrote, without the marks of headings, emphasis and tables."""
    outline = _Outline()
    lines = iter(text.splitlines())
    for line in map(str.rstrip, lines):
        if _FENCE.match(line):
            _add_block(outline, lines)
        elif _RULER.fullmatch(line):
            continue
        elif heading := _HEADING.fullmatch(line):
            _add_heading(outline, _without_bold(heading[1] or heading[2]), is_bold_line=not heading[1])
        elif line.lstrip().startswith("|"):
            cells = [cell.strip() for cell in _without_bold(line).strip(" |").split("|")]
            outline.add([" | ".join(cells)], "row")
        else:
            _add_text(outline, line)
    return outline.sentences


def _add_block(outline: _Outline, lines: Iterator[str]) -> None:
    """Add a fenced block, up to its closing fence. One that is too long to quote whole is only noted as a gap."""
    code: list[str] = []
    for line in lines:
        if _FENCE.match(line):
            break
        if line.strip():
            code.append(line.rstrip())
    block = f"`{code[0].strip()}`" if len(code) == 1 else "\n".join(["```", *code, "```"])
    outline.add([block if code and len(block) <= _LONGEST_BLOCK else ""], "code")


def _add_heading(outline: _Outline, title: str, is_bold_line: bool) -> None:
    is_long_and_bold = is_bold_line and len(title.split()) > _LABEL_WORDS and not title.endswith(":")
    if is_long_and_bold or title.endswith((".", "!", "。")):
        # It is a statement.
        outline.add([title], "prose")
    elif is_bold_line:
        # It heads only the list that follows, and may itself stand under a real heading.
        outline.add([_as_label(title)], "prose")
    else:
        outline.add([_as_label(title)], "heading")


def _as_label(title: str) -> str:
    return title if title.endswith((":", "：")) else f"{title}:"


def _add_text(outline: _Outline, line: str) -> None:
    bullet = BULLET.match(line)
    marker = bullet[0] if bullet else line[: _indentation(line)]
    body = line[len(marker) :]
    plain = _without_bold(body)
    parts = [plain[start:end] for start, end in split_line(plain)]
    if body.startswith(">"):
        outline.add([plain], "quotation")
    elif parts:
        outline.add(parts, "item" if bullet else "prose", marker)


def _without_bold(text: str) -> str:
    return _BOLD.sub(lambda match: match[1] or match[2], text) if "**" in text else text


def of_typed(text: str) -> list[Sentence]:
    """The sentences of what a person typed, each as it was typed. A quotation needs the words that lead in to it."""
    text = "\n".join(text.splitlines())
    outline = _Outline()
    for line, masked in zip(text.split("\n"), own_words(text).split("\n"), strict=True):
        line = line.rstrip()
        bullet = BULLET.match(line)
        marker = bullet[0] if bullet else line[: _indentation(line)]
        body, masked_body = line[len(marker) :], masked[len(marker) : len(line)]
        if _RULER.fullmatch(body):
            continue
        if not masked_body.strip("\0 "):
            _add_pasted(outline, body, marker, "quotation")
        elif _ONE_LONG_WORD.fullmatch(body):
            _add_pasted(outline, body, marker, "code")
        elif is_pasted(body):
            outline.add([body], "code", marker)
        else:
            parts = [body[start:end] for start, end in split_line(body, masked_body)]
            outline.add(parts, "item" if bullet else "prose", marker)
    return outline.sentences


def _add_pasted(outline: _Outline, body: str, marker: str, form: Form) -> None:
    """Add a line that needs the one before, so that none is shown without what marks it as a quotation or a key."""
    outline.add([body], form, marker, follows_on=True)
