"""Finding secrets again where nothing shows what they are."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator
from itertools import takewhile

from .shapes import Span

# No shorter secret is looked for. One that is cut short is found if it has this many of its characters.
SHORTEST = 6
# A longer secret is looked for in pieces.
_LONGEST = 256


def _pieces(secret: str) -> Iterator[str]:
    """Cut a secret into pieces of about one length, none longer than `_LONGEST`."""
    count = len(secret) // _LONGEST + 1
    for index in range(count):
        yield secret[len(secret) * index // count : len(secret) * (index + 1) // count]


class KnownSecrets:
    """A growing set of secrets to look for."""

    def __init__(self) -> None:
        self._pieces: set[str] = set()
        # Made when it is next needed.
        self._index: _Index | None = None

    def add(self, secret: str) -> None:
        if len(secret) >= SHORTEST and not self._pieces.issuperset(_pieces(secret)):
            self._pieces.update(_pieces(secret))
            self._index = None

    def find(self, text: str) -> Iterator[Span]:
        """Yield each place that has one of the secrets, whole or cut short by an ellipsis."""
        if self._pieces:
            self._index = self._index or _Index(self._pieces)
            yield from self._index.find(text)


class _Index:
    """One or more secrets, sorted so that a search takes about as long for thousands as for one."""

    def __init__(self, secrets: Collection[str]) -> None:
        self._sorted = sorted(secrets)
        # For each secret, those that it begins with, shortest first. The last is itself.
        self._prefixes: list[list[str]] = []
        prefixes: list[str] = []
        for secret in self._sorted:
            prefixes = [*takewhile(secret.startswith, prefixes), secret]
            self._prefixes.append(prefixes)
        # It passes over most of a text: at each of the first places it takes only what some secret has there.
        columns = ("".join({secret[place] for secret in self._sorted}) for place in range(SHORTEST))
        self._possible_start = re.compile("".join(f"[{re.escape(column)}]" for column in columns))

    def find(self, text: str) -> Iterator[Span]:
        position = 0
        while match := self._possible_start.search(text, position):
            start = match.start()
            length = self._length_at_start(text[start : start + _LONGEST])
            if length:
                yield start, start + length
            position = start + (length or 1)

    def _length_at_start(self, text: str) -> int:
        """Return the length of the longest secret that the text begins with, or 0."""
        before_cut, cut, _ = text.partition("…")
        if cut and len(before_cut) >= SHORTEST:
            index = bisect_left(self._sorted, before_cut)
            if index < len(self._sorted) and self._sorted[index].startswith(before_cut):
                return len(before_cut)
        # Any secret that the text begins with also begins the last one that sorts before the text.
        nearest = bisect_right(self._sorted, text) - 1
        return max(map(len, takewhile(text.startswith, self._prefixes[nearest])), default=0)
