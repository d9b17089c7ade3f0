"""Names that work may come back to, such as files and identifiers, and the words that stand around one."""

import re
from collections.abc import Iterator

from ....protocol.slices import slices_at_breaks
from ...search.words import content_words
from ...sessions.titles import one_line

_CANDIDATE = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{2,}")
_EXTENSIONS = frozenset(
    """astro bash bat c cc cfg cjs clj cmake conf cpp cs css csv dart docx el erl ex exs go gradle
    graphql h heex hpp hs htm html ini ipynb java jl jpg js json jsonl jsx kt lock lua md mdx mjs ml
    mod nix pdf php pl png proto ps1 py pyi r rb rs rst scala scss sh sql svelte svg swift tex tf
    toml ts tsv tsx txt vue xlsx xml yaml yml zig zsh""".split()
)
# Words joined by an underscore or by a change of case.
_COMPOUND = re.compile(r"[^\W_]_+[^\W_]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[a-z]\d+[A-Z]")
# A hash, a key or base64: it switches between digits and letters, or between cases, too often to be words.
_NOISE = re.compile(r"(?:\d+[A-Za-z]+){3}|(?:[a-z]{1,2}[A-Z]+){5}")
_TICKET = re.compile(r"[A-Z]{2,10}-\d+")
_LONGEST = 80
_AROUND = 55
_PLACES = 4
_TELLING_WORDS = 4


def _candidates(text: str) -> Iterator[str]:
    for part in slices_at_breaks(text):
        yield from dict.fromkeys(_CANDIDATE.findall(part))


def names_in(text: str) -> dict[str, None]:
    """In order of appearance."""
    found: dict[str, None] = {}
    for candidate in _candidates(text):
        if candidate.isalpha() and candidate[1:].islower():
            continue
        candidate = candidate.rstrip(".-")
        stem, _, extension = candidate.rpartition(".")
        if (stem and extension in _EXTENSIONS) or _TICKET.fullmatch(candidate):
            if len(candidate) <= _LONGEST:
                found[candidate] = None
            continue
        for part in candidate.replace("-", ".").split("."):
            if (
                5 <= len(part) <= _LONGEST
                and not part[0].isdigit()
                and _COMPOUND.search(part)
                and not _NOISE.search(part)
            ):
                found[part] = None
    return found


_COMPOUND_OR_PATH = re.compile(r"\b\w*(?:_|[a-z][A-Z])\w*|(?<!\S)\S*/\S*\.\w+")
_LINE_NUMBER = re.compile(r"(?m)^\s*\d+(?:→|\t|[:|] ?)")
_DEEP_PATH = re.compile(r"(?<![\w:/])(?:[\w.~@-]*/){2,}(?=[\w.@-]+/)")


def passage(text: str, name: str) -> str:
    """The most telling of the first few places where it stands."""
    best, at = (-1.0, ""), -1
    for _ in range(_PLACES):
        if best[0] >= 1 or (at := text.find(name, at + 1)) < 0:
            break
        line = _line_around(text, at, name)
        best = max(best, (telling(line), line), key=lambda one: one[0])
    return best[1]


def _line_around(text: str, at: int, name: str) -> str:
    """The name's line, or as much of it as stands near the name, in whole words."""
    start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at)
    line = text[max(start, at - 400) : min(len(text) if end < 0 else end, at + 400)]
    line = one_line(_DEEP_PATH.sub("…/", _LINE_NUMBER.sub("", line)).replace("**", ""))
    if (at := line.find(name)) < 0:
        return ""
    left = line.rfind(" ", 0, max(0, at - _AROUND)) + 1
    right = line.find(" ", at + len(name) + _AROUND)
    cut = line[left:] if right < 0 else line[left:right]
    return "…" * bool(left) + cut.strip(" {},;-*#|+") + "…" * (right >= 0) if len(cut) < 220 else ""


def telling(line: str) -> float:
    """From 0 to 1: how far it has plain words, which say what the names in it are."""
    words = set(content_words(_COMPOUND_OR_PATH.sub(" ", line)))
    return min(1, sum(len(word) > 2 and word.isalpha() for word in words) / _TELLING_WORDS)


def name_words(text: str) -> list[str]:
    """The starts of the words in it, so that `userRemoved` and `user_remove` agree."""
    return [word[:4].lower() for word in re.findall(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])", text)]
