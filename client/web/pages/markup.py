"""Stored text as HTML. It is hostile: whatever it holds, only the tags that Markdown itself stands for come out."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight  # pyright: ignore[reportUnknownVariableType]
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import find_lexer_class_by_name

from ...display.text import harmless

# Longer text is shown plain, and longer code or lines uncoloured: a pattern can take more than linear time.
_MOST_MARKDOWN, _MOST_COLOURED, _LONGEST_COLOURED_LINE = 50_000, 10_000, 500
_MOST_BRACKETS, _MOST_BARS, _MOST_GROWTH = 500, 3000, 30
_LANGUAGES = frozenset(
    """bash sh shell zsh console c cpp c++ csharp cs css diff dockerfile go html ini java javascript js jsx json kotlin
    lua make makefile php python py python3 ruby rb rust rs sql swift toml typescript ts tsx xml yaml yml""".split()
)
_WEB_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_WORD, _SYNTAX, _TAG = re.compile(r"[^\W_]+"), re.compile(r"&#?\w+;|(?<!\S)\d+[.)](?=\s)"), re.compile("<[^>]*>")
# Signs of code or a path that was pasted with no fence, which Markdown would alter.
_PASTED = re.compile(r"(?m)^(?: {2,}|\t)(?![ \t]*(?:[-*+]|\d+[.)]) )[ \t]*\S|\\[^\w\s]|\\_|\w\*+\w|__\w")
_FENCED = re.compile(r"(?ms)(^```[^`\n]*\n.*?^```[ \t]*$)\n?")
_FORMATTER = HtmlFormatter[str](nowrap=True, classprefix="t-")


def _coloured(code: str, language: str, _attributes: str) -> str:
    """If it is empty, the code is escaped as it is."""
    is_long = len(code) > _MOST_COLOURED or max(map(len, code.split("\n"))) > _LONGEST_COLOURED_LINE
    if is_long or language.lower() not in _LANGUAGES:
        return ""
    return highlight(code, find_lexer_class_by_name(language.lower())(stripnl=False), _FORMATTER)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Any other stays as it was typed."""
        return bool(_WEB_LINK.match(url))


def _link(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    url = tokens[at].attrGet("href") or tokens[at].attrGet("src") or ""
    if not _WEB_LINK.match(str(url)):
        return "<a>"
    return f'<a href="{escape(url)}" title="{escape(url)}" rel="noopener noreferrer nofollow" target="_blank">'


def _image(renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    """Loading it would tell its host, and whatever its address holds, so it is only linked."""
    return f"{_link(renderer, tokens, at)}{escape(f'[image: {tokens[at].content}]')}</a>"


def _cell(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    """The content security policy allows no `style`."""
    alignment = str(tokens[at].attrGet("style") or "").rpartition(":")[2]
    return f'<{tokens[at].tag} class="{alignment}">'


def _heading(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    """A message's headings are no part of the page's outline."""
    return f'<p class="heading {tokens[at].tag}">' if tokens[at].nesting > 0 else "</p>"


_PARSER = _Parser("js-default", {"html": False, "breaks": True, "highlight": _coloured})
# A line that defines a link would not be shown.
_PARSER.disable("reference")
for _name, _rule in {
    "link_open": _link,
    "image": _image,
    "th_open": _cell,
    "td_open": _cell,
    "heading_open": _heading,
    "heading_close": _heading,
}.items():
    _PARSER.add_render_rule(_name, _rule)


def markdown(text: str) -> Markup:
    is_costly = len(text) > _MOST_MARKDOWN or text.count("[") > _MOST_BRACKETS or text.count("|") > _MOST_BARS
    return _plain(text) if is_costly else _rendered(text)


def typed(text: str) -> Markup:
    """What a person wrote, who may not have meant Markdown at all."""
    if len(text) > _MOST_MARKDOWN:
        return _plain(text)
    pieces = _FENCED.split(text)
    if not any(map(_PASTED.search, pieces[::2])):
        return markdown(text)
    as_typed = Markup('<p class="typed">{}</p>')
    return Markup().join(
        markdown(piece) if n % 2 else as_typed.format(harmless(piece.strip("\n")))
        for n, piece in enumerate(pieces)
        if piece.strip()
    )


def _plain(text: str) -> Markup:
    return Markup('<pre class="plain">{}</pre>').format(harmless(text))


@lru_cache(512)
def _rendered(text: str) -> Markup:
    shown = _PARSER.render(safe := harmless(text))
    if len(shown) > _MOST_GROWTH * len(safe) + 1000:
        return _plain(text)
    # The parser drops what nests too deep, a table's spare cells and more. Then plain text is truer.
    found = f"{shown} {unquote(shown)} {_TAG.sub('', shown)}"
    missing = set(_WORD.findall(_SYNTAX.sub(" ", safe))).difference(_WORD.findall(found))
    return _plain(text) if any(word not in found for word in missing) else Markup(harmless(shown))
