"""The catalog's index of each session's transitions and compactions, which lie anywhere in its log."""

from collections.abc import Iterable

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ..index.cache import Cache

SCHEMA = """
CREATE TABLE milestones (
    session TEXT, type TEXT, seq INTEGER, line BLOB, PRIMARY KEY (session, type, seq)
) WITHOUT ROWID
"""
_FIELDS = {
    "state": ("from", "to", "reason"),
    "compaction": ("tokens_before", "tokens_after", "kept_from", "summarizer"),
    "agent_compaction": (),
}


def belongs(line: Object) -> bool:
    return "role" not in line and line["type"] in _FIELDS


class Milestones:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def add(self, session_id: str, lines: Iterable[Object]) -> None:
        def kept(line: Object) -> bytes:
            return jsontext.dumps({"at": line["timestamp"]} | {name: line[name] for name in _FIELDS[line["type"]]})

        self._cache.insert(
            "REPLACE INTO milestones", [(session_id, line["type"], line["seq"], kept(line)) for line in lines]
        )

    def latest(self, session_id: str, kind: str, through: int, limit: int) -> list[Object]:
        """Oldest first."""
        query = "SELECT seq, line FROM milestones WHERE session = ? AND type = ? AND seq <= ? ORDER BY seq DESC LIMIT ?"
        rows = self._cache.run(query, session_id, kind, through, limit)
        return [{"seq": seq} | jsontext.loads(line) for seq, line in reversed(rows)]
