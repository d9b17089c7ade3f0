"""The interface through which the daemon reads and writes logs. Its users know nothing of files or databases."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from msgspec import Struct

from ...protocol.errors import Conflict, Unavailable
from ...protocol.jsontext import Object

# A worker process that only decodes lines needs `Damaged`, and starts several times sooner without these.
if TYPE_CHECKING:
    from ...state.sessions.session import Session
    from ..sessions.catalog import Catalog
    from ..sessions.index_entries import IndexEntries
    from ..sessions.rows import Snapshot
    from .postgres.cluster import Cluster

# Where a log is: among the sessions, in the trash, or among the system logs, which belong to no session.
Area = Literal["sessions", "trash", "system"]
AREAS: tuple[Area, ...] = ("sessions", "trash", "system")


class LogId(NamedTuple):
    """The address of a log. A session's log has the session's id as its name."""

    area: Area
    name: str

    def __str__(self) -> str:
        return f"{self.area}/{self.name}"


def session_log(session_id: str) -> LogId:
    return LogId("sessions", session_id)


def trashed_log(session_id: str) -> LogId:
    return LogId("trash", session_id)


class Head(Struct, frozen=True):
    """The end of a log at one moment."""

    log: LogId
    seq: int
    # An opaque value that changes whenever the log does, also when another program rewrites it.
    # An empty one is never current.
    version: str


class HeadMoved(Conflict):
    """The refusal of an append because the log has changed since its head was read."""

    def __init__(self, log: LogId) -> None:
        super().__init__(f"{log} was changed by another writer; try again")


class StoreUnreachable(OSError):
    """The error of a store that is not on this machine, and cannot be used just now. It says nothing about any log."""


class Damaged(Unavailable):
    """The fault of a log that holds something other than whole batches of well-formed lines. It can be repaired."""


class Foreign(Unavailable):
    """The fault of a log in which no line is a log's, so that there is nothing to repair."""


class LogReader(Protocol):
    """A view of one log's lines. Its calls block, and may run beside a write."""

    def forward(self, after: int, through: int) -> Iterator[Object]:
        """The lines with `after < seq <= through`, at a cost in proportion to those that are taken."""
        ...

    def encoded(self, after: int, through: int) -> Iterator[bytes]:
        """The same lines as they are stored, one for each seq. `decode_expecting` finds any damage in them."""
        ...

    def backward(self, through: int) -> Iterator[Object]:
        """The lines from that `seq` back to the first."""
        ...

    def tail(self, last_seq: int, most_bytes: int) -> Iterator[Object]:
        """The last lines, latest first, as far as they are cheap enough to read on the event loop. Perhaps none."""
        ...


class LogStore(Protocol):
    """A store of append-only logs, with a catalog of the sessions that they hold.

    A write is to one log. It returns only when it is durable. One that raises has changed nothing, unless the error is
    `StoreUnreachable` and says otherwise.

    For a session's log the caller also passes `session`, the state that the log has once the lines are in it. The
    store puts that in the catalog before it returns, so a read sees every write that was acknowledged before it.
    """

    @property
    def catalog(self) -> "Catalog": ...

    @property
    def cluster(self) -> "Cluster | None":
        """What this daemon has in common with the others that use the store. None if there can be no others."""
        ...

    async def create(
        self, log: LogId, lines: Iterable[Object], session: "Session | None" = None, is_bulk: bool = False
    ) -> Head:
        """Store a new log, or raise `Conflict` if it exists.

        `lines` is consumed off the event loop, and may build `session` as it goes, so an import never holds
        a whole log. `is_bulk` is for such a log, whose lines are not sent to subscribers.
        """
        ...

    async def create_encoded(self, session: "Session", raw_lines: Iterable[bytes], entries: "IndexEntries") -> Head:
        """As `create`, for a session that is built already, and whose lines are encoded and indexed."""
        ...

    async def append(
        self, expected: Head, lines: Sequence[Object], session: "Session | None" = None, is_urgent: bool = False
    ) -> Head:
        """Add all of the lines or none. Raises `HeadMoved` unless `expected` is still the log's head.

        `is_urgent` is for a client's own messages. To save time, a store may then write a few on the event loop.
        """
        ...

    async def move(self, log: LogId, to: Area, last_seq: int = 0) -> None:
        """Move a log to another area in one step, or raise `Conflict` if that has one of the same name.

        With `last_seq`, it raises `HeadMoved` if another host has added to the log since that line.
        """
        ...

    async def replay(self, log: LogId, session: "Session | None" = None) -> Head:
        """Check every line, and apply it to `session`, which is blank. Raises `Damaged` at the first fault."""
        ...

    def reader(self, log: LogId) -> LogReader: ...

    async def is_current(self, head: Head) -> bool:
        """Whether the log is still as it was at that head."""
        ...

    async def grown_from(self, head: Head) -> Head | None:
        """The log's head now, if it is certain that nothing but appends has changed the log since that one."""
        ...

    async def find(self, name: str) -> str | None:
        """The id of the session that has this name as its id, or else as its key. It waits for the catalog."""
        ...

    async def current_snapshot(self, session_id: str) -> "Snapshot | None":
        """A session from the catalog, if that has it as its log is now."""
        ...

    def guess(self, name: str) -> "Snapshot | None":
        """The session with this id or key as it most likely is, where to make sure would take a trip over a network.

        Nothing may be concluded from it until an append to its head has succeeded.
        """
        ...

    async def exists(self, log: LogId) -> bool: ...

    async def names(self, area: Area) -> list[str]:
        """The name of every log in an area, in order."""
        ...

    async def stale_sessions(self) -> list[str]:
        """The ids of the sessions whose logs were added, changed or removed without the catalog's knowledge."""
        ...

    def close(self) -> None: ...
