"""What the catalog's statements run on.

They are written once, in the SQL that SQLite and PostgreSQL share. A value is `?`, or `?1` where one is used twice.
`IN ?` takes a list. `(condition) IS TRUE` keeps either database from using an index for that condition.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from ...state.sessions.session import Session

# For `LIMIT ?`.
NO_LIMIT = 2**62


class TableWriter(Protocol):
    """A way to change the catalog's tables."""

    def run(self, statement: str, *values: Any) -> object: ...

    def put(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        """Insert whole rows. One that is there already is no error."""
        ...


class QueryRunner(Protocol):
    """A way to run SQL on the catalog's tables, once they agree with the logs."""

    async def rows(self, statement: str, *values: object) -> list[Any]:
        """The rows of any query."""
        ...

    async def line_rows(self, statement: str, *values: object) -> list[Any]:
        """The rows of a query on only tables that have no row for each session, such as those of lines.

        It is cheaper than `rows`, which first has the pending rows of sessions written. So it also serves a query that
        can do without those.
        """
        ...

    async def many_rows(self, columns: str, query: str, *values: object) -> list[Any]:
        """These columns, of text or numbers, from a query that has hundreds of rows. Their order is not kept."""
        ...

    async def documents(self, column: str, query: str, *values: object) -> list[bytes]:
        """The JSON in this column or expression, from a query that has hundreds of rows, in their order."""
        ...

    async def seq_of(self, session_id: str, name: str) -> int | None:
        """The seq of a session's line with this name. Every append asks, so it has no pending row written."""
        ...

    async def sessions(self, condition: str, *values: object) -> list[Session]:
        """The sessions that `SELECT … FROM sessions`, followed by this, gives."""
        ...

    def as_returned(self, name: str) -> str:
        """A name as a query gives it back. PostgreSQL shortens one of over a thousand bytes."""
        ...
