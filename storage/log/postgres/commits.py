"""Knowing whether a write took place when the connection was lost before its reply.

Each write inserts a row with a token of its own into `changes`. To settle a write, a *void* row with that token is
inserted. That waits for the write if it is still under way, and keeps it from ever committing if it has not.
"""

import itertools
import secrets
import time
from collections.abc import Callable, Collection
from typing import TypeVar

from ..store import StoreUnreachable
from .database import Connection, ConnectionLost, Database

T = TypeVar("T")

# Long enough for a server to restart.
_SETTLING_SECONDS = 5
_PAUSE_SECONDS = 0.25


class Commits:
    """The source of one daemon's tokens, and the way to settle them. Calls block."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._numbers = itertools.count()
        # How the tokens of this daemon's writes begin. By it the change feed tells them from those of others.
        self.prefix = secrets.token_hex(8)

    def new_token(self) -> str:
        """Tokens rise, so that the index of them grows at its ends."""
        return f"{self.prefix}{next(self._numbers):09x}"

    def disown(self) -> None:
        """Have the change feed report the writes until now as another host's. Call it when an outcome is unknown."""
        self.prefix = secrets.token_hex(8)

    def once(self, work: Callable[[Connection, str], T]) -> T:
        """Run a durable transaction so that it commits once. `work` must give its token to `note_change`."""
        try:
            return self._attempt(work)
        except _NotCommitted:
            return self._attempt(work)

    def _attempt(self, work: Callable[[Connection, str], T]) -> T:
        token = self.new_token()
        results: list[T] = []
        try:
            with self._database.transaction() as connection:
                results.append(work(connection, token))
        except ConnectionLost as error:
            was_commit_sent = bool(results)
            if not (was_commit_sent and self.settle([token], error)):
                raise _NotCommitted(str(error)) from None
        return results[0]

    def settle(self, tokens: Collection[str], loss: ConnectionLost) -> set[str]:
        """The tokens whose writes were committed. The others never will be."""
        deadline = time.monotonic() + _SETTLING_SECONDS
        while True:
            try:
                return self._settle(list(tokens))
            except StoreUnreachable:
                if time.monotonic() > deadline:
                    self.disown()
                    raise StoreUnreachable(
                        f"{loss}. The write may have been stored; send it again with its `once`"
                    ) from None
                time.sleep(_PAUSE_SECONDS)

    def _settle(self, tokens: list[str]) -> set[str]:
        with self._database.transaction() as connection:
            connection.run(
                "INSERT INTO sessiond.changes (token, kind) SELECT unnest($1::text[]), 'void' ON CONFLICT DO NOTHING",
                tokens,
            )
            rows = connection.run("SELECT token FROM sessiond.changes WHERE token = ANY($1) AND kind != 'void'", tokens)
        return {token for (token,) in rows}


class _NotCommitted(StoreUnreachable):
    """The error of a transaction that lost its connection, and has certainly changed nothing."""


def note_change(
    connection: Connection, token: str, kind: str, log_number: int, last_seq: int, after_seq: int | None = None
) -> None:
    """Put a write on the change feed. With `after_seq`, subscribers get its lines."""
    connection.run(
        "INSERT INTO sessiond.changes (token, kind, log, after_seq, last_seq) VALUES ($1, $2, $3, $4, $5)",
        token,
        kind,
        log_number,
        after_seq,
        last_seq,
    )
