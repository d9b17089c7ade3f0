"""Stored text as a part of a Markdown document. However it is written, it stays text, and ends where it ends."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token

from .phrases import one_line
from .text import harmless

# The parser can take more than linear time, so text is not parsed if it is longer, or has more of these characters.
MAX_CHARACTERS = 50_000
_MAX_BRACKETS = 500
_MAX_BARS = 3000
# Parsers drop what is nested too deep.
_MAX_DEPTH = 12
# The document's own headings have the levels 1 and 2.
_OUR_HEADING_LEVELS = 2
# Renderers do not wrap a code block, so a longer line is hard to read in one.
_LONGEST_FENCED_LINE = 120

# Signs of code or a log, whose layout only a code block keeps.
_LAID_OUT = re.compile(r"(?m)^[ \t]++\S|\t|\S {3}|^```")
_SYNTAX_AT_LINE_START = re.compile(r"^(\d*+)([#+=:.)-])")
# A line that could pass for a message's heading, or for a fold.
_LOOKS_LIKE_OURS = re.compile(
    r"(?im)^[^\w\n]*+(?:(?<=# )(?:user|assistant|system|tool)[ #]*+$|\w++\** \(.{0,200}\bseq \d|(?<=[</])details>)"
)
# What is to stay as it is, or else the first character of HTML, an entity, a picture or a link's definition.
_ACTIVE = re.compile(
    r"(?P<inert>\\.|(?P<ticks>`++)(?:[^`\n]++|(?!(?P=ticks)(?!`))`++)*+(?P=ticks)|`+|<https?://[^\s<>]*+>)"
    r"|<(?=[A-Za-z/!?])|&(?=#?\w+;)|!(?=\[)|\[(?=[^\[\]\n]*+\]:)"
)
_SYNTAX_IN_A_LINE = re.compile(r"[\\`*\[\]<>~$]|&(?=#?\w+;)|#$|(?<![^\W_])_|_(?![^\W_])")
_SAFE_ADDRESS = re.compile(r"https?://|mailto:|[^:]*$|[\w./-]+:\d+$", re.IGNORECASE)
_LANGUAGE = re.compile(r"[\w+#.:/-]*")
_WORD = re.compile(r"[^\W\d_]+")


class _Parser(MarkdownIt):
    """A parser that takes any address for a link, as some do."""

    def validateLink(self, url: str) -> bool:
        return True


_BLOCK_PARSER = _Parser("commonmark", {"html": False}).enable("table").disable(["reference", "inline"])
# A table's bars cut through code spans, so what is inert with tables may be HTML without, and the reverse.
_WITH_TABLES = _Parser("commonmark").enable("table")
_WITHOUT_TABLES = _Parser("commonmark")


def inline(text: str) -> str:
    """Put text on one line, with Markdown's syntax escaped."""
    return _SYNTAX_IN_A_LINE.sub(r"\\\g<0>", one_line(harmless(text)))


def fenced(text: str, language: str = "") -> str:
    """Put text in a code block, whose fence is longer than any run of backticks in it."""
    text = harmless(text).rstrip()
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    block = f"{fence}{language}\n{text}\n{fence}"
    if _LOOKS_LIKE_OURS.search(text):
        # This sets it apart for one who reads the file itself. A renderer takes the indent off again.
        return "  " + block.replace("\n", "\n  ")
    return block


def as_typed(text: str) -> str:
    """Show what a person wrote with each character and line as it was, since they may not have meant Markdown.

    Text that Markdown leaves alone stays bare. Other text is fenced, or else escaped if it is prose with long lines.
    """
    source = harmless(text).strip("\n").rstrip()
    if _LAID_OUT.search(source) or _LOOKS_LIKE_OURS.search(source):
        return fenced(text)
    paragraphs = [paragraph.split("\n") for paragraph in source.split("\n\n")]
    # Two spaces keep the end of a line.
    escaped = "\n\n".join("  \n".join(map(_escape_all, lines)) for lines in paragraphs)
    has_long_line = any(len(line) > _LONGEST_FENCED_LINE for lines in paragraphs for line in lines)
    return escaped if escaped == source or has_long_line else fenced(text)


