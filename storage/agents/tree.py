"""A conversation's turns as a tree, in which a rewind starts a branch. The live one ends at `tip`."""

from collections.abc import Iterator

ROOT = 0


class Tree:
    def __init__(self) -> None:
        self._parents = [ROOT]
        self._members: list[tuple[str, int]] = []
        # The turn that each of the agent's records belongs to, or follows.
        self.turns: dict[str, int] = {}
        self.tip = ROOT

    def grow(self) -> None:
        self._parents.append(self.tip)
        self.tip = len(self._parents) - 1

    def add(self, message_id: str) -> None:
        self._members.append((message_id, self.tip))

    def parent(self, turn: int) -> int:
        return self._parents[turn]

    def path(self, turn: int) -> Iterator[int]:
        while turn != ROOT:
            yield turn
            turn = self._parents[turn]

    def abandoned(self) -> set[str]:
        live = {ROOT, *self.path(self.tip)}
        return {message_id for message_id, turn in self._members if turn not in live}
