"""Patterns that choose sessions by their keys, in rules and in filters alike."""

import fnmatch
import re

_WILDCARD = r"[*?]"


class KeyGlob:
    """A pattern for a whole key, in its case. `*` is any text, `?` one character, and `[ab]` one of those."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        before_any_set = pattern.partition("[")[0]
        literals = re.split(_WILDCARD, before_any_set)
        # The text with which every matching key begins.
        self.prefix: str = literals[0]
        # Text that every matching key has somewhere. To look for it is much faster than to match.
        self.fragment: str = max(literals, key=len)
        self._expression = re.compile(fnmatch.translate(pattern))

    def matches(self, key: str | None) -> bool:
        """A session with no key matches no pattern, not even `*`."""
        return key is not None and self._expression.match(key) is not None
