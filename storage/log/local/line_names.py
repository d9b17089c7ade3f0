"""The catalog's table of the names by which a session's lines are found, such as message ids and idempotency keys."""

from ...index.cache import Cache

_MOST_PENDING = 200
_MOST_SESSIONS = 256


class LineNames:
    """The table `message_ids`, with enough in memory that most appends run no statement on it.

    Nearly every append asks for a name that is new, and then adds it. Any call may raise `CacheLost`.
    """

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        # The rows that are not written yet: by a session's id and a name, the seq.
        self._pending: dict[tuple[str, str], int] = {}
        # By the id of a session that was asked about: none of its names sorts after this one.
        self._greatest: dict[str, str] = {}

    def add(self, session_id: str, name: str, seq: int) -> None:
        self._pending[session_id, name] = seq
        if name > self._greatest.get(session_id, name):
            self._greatest[session_id] = name
        if len(self._pending) >= _MOST_PENDING:
            self.write_pending()

    def seq_of(self, session_id: str, name: str) -> int | None:
        if seq := self._pending.get((session_id, name)):
            return seq
        if name > self._greatest_of(session_id):
            return None
        rows = self._cache.run("SELECT seq FROM message_ids WHERE session = ? AND id = ?", session_id, name)
        return rows[0][0] if rows else None

    def _greatest_of(self, session_id: str) -> str:
        if session_id not in self._greatest:
            if len(self._greatest) >= _MOST_SESSIONS:
                self._greatest.clear()
            self.write_pending()
            # SQLite orders text by its UTF-8, which is Python's order too.
            ((greatest,),) = self._cache.run("SELECT max(id) FROM message_ids WHERE session = ?", session_id)
            self._greatest[session_id] = greatest or ""
        return self._greatest[session_id]

    def write_pending(self) -> None:
        if self._pending:
            rows = [(session_id, name, seq) for (session_id, name), seq in self._pending.items()]
            self._pending = {}
            self._cache.insert("REPLACE INTO message_ids", rows)

    def drop_from_memory(self) -> None:
        """For when the cache is lost."""
        self._pending.clear()
        self._greatest.clear()
