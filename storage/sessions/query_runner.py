"""What the catalog's queries run on."""

from typing import Any, Protocol

from ...state.sessions.session import Session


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

    async def seq_of(self, session_id: str, name: str) -> int | None:
        """The seq of a session's line with this name. Every append asks, so it has no pending row written."""
        ...

    async def sessions(self, condition: str, *values: object) -> list[Session]:
        """The sessions that `SELECT … FROM sessions`, followed by this, gives."""
        ...
