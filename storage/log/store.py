"""The one interface in front of the logs. Its users know nothing of files."""

import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from ...protocol.errors import Unavailable
from ...protocol.jsontext import Object


class Damaged(Unavailable):
    """A log holds something other than whole batches of well-formed lines. `Store.repair` mends that."""


class Foreign(Unavailable):
    """No line of it is a log's, so there is nothing to repair."""


class Store(Protocol):
    """Calls block, and a write returns only when it is durable. One that raises has changed nothing.

    The caller lets one write at a time into each log. Reads may run beside it.
    """

    def stamps(self) -> dict[str, str]:
        """Every log, with its `stamp`."""
        ...

    def names(self) -> list[str]:
        """Of every log, in order."""
        ...

    def outline(self) -> str:
        """A cheap value that changes when a log is added or removed, by any hand."""
        ...

    def stamp(self, log: str) -> str | None:
        """A value that changes whenever the log does, by any hand. None if there is no such log."""
        ...

    def has_stamp(self, log: str, stamp: str) -> bool:
        """Quicker than `stamp`, and may overlook a second copy of the log that another hand has put there."""
        ...

    def create(self, log: str, lines: Iterable[Object]) -> None: ...

    def load(self, log: str, raw_lines: Iterable[bytes], archived: bool = False) -> None:
        """Make these lines the log, in place of any that has the name. A crash leaves the one or the other."""
        ...

    def dump(self, log: str) -> Iterator[bytes]:
        """The lines as they are kept, unchecked. It writes nothing, and may go on into a batch that is under way."""
        ...

    def size(self, log: str) -> int:
        """The bytes that it takes."""
        ...

    def remove(self, log: str) -> None:
        """With all that was set aside of it. Idempotent."""
        ...

    def set_aside(self, log: str) -> Path:
        """The whole of one that cannot be repaired."""
        ...

    def remove_set_aside(self, log: str) -> None: ...

    def append(self, log: str, batch: list[Object]) -> None: ...

    def append_all(self, batches: Sequence[tuple[str, list[Object]]]) -> list[str | Exception]:
        """To several logs, which may share a sync. For each, its new stamp or why it has not changed."""
        ...

    def is_busy(self) -> bool:
        """Whether an append would wait for other work."""
        ...

    def read(self, log: str, after: int, through: int) -> Iterator[Object]:
        """The lines with `after < seq <= through`, at a cost in proportion to those that are taken."""
        ...

    def read_backward(self, log: str, through: int) -> Iterator[Object]: ...

    def read_end(self, log: str, through: int, most_bytes: int) -> Iterator[Object]:
        """As `read_backward`, but it stops, perhaps at once, where it would have to read or unpack more than that."""
        ...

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

    def is_archived(self, log: str) -> bool: ...


Area = Literal["sessions", "trash", "system"]


class Finding(NamedTuple):
    problem: str
    # What to do, or what `mend` does.
    advice: str
    mend: Callable[[], object] | None = None


class Backend(Protocol):
    """A way of keeping logs. Opening one writes nothing; `prepare` does."""

    @property
    def kind(self) -> str:
        """As the setting `store` has it."""
        ...

    @property
    def place(self) -> Path: ...

    def area(self, name: Area) -> Store: ...

    def prepare(self) -> None:
        """Create it if it is new, and discard what a crash left half made. The caller holds the store's lock."""
        ...

    def move(self, log: str, source: Area, target: Area) -> None:
        """In one step. The target has no log of that name."""
        ...

    def scrub(self) -> None:
        """Leave no byte of what was removed or replaced in any of its files."""
        ...

    def check(self) -> list[Finding]:
        """Faults that reading each log would not show."""
        ...

    def close(self) -> None: ...


def spare_name(log: str) -> str:
    """For a second log of one session."""
    return f"{log[:70]}-{secrets.token_hex(4)}"


def is_spare_of(name: str, log: str) -> bool:
    return bool(re.fullmatch(f"{re.escape(log[:70])}-[0-9a-f]{{8}}", name))
