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

from ...display.markdown import MAX_CHARACTERS, is_costly
from ...display.text import harmless

# Longer code or lines are shown without highlighting: a pattern can take more than linear time.
_MAX_HIGHLIGHTED = 10_000
_MAX_HIGHLIGHTED_LINE = 500
# How many times longer than its text the HTML may be.
_MAX_GROWTH = 30
_LANGUAGES = frozenset(
    """bash sh shell zsh console c cpp c++ csharp cs css diff dockerfile go html ini java javascript js jsx json kotlin
    lua make makefile php python py python3 ruby rb rust rs sql swift toml typescript ts tsx xml yaml yml""".split()
)
_WEB_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
# Entities and the numbers of a list, which look like words and do not come out as text.
_WORDLIKE_SYNTAX = re.compile(r"&#?\w+;|(?<!\S)\d+[.)](?=\s)")
_TAG = re.compile("<[^>]*>")
_FENCED = re.compile(r"(?ms)(^```[^`\n]*\n.*?^```[ \t]*$)\n?")
_FORMATTER = HtmlFormatter[str](nowrap=True, classprefix="t-")


def markdown(text: str) -> Markup:
    """Render Markdown. It is shown plain if that would be slow, or would lose some of it."""
    return _plain(text) if is_costly(text) else _render(text)


def user_text(text: str) -> Markup:
    """Render what a person wrote, who may not have meant Markdown at all.

    Only its fenced code is rendered, and the rest stays as it was typed.
    """
    if len(text) > MAX_CHARACTERS:
        return _plain(text)
    # Prose and fenced code take turns, beginning with prose.
    pieces = _FENCED.split(text)
    rendered: list[Markup] = []
    for index, piece in enumerate(pieces):
        is_fenced = index % 2 == 1
        if is_fenced:
            rendered.append(markdown(piece))
        elif piece.strip():
            rendered.append(Markup('<p class="typed">{}</p>').format(harmless(piece.strip("\n"))))
    return Markup().join(rendered)


def _plain(text: str) -> Markup:
    return Markup('<pre class="plain">{}</pre>').format(harmless(text))


@lru_cache(512)
def _render(text: str) -> Markup:
    source = harmless(text)
    html = _PARSER.render(source)
    is_inflated = len(html) > _MAX_GROWTH * len(source) + 1000
    if is_inflated or _loses_words(source, html):
        return _plain(text)
    return Markup(harmless(html))


def _loses_words(source: str, html: str) -> bool:
    """Tell whether a word is missing from the HTML. The parser drops what nests too deep, spare cells and more."""
    output = f"{html} {unquote(html)} {_TAG.sub('', html)}"
    source_words = set(_WORD.findall(_WORDLIKE_SYNTAX.sub(" ", source)))
    unmatched = source_words.difference(_WORD.findall(output))
    return any(word not in output for word in unmatched)


def _highlight(code: str, language: str, _attributes: str) -> str:
    """Highlight a block of code. An empty result makes the parser escape the code as it is."""
    longest_line = max(map(len, code.split("\n")))
    is_long = len(code) > _MAX_HIGHLIGHTED or longest_line > _MAX_HIGHLIGHTED_LINE
    if is_long or language.lower() not in _LANGUAGES:
        return ""
    lexer_class = find_lexer_class_by_name(language.lower())
    return highlight(code, lexer_class(stripnl=False), _FORMATTER)


def _render_link(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    url = tokens[index].attrGet("href") or tokens[index].attrGet("src") or ""
    if not _WEB_LINK.match(str(url)):
        return "<a>"
    return f'<a href="{escape(url)}" title="{escape(url)}" rel="noopener noreferrer nofollow" target="_blank">'


def _render_image(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Render an image as a link. Loading it would tell its host of the reader, and whatever its address holds."""
    label = escape(f"[image: {tokens[index].content}]")
    return f"{_render_link(renderer, tokens, index)}{label}</a>"


def _render_cell(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Align a table's cell by a class, since the content security policy allows no `style`."""
    alignment = str(tokens[index].attrGet("style") or "").removeprefix("text-align:")
    return f'<{tokens[index].tag} class="{alignment}">'


def _render_heading(_renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Render a heading as a paragraph, since a message's headings are no part of the page's outline."""
    is_opening = tokens[index].nesting > 0
    return f'<p class="heading {tokens[index].tag}">' if is_opening else "</p>"


class _Parser(MarkdownIt):
    """A Markdown parser for text that cannot be trusted."""

    def __init__(self) -> None:
        super().__init__("js-default", {"html": False, "breaks": True, "highlight": _highlight})
        # A line that defines a link would not be shown.
        self.disable("reference")
        self.add_render_rule("link_open", _render_link)
        self.add_render_rule("image", _render_image)
        self.add_render_rule("th_open", _render_cell)
        self.add_render_rule("td_open", _render_cell)
        self.add_render_rule("heading_open", _render_heading)
        self.add_render_rule("heading_close", _render_heading)

    def validateLink(self, url: str) -> bool:
        """Accept only web and mail links. Any other stays as it was typed."""
        return bool(_WEB_LINK.match(url))


_PARSER = _Parser()
