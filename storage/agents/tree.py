"""The tree of a conversation's turns, which tells the messages that a rewind took back."""

from collections.abc import Iterator

# The turn before the first.
ROOT = 0


class Tree:
    """A conversation's turns, each a number. A rewind starts a branch, and the live branch ends at `tip`."""

    def __init__(self) -> None:
        self.tip = ROOT
        # By the id of each of the agent's records: the turn that it belongs to, or follows. The reader fills it.
        self.turns: dict[str, int] = {}
        # Indexed by turn.
        self._parents = [ROOT]
        # Each message's id, with its turn.
        self._messages: list[tuple[str, int]] = []

    def begin_turn(self) -> None:
        """Add a turn after the tip, and make it the tip."""
        self._parents.append(self.tip)
        self.tip = len(self._parents) - 1

    def add_message(self, message_id: str) -> None:
        """Put a message into the turn at the tip."""
        self._messages.append((message_id, self.tip))

    def parent(self, turn: int) -> int:
        return self._parents[turn]

    def branch(self, turn: int) -> Iterator[int]:
        """Yield this turn and those before it, latest first, without the root."""
        while turn != ROOT:
            yield turn
            turn = self._parents[turn]

    def turns_after(self, turn: int) -> list[int] | None:
        """The live branch's turns after this one, earliest first. None if it is not on the live branch."""
        later_turns: list[int] = []
        current = self.tip
        # A turn's number is greater than its parent's.
        while current > max(turn, ROOT):
            later_turns.append(current)
            current = self._parents[current]
        return later_turns[::-1] if current == turn else None

    def abandoned(self) -> set[str]:
        """The ids of the messages that are not on the live branch."""
        live = {ROOT, *self.branch(self.tip)}
        return {message_id for message_id, turn in self._messages if turn not in live}
