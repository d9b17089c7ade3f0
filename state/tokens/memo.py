"""Counting the tokens of a long text in slices, and remembering what each slice came to."""

from collections.abc import Callable

# The estimate's margins add up over slices, so shorter ones would make it higher.
_SLICE_CHARACTERS = 1 << 15
# A shorter text is not worth an entry.
_SHORTEST_REMEMBERED = 2000
_MOST_REMEMBERED = 20_000
_RECENT_TEXTS = 4


class SliceMemo:
    """A measure of texts that adds up over their slices. Any thread may use it.

    A context measures each of its messages several times, and the next context measures them again. Only hashes of
    the slices are kept, so it has nothing to erase.
    """

    def __init__(self, measure: Callable[[str], float]) -> None:
        self._measure = measure
        self._by_hash: dict[int, float] = {}

    def total(self, text: str) -> float:
        if len(text) < _SHORTEST_REMEMBERED:
            return self._measure(text)
        starts = range(0, len(text), _SLICE_CHARACTERS)
        return sum(self._remembered(text[start : start + _SLICE_CHARACTERS]) for start in starts)

    def _remembered(self, text: str) -> float:
        amount = self._by_hash.get(hash(text))
        if amount is None:
            if len(self._by_hash) >= _MOST_REMEMBERED:
                self._by_hash.clear()
            amount = self._by_hash[hash(text)] = self._measure(text)
        return amount


class RecentCounts:
    """A count that knows the last few long strings by their identity, which spares it even the hashing.

    It keeps those strings, so it is for one piece of work.
    """

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count
        # By `id`, the least recently used first.
        self._recent: dict[int, tuple[str, int]] = {}

    def __call__(self, text: str) -> int:
        if len(text) <= _SLICE_CHARACTERS:
            return self._count(text)
        _, tokens = self._recent[id(text)] = self._recent.pop(id(text), None) or (text, self._count(text))
        if len(self._recent) > _RECENT_TEXTS:
            del self._recent[next(iter(self._recent))]
        return tokens
