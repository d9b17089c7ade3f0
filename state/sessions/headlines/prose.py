"""Finding the sentences that someone wrote, among the code, logs, tables and quotations of a message."""

import re
from collections.abc import Iterator
from itertools import tee, zip_longest
from typing import NamedTuple

from ....protocol.secrets.redaction import MASK
from ..titles import QUESTION_MARKS, one_line
from .vocabulary import is_common_word, is_personal, is_unspaced

# A terminal's escape sequences, control characters, and a byte order mark.
_ESCAPES = re.compile(r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufeff](?:(?<=\x1b)\[[0-9;?]*[A-Za-z])?")
# A line that counts as empty, and that no other can equal, since they are stripped.
_FENCED_BLOCK = " "
_CODE_IN_A_LINE = re.compile(r"```.*?```")
# What agents and their editors put in place of an attachment.
_PLACEHOLDER = re.compile(r"\[(?:Image|Pasted (?:text|content)|media attached)\b[^\]\n]{0,200}\]", re.IGNORECASE)
_HEADING = re.compile(r"#{1,6}\s+(.*)|\*\*([^*]+?)(?:\*\*:?)$")
_BULLET = re.compile(r"(?:[-*+•]|\d{1,2}[.)])\s+(?:\[[ xX]\]\s+)?")
_TAG_AT_AN_END = re.compile(r"^</?[a-z_-]{2,30}>|</[a-z_-]{2,30}>$")
_CLOSING_MARKS = tuple(":.!?…,;؟।：。！？")
_LEVEL = r"(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL|FAIL(?:ED)?|PASS(?:ED)?)\b"
# How the lines begin that people paste.
_PASTED_STARTS = (
    # A shell, or an agent's own screen.
    r"[$%] |[❯⎿│├└╭╰]|\S+@\S+[:$ ]\S* ?[$%#] |PS [A-Z]:|(?:ba|z)?sh: |make(?:\[\d+\])?: |={3}",
    # A log.
    r"\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d|\[?(?:[A-Z][a-z]{2} +\d+ )?\d\d:\d\d:\d\d|\d{1,3}(?:\.\d{1,3}){3} -",
    rf"\[{_LEVEL}|{_LEVEL}(?! [a-z])|npm (?:ERR|WARN|error|warn)",
    # An error, and a stack trace.
    r"(?i:error|warning|fatal(?: error)?|panic|caused by)(?:\[\w+\]| TS\d+)?:|\S+:\d+:|\S+\(\d+,\d+\):",
    r"(?:Uncaught )?[\w.]*(?:Error|Exception)(?::|$)|Exception in thread|thread '|goroutine \d",
    r'Traceback \(|During handling of|The above exception|File "|at \S+ ?\(',
    # Source code, data and a diff.
    r'[{}]|//|/\*|#!|#include|"[^"]*":|diff --git|@@|\+\+\+|--- \S|SELECT .* FROM ',
    r"(?:def|func|fn|function) \w+\(|class \w+[(:]|(?:const|let|var) \w+ =",
    r"import [\w.]+(?: as \w+)?$|from [\w.]+ import |package [\w.]+$",
    # The head of an e-mail.
    r"(?:From|To|Cc|Date|Sent|Subject|Von|An|Betreff|Gesendet): |On .{5,100} wrote:$|-{3,} ?(?:Forwarded|Original)",
)
_PASTED_START = re.compile("|".join(_PASTED_STARTS))
# A message of one line that begins so was more likely typed.
_DOUBTFUL_START = re.compile(rf"\[[^\]]{{1,40}}\](?!\()|<[!?\w][^>]*>|(?:export )?[\w.]+ ?= ?\S|{_LEVEL}")
_PASTED_ENDS = ("{", "}", ");", "];")
_QUOTED_CODE = re.compile(r"`[^`]*`")
# A word, with the punctuation that prose puts around one.
_PLAIN_WORD = re.compile(r"[^\w\s]{0,3}[^\s\d_/\\=<>{}()\[\]|@.:;]{1,30}[^\w\s]{0,4}")
_LEAST_PLAIN_SHARE = 0.4
# So much of a line shows what kind it is.
_JUDGED_CHARACTERS = 120
# The mark comes first, since `re` finds that quickly. A dot after an initial, "e.g", "vs" or "Dr" ends nothing.
_SENTENCE_END = re.compile(r"[.!?؟।。！？](?:(?<=[。！？])|(?<!\b[A-Za-z]\.)(?<!\bvs\.)(?<!\b[MD]r\.)\**(?= ))")

_LINK = re.compile(r"!?\[([^\]\[]{1,200})\]\([^)\s]{1,500}\)")
_BOLD = re.compile(r"\*\*(?:(?=\S)|(?<=\S\*\*))")
# A path or an address, without the punctuation after it.
_LOCATION = re.compile(
    rf"(?<![\w/\\.:@~%=&?#+-])[\w@~.:%-]*+[/\\](?:[\w/\\@~.:%=&?#+-]|{re.escape(MASK)})*(?:[\w/]|{re.escape(MASK)})",
    re.ASCII,
)
# A file that was dropped on a terminal, or the name of one.
_FILE = re.compile(r"""(?:(?:~?/|[A-Z]:\\)(?:(?!\.\w+ )[^'",])*|[\w-]+)\.[a-z][a-z0-9]{0,4}""")
_LONGEST_WHOLE_LOCATION = 24
_SEPARATOR = re.compile(r"[/\\]+")


class Sentence(NamedTuple):
    """A sentence, a heading or an item of a list, still with its markup. A heading ends in ":", an item in ";"."""

    text: str
    is_heading: bool
    # The number of the paragraph that it is in.
    paragraph: int
    # Whether anything pasted comes before it.
    follows_paste: bool


def sentences_in(text: str) -> Iterator[Sentence]:
    """Yield the text's sentences. A paste runs to the end of its paragraph, since some of its lines read as prose."""
    paragraph = 0
    is_in_paste = follows_paste = False
    is_one_line = "\n" not in text
    lines, next_lines = tee(_unfenced_lines(text))
    next(next_lines, None)
    for line, next_line in zip_longest(lines, next_lines):
        if not line.strip():
            paragraph += 1
            is_in_paste = False
            follows_paste = follows_paste or line == _FENCED_BLOCK
            continue
        if is_in_paste and not ends_paste(line, is_last=next_line is None):
            continue
        words = _without_wrapping(line.strip())
        if not words:
            continue
        is_indented = line.startswith(("    ", "\t")) and not _BULLET.match(words)
        is_more_output = follows_paste and bool(next_line) and _may_be_output(words)
        is_in_paste = is_indented or is_more_output or not _is_prose(words, is_alone=is_one_line)
        follows_paste = follows_paste or is_in_paste
        if not is_in_paste:
            yield from _split(words, paragraph, follows_paste)


def _unfenced_lines(text: str) -> Iterator[str]:
    """The text's lines, with `_FENCED_BLOCK` in place of each block of code."""
    is_fenced = False
    for line in _ESCAPES.sub("", text).splitlines():
        if "```" in line:
            line = _CODE_IN_A_LINE.sub(" ", line)
        if "```" in line or line.startswith("~~~"):
            if not is_fenced:
                yield line.partition("```")[0].rstrip() if "```" in line else ""
                yield _FENCED_BLOCK
            is_fenced = not is_fenced
        elif not is_fenced:
            yield line.rstrip()


def _may_be_output(line: str) -> bool:
    """Whether nothing shows a line to be a person's: no mark at its end, no markup, and none of their usual words."""
    if not _is_open(line) or _BULLET.match(line) or _HEADING.match(line) or is_unspaced(line):
        return False
    return not is_personal(line[:_JUDGED_CHARACTERS])


def opens_with_output(text: str) -> bool:
    """Whether the text begins with several lines that may be a program's, though they read as prose."""
    first, _, rest = text.partition("\n")
    second = rest.partition("\n")[0].strip()
    return bool(second) and not _BULLET.match(second) and _may_be_output(first.strip())


def is_question(sentence: str) -> bool:
    return sentence.rstrip().endswith(QUESTION_MARKS)


def has_paste(text: str) -> bool:
    """Whether any line of the text is code, a program's output or the like."""
    lines = (line.strip() for line in text.splitlines())
    return "```" in text or any(not _is_prose(line, is_alone=False) for line in lines if any(map(str.isalnum, line)))


def _without_wrapping(line: str) -> str:
    if "[" in line:
        line = _PLACEHOLDER.sub("", line)
    if "<" in line:
        line = _TAG_AT_AN_END.sub("", line)
    return line.strip()


def ends_paste(line: str, is_last: bool) -> bool:
    """Whether a line that follows a paste, with no empty one between, is its author's own again."""
    if line[0].isspace() or line[0] in ">|":
        return False
    return is_question(line) or (is_last and is_common_word(line.split()[0]))


def _is_prose(line: str, is_alone: bool) -> bool:
    if line[0] in ">|" or line.endswith(_PASTED_ENDS):
        return False
    start = line[:_JUDGED_CHARACTERS]
    begins_as_paste = _PASTED_START.match(start) or (not is_alone and _DOUBTFUL_START.match(start))
    if begins_as_paste and not is_question(line):
        return False
    if is_unspaced(start):
        return True
    if _FILE.fullmatch(start.strip("'\"")):
        return False
    if "`" in start:
        start = _QUOTED_CODE.sub("code", start)
    if "/" in start or "\\" in start:
        # "Read" and three paths are a request, and three paths are none.
        start = _LOCATION.sub("", start)
    words = [word for word in start.split() if not word.rstrip(".,:?!").isdigit()]
    plain_words = [word for word in words if word.isalpha() or _PLAIN_WORD.fullmatch(word)]
    return max(map(len, plain_words), default=0) > 1 and len(plain_words) >= _LEAST_PLAIN_SHARE * len(words)


def _split(line: str, paragraph: int, follows_paste: bool) -> Iterator[Sentence]:
    if heading := _HEADING.match(line):
        text = _without_bullet(heading[1] or heading[2] or "")
        yield Sentence(f"{text}:" if _is_open(text) else text, True, paragraph, follows_paste)
        return
    text = _without_bullet(line)
    if text != line and _is_open(text):
        text += ";"
    start = 0
    for end in _SENTENCE_END.finditer(text):
        yield Sentence(text[start : end.end()].strip(), False, paragraph, follows_paste)
        start = end.end()
    if rest := text[start:].strip():
        yield Sentence(rest, False, paragraph, follows_paste)


def _is_open(sentence: str) -> bool:
    """Whether the sentence has no mark at its end that would set it off from the next."""
    return not sentence.rstrip("*").endswith(_CLOSING_MARKS)


def _without_bullet(line: str) -> str:
    bullet = _BULLET.match(line)
    return line[bullet.end() :] if bullet else line


def plain(sentence: str) -> str:
    """The sentence without its markup, and with only the telling parts of a long path or address."""
    if "](" in sentence:
        sentence = _LINK.sub(r"\1", sentence)
    sentence = sentence.replace("`", "")
    if "**" in sentence:
        sentence = _BOLD.sub("", sentence)
    if "/" in sentence or "\\" in sentence:
        sentence = _LOCATION.sub(lambda location: short_location(location[0]), sentence)
    return one_line(sentence)


def lone_location(line: str) -> str | None:
    """The first path or address of a line that has nothing else."""
    if file := _FILE.fullmatch(line.strip("'\"` ")):
        return file[0].replace("\\ ", " ")
    words = [word.strip("'\"`<>") for word in line.split()]
    return words[0] if words and all(map(_LOCATION.fullmatch, words)) else None


def short_location(location: str) -> str:
    """A long path's last part. An address keeps its host too, and never its query."""
    _scheme, is_address, address = location.partition("://")
    if not is_address and len(location) <= _LONGEST_WHOLE_LOCATION:
        return location
    path = re.split("[?#]", address)[0] if is_address else location
    parts = [part for part in _SEPARATOR.split(path) if part]
    if not parts:
        return location
    host = [parts.pop(0).rpartition("@")[2]] if is_address else []
    # A number says little without what it numbers, as in "pull/12".
    kept_count = 2 if parts and parts[-1].isdigit() else 1
    gap = ["…"] if len(parts) > kept_count else []
    return "/".join(host + gap + parts[-kept_count:])