def _escape_all(line: str) -> str:
    escaped = _SYNTAX_IN_A_LINE.sub(r"\\\g<0>", line).replace("|", r"\|")
    return _SYNTAX_AT_LINE_START.sub(r"\1\\\2", escaped)


def is_costly(text: str) -> bool:
    """Tell whether parsing the text could be slow."""
    return len(text) > MAX_CHARACTERS or text.count("[") > _MAX_BRACKETS or text.count("|") > _MAX_BARS


def contained(text: str) -> str:
    """Keep text as Markdown, with its HTML escaped and its headings below ours. If that is not enough, fence it."""
    source = harmless(text).strip("\n").rstrip()
    if is_costly(source) or _LOOKS_LIKE_OURS.search(source):
        return fenced(text)
    blocks = _BLOCK_PARSER.parse(source)
    lines = source.split("\n")
    _lower_headings(lines, blocks)
    code_lines = _line_numbers(blocks, "fence", "code_block")
    escaped = "\n".join(line if number in code_lines else _escape(line) for number, line in enumerate(lines))
    parsers = (_WITH_TABLES, _WITHOUT_TABLES) if "|" in source else (_WITH_TABLES,)
    return escaped if all(_is_contained(parser, escaped, source) for parser in parsers) else fenced(text)


def _line_numbers(blocks: list[Token], *types: str) -> set[int]:
    return {number for block in blocks if block.type in types and block.map for number in range(*block.map)}


def _lower_headings(lines: list[str], blocks: list[Token]) -> None:
    """Put each heading below the document's own. One that is underlined becomes text, with its underline."""
    for block in blocks:
        if block.type != "heading_open" or not block.map:
            continue
        last = block.map[1] - 1
        if block.markup.startswith("#"):
            level = min(6, len(block.markup) + _OUR_HEADING_LEVELS)
            lines[last] = lines[last].replace(block.markup, "#" * level, 1)
        else:
            lines[last] = lines[last].replace(block.markup, "\\" + block.markup, 1)


def _escape(line: str) -> str:
    return _ACTIVE.sub(lambda match: match["inert"] or "\\" + match[0], line)


def _is_contained(parser: MarkdownIt, escaped: str, source: str) -> bool:
    """Tell whether the escaped text shows all its words and nothing active, and leaves what follows it alone."""
    definitions: dict[str, object] = {}
    blocks = parser.parse(f"{escaped}\n\n# What follows", definitions)
    is_end_intact = (blocks[-1].tag, blocks[-1].level) == ("h1", 0)
    if not is_end_intact or definitions.get("references"):
        return False
    # The heading's opening, text and closing.
    del blocks[-3:]
    tokens = [token for block in blocks for token in block.children or [block]]
    if not all(map(_is_inert, tokens)):
        return False
    # An escape that has landed in code would show.
    if any(token.type == "code_inline" and _has_added_escape(token.content, source) for token in tokens):
        return False
    shown_words = {word for block in blocks for word in _WORD.findall(f"{block.content} {block.info}")}
    return shown_words.issuperset(_WORD.findall(source))


def _has_added_escape(code: str, source: str) -> bool:
    return any(escape in code and escape not in source for escape in ("\\<", "\\&", "\\!", "\\["))


def _is_inert(token: Token) -> bool:
    if token.type in ("html_block", "html_inline", "image") or token.level > _MAX_DEPTH:
        return False
    if token.type == "heading_open":
        return int(token.tag[1]) > _OUR_HEADING_LEVELS
    if token.type == "link_open":
        # A link's title is not shown.
        return bool(_SAFE_ADDRESS.match(str(token.attrGet("href")))) and not token.attrGet("title")
    # Nor is what follows a fence's language.
    return token.type != "fence" or bool(_LANGUAGE.fullmatch(token.info.strip()))
