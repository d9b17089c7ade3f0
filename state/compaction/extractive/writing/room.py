"""What is left of a summary's size while it is being written."""

from collections.abc import Iterable

from ...summary import Limit


class Room:
    """A limit from which each part of a summary is paid for."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        self.left = limit.amount

    def share(self, share: float) -> float:
        """The size of this share of the whole."""
        return share * self._limit.amount

    def floor(self, share: float) -> float:
        """What will be left once the next part has taken this share of the whole."""
        return self.left - self.share(share)

    def spend(self, text: str, floor: float = 0) -> bool:
        """Pay for a text. False, and nothing is paid, if less than `floor` would be left."""
        left = self.left - self._limit.size(text)
        if left < max(0, floor):
            return False
        self.left = left
        return True

    def fitting(self, heading: str, lines: Iterable[str], share: float) -> list[str]:
        """Those of the lines that fit in a share of the whole. The first pays for the heading too."""
        floor = self.floor(share)
        taken: list[str] = []
        for line in lines:
            if self.spend(f"\n{line}" if taken else f"\n\n{heading}\n{line}", floor):
                taken.append(line)
        return taken
