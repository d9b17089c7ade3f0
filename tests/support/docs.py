"""The code that the user docs show, read from their Markdown."""

import re
import textwrap
from typing import NamedTuple

from .project import ROOT

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in (ROOT / "docs").rglob("*.md"))]
_FENCED = re.compile(r"^[ >]*(?P<fence>`{3,}|~{3,})(?P<language>.*)\n(?P<code>(?s:.*?))^[ >]*(?P=fence)$", re.MULTILINE)


class Block(NamedTuple):
    """A fenced block of a page."""

    page: str
    # The number of the page's line that opens the fence.
    line: int
    language: str
    code: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def _read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(language=None):
    """Every page's blocks in this language, or in any."""
    found = []
    for page in PAGES:
        text = _read(page)
        for match in _FENCED.finditer(text):
            line = text.count("\n", 0, match.start()) + 1
            found.append(Block(page, line, match["language"].strip(), textwrap.dedent(match["code"])))
    return [block for block in found if language in (None, block.language)]


def inline_code(page):
    """The distinct spans in backticks of a page's prose and tables."""
    return sorted(set(re.findall(r"`([^`]+)`", _FENCED.sub("", _read(page)))))
