"""The one interface in front of the logs. Its users know nothing of files."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from ..protocol.errors import Unavailable
from ..protocol.jsontext import Object


class Damaged(Unavailable):
    """A log holds something other than whole batches of well-formed lines. `Store.repair` mends that."""


class Store(Protocol):
    """Calls block, and a write returns only when it is durable. One that raises has changed nothing.

    The caller lets one write at a time into each log. Reads may run beside it.
    """

    def stamps(self) -> dict[str, str]:
        """Every log, with its `stamp`."""
        ...

    def stamp(self, log: str) -> str | None:
        """A value that changes whenever the log does, by any hand. None if there is no such log."""
        ...

    def create(self, log: str, lines: Iterable[Object]) -> None: ...

    def append(self, log: str, batch: list[Object]) -> None: ...

    def read(self, log: str, after: int, through: int) -> Iterator[Object]:
        """The lines with `after < seq <= through`, at a cost in proportion to those that are taken."""
        ...

    def read_backward(self, log: str, through: int) -> Iterator[Object]: ...

    def replay(self, log: str) -> Iterator[Object]:
        """Every line, checked. Raises `Damaged` at the first fault."""
        ...

    def repair(self, log: str) -> str:
        """Keep every intact line, set the bad bytes aside, and say what was done."""
        ...

    def archive(self, log: str) -> None:
        """Keep it compressed. It can still be read and appended to. Idempotent, as is `restore`."""
        ...

    def restore(self, log: str) -> None: ...
