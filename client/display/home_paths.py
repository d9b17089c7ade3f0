"""Finding home folders in text, since their paths have a person's name."""

import os
import re
from collections.abc import Iterator

from ...protocol.secrets.shapes import Span

# So many homes are remembered. Others are still found where they begin a path.
_MOST_KNOWN = 50
# Folders beside the homes that are nobody's, and files, as in the route `/home/index.html`.
_NO_PERSON = re.compile(r"shared|public|default|linuxbrew|.*\.(?:html?|php|[jt]sx?|json|css|md|vue)", re.IGNORECASE)

# In JSON a backslash is doubled and a slash may be escaped. In a URL either may be.
_SEPARATOR = r"(?:\\{0,4}+/|\\{1,8}+|%2[Ff]|%5[Cc])"
_NAME = r"[^\W\d](?:[\w.@-]{0,62}\w)?"
# Not within a word, another path or a URL. But a path may follow `\n`, `%20`, `file://`, or an option such as `-I`.
_START = r"(?:(?<![\w.~\\])(?<!:/)|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\s-[A-Za-z])|(?<=[0-9\[]m)|(?<=[^\0-\u024f]))"
_DRIVE = rf"(?:[A-Za-z](?::|%3[Aa])|(?:{_SEPARATOR}(?:mnt|cygdrive))?{_SEPARATOR}[a-z])"
_UNIX_HOMES = rf"(?:{_SEPARATOR}(?:var|usr|export|System/Volumes/Data))?{_SEPARATOR}(?:home|Users)"
# On Windows a name may have spaces, so only the next separator shows where it ends.
_WINDOWS_NAME = rf"{_NAME}(?:(?: {_NAME}){{1,2}}(?=\\|/|%5[Cc]))?"
_HOME = re.compile(
    rf"(?=[/\\%]|[A-Za-z][:%]){_START}(?:{_DRIVE}{_SEPARATOR}[Uu]sers{_SEPARATOR}(?P<windows>{_WINDOWS_NAME})"
    rf"|{_UNIX_HOMES}{_SEPARATOR}(?P<unix>{_NAME})|/root(?![\w>-]|\.\w))"
)
# Claude Code and pi name a project's folder by its path, with dashes. An option such as `--home-dir` is none.
_DASHED_HOME = re.compile(
    r"(?=-|[A-Z]--)(?:(?<=[/\\])(?:--?|[A-Z]--)(?:home|Users)-[^\W_]++"
    r"|(?:(?<![\w-])|(?<=\\n))(?:-home|--?Users|[A-Z]--Users)-[^\W_]++(?=-))"
)
_HINT = re.compile("home|[Uu]sers|/root")


class HomePaths:
    """A finder of home folders: this machine's, and any other that is in a usual place.

    One that `learn` has seen is found wherever it is: inside another path, or with dashes for its slashes.
    """

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._known_pattern: re.Pattern[str] | None = None
        own_home = os.path.expanduser("~").rstrip("/")
        # A home at the top, such as `/app` in a container, names nobody, and is too common a word.
        if own_home.count("/") > 1:
            self._remember(own_home)

    def learn(self, text: str) -> None:
        for match in _homes_in(text):
            if match["windows"]:
                self._remember(f"/Users/{match['windows']}")
            elif match["unix"]:
                self._remember(re.sub(_SEPARATOR, "/", match[0]))

    def find(self, text: str) -> Iterator[Span]:
        """Yield where the homes are. The places may overlap."""
        yield from (match.span() for match in _homes_in(text))
        if _HINT.search(text):
            yield from (match.span() for match in _DASHED_HOME.finditer(text))
        if self._known:
            self._known_pattern = self._known_pattern or _any_spelling(self._known)
            yield from (match.span() for match in self._known_pattern.finditer(text))

    def _remember(self, home: str) -> None:
        if home not in self._known and len(self._known) < _MOST_KNOWN:
            self._known.add(home)
            self._known_pattern = None


def _homes_in(text: str) -> Iterator[re.Match[str]]:
    if _HINT.search(text):
        for match in _HOME.finditer(text):
            if not _NO_PERSON.fullmatch(match["windows"] or match["unix"] or ""):
                yield match


def _any_spelling(homes: set[str]) -> re.Pattern[str]:
    """Make a pattern for these homes, with any separator, or with a dash for all that is no letter or digit."""
    spellings: list[str] = []
    for home in sorted(homes, key=len, reverse=True):
        folders = [re.escape(folder).replace(r"\ ", "(?: |%20)") for folder in home.split("/")]
        # A title has only the end of a path.
        whole_or_end = f"(?:{_SEPARATOR.join(folders[:-1])}|…){_SEPARATOR}{folders[-1]}"
        spellings.append(whole_or_end + r"(?![A-Za-z0-9_]|[.-][A-Za-z0-9])")
        dashed = {re.sub("[^A-Za-z0-9]", "-", home), home.replace("/", "-")}
        spellings += [rf"(?<![A-Za-z0-9])-?{re.escape(one)}(?![A-Za-z0-9])" for one in sorted(dashed)]
    return re.compile(rf"(?=[/\\%…-])(?:{'|'.join(spellings)})")
