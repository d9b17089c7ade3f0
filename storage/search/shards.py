"""The FTS5 tables that share the full-text index's words, each of a bounded size.

FTS5 keeps a deleted row's words in its segments, and parts of them in its index of leaves. Only dropping a table surely
removes them. So to erase a log, the shards that held it are *retired*: the other logs' words are written to other
shards, and then they are dropped.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...protocol.limits import MIB
from ..index.cache import Cache
from ..sqlite_support import json_list
from .expression import TOKENIZER

# A shard's weight stands for the time that it takes to write, in characters of text.
_MESSAGE_WEIGHT = 300
_LOG_WEIGHT = 3000
# A shard takes new logs up to the first weight. The rest of its room is for those logs to grow.
_OPEN_WEIGHT = 6 * MIB
_FULL_WEIGHT = 9 * MIB
# A shard is also retired once most of it, and at least this much, is of logs that are gone.
_LEAST_DEAD_WEIGHT = MIB
# Twice FTS5's default. Words are then merged fewer times, and a query of so small a table is no slower.
_SEGMENTS_PER_MERGE = 8
# What FTS5's bm25 gives a phrase that half of the rows have.
_LEAST_RARITY = 1e-6

# The logs of a full shard go on in its two children, by one bit of their numbers. So logs that grow side by side
# soon part, and each is in few shards. A holding is the range of one log's ids in one shard. It outlasts the log.
SCHEMA = """
CREATE TABLE shards (
    number INTEGER PRIMARY KEY AUTOINCREMENT, parent INTEGER, side INTEGER, depth INTEGER, messages INTEGER DEFAULT 0,
    weight INTEGER DEFAULT 0, dead_weight INTEGER DEFAULT 0, is_retired INTEGER DEFAULT 0
);
CREATE INDEX by_parent ON shards (parent, side);
CREATE TABLE holdings (
    shard INTEGER, log INTEGER, session TEXT, first_id INTEGER, last_id INTEGER, weight INTEGER, is_live INTEGER,
    PRIMARY KEY (shard, log)
) WITHOUT ROWID;
CREATE INDEX by_session ON holdings (session)
"""


class Words(NamedTuple):
    """A message as a shard takes it."""

    id: int
    text: str
    wholes: str
    day: str


class Holding(NamedTuple):
    """The range of a log's ids within which a shard has messages of it."""

    shard: int
    first_id: int
    last_id: int


def table_of(shard: int) -> str:
    return f"words_{shard}"


class Shards:
    """The shards of one index, and which logs each holds."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    # Writing

    def with_room(self, log_number: int, latest: int | None, rows: Sequence[Words]) -> int:
        """The shard for a log's next words. `latest` is the one that it wrote to last.

        Words that would overfill any shard get an empty one, so that they are not written again for another log's sake.
        """
        query = "SELECT depth, weight FROM shards WHERE number = ? AND NOT is_retired"
        shard = latest if latest and self._cache.run(query, latest) else self._open_root()
        room_needed = _weight_of(rows)
        while True:
            ((depth, weight),) = self._cache.run(query, shard)
            if not weight or weight + room_needed <= _FULL_WEIGHT:
                return shard
            shard = self._child(shard, side=(log_number >> depth) & 1, depth=depth + 1)

    def _child(self, parent: int, side: int, depth: int) -> int:
        query = "SELECT number FROM shards WHERE parent = ? AND side = ? AND NOT is_retired"
        rows = self._cache.run(query, parent, side)
        return rows[0][0] if rows else self._create(parent, side, depth)

    def _open_root(self) -> int:
        query = "SELECT number FROM shards WHERE parent IS NULL AND weight < ? AND NOT is_retired LIMIT 1"
        rows = self._cache.run(query, _OPEN_WEIGHT)
        return rows[0][0] if rows else self._create(None, None, 0)

    def _create(self, parent: int | None, side: int | None, depth: int) -> int:
        insert = "INSERT INTO shards (parent, side, depth) VALUES (?, ?, ?) RETURNING number"
        ((shard,),) = self._cache.run(insert, parent, side, depth)
        columns = f"text, wholes, day, content='', {TOKENIZER}"
        self._cache.run(f"CREATE VIRTUAL TABLE {table_of(shard)} USING fts5({columns})")
        configure = f"INSERT INTO {table_of(shard)} ({table_of(shard)}, rank) VALUES ('automerge', ?)"
        self._cache.run(configure, _SEGMENTS_PER_MERGE)
        return shard

    def add(self, shard: int, log_number: int, session_id: str, rows: Sequence[Words]) -> None:
        """Add some messages of one log, in the order of their ids."""
        self._cache.insert(f"INSERT INTO {table_of(shard)} (rowid, text, wholes, day)", rows)
        weight = _weight_of(rows)
        hold = """
            INSERT INTO holdings VALUES (?1, ?2, ?3, ?4, ?5, ?6 + ?7, TRUE) ON CONFLICT DO UPDATE
            SET first_id = min(first_id, ?4), last_id = max(last_id, ?5), weight = weight + ?6 RETURNING weight
        """
        ((held,),) = self._cache.run(hold, shard, log_number, session_id, rows[0].id, rows[-1].id, weight, _LOG_WEIGHT)
        is_new_here = held == weight + _LOG_WEIGHT
        grow = "UPDATE shards SET messages = messages + ?, weight = weight + ? WHERE number = ?"
        self._cache.run(grow, len(rows), held if is_new_here else weight, shard)

    def replace(self, shard: int, old: Words, new: Words) -> None:
        table = table_of(shard)
        change = f"INSERT INTO {table} ({table}, rowid, text, wholes, day)"
        self._cache.insert(change, [("delete", *old)])
        self._cache.insert(change, [(None, *new)])
        self._cache.run("UPDATE shards SET weight = weight + ? WHERE number = ?", len(new.text) - len(old.text), shard)

    # Retiring

    def release(self, session_id: str) -> None:
        """Note that a log is gone. Its words stay until their shards are retired."""
        release = "UPDATE holdings SET is_live = FALSE WHERE session = ? AND is_live RETURNING shard, weight"
        count_dead = """
            UPDATE shards SET dead_weight = dead_weight + ?1,
                is_retired = is_retired OR dead_weight + ?1 > max(weight / 2, ?2)
            WHERE number = ?3
        """
        for shard, weight in self._cache.run(release, session_id):
            self._cache.run(count_dead, weight, _LEAST_DEAD_WEIGHT, shard)

    def retire_all_of(self, session_id: str) -> None:
        """Retire each shard that has ever had words of a session."""
        retire = "UPDATE shards SET is_retired = TRUE WHERE number IN (SELECT shard FROM holdings WHERE session = ?)"
        self._cache.run(retire, session_id)

    def sessions_to_move(self, limit: int) -> list[str]:
        """Some sessions that still have words in a retired shard. Shards that none has any in are dropped."""
        query = "SELECT session FROM holdings WHERE shard = ? AND is_live ORDER BY log LIMIT ?"
        for (shard,) in self._cache.run("SELECT number FROM shards WHERE is_retired ORDER BY number"):
            if rows := self._cache.run(query, shard, limit):
                return [session_id for (session_id,) in rows]
            self._drop(shard)
        return []

    def retired_holding(self, session_id: str) -> Holding | None:
        query = """
            SELECT shard, first_id, last_id FROM holdings CROSS JOIN shards ON number = shard
            WHERE session = ? AND is_live AND is_retired ORDER BY shard LIMIT 1
        """
        rows = self._cache.run(query, session_id)
        return Holding(*rows[0]) if rows else None

    def note_moved(self, shard: int, log_number: int, through_id: int) -> None:
        """Note that a log's messages up to that id have left a retired shard."""
        update = "UPDATE holdings SET first_id = ?1 + 1, is_live = last_id > ?1 WHERE shard = ?2 AND log = ?3"
        self._cache.run(update, through_id, shard, log_number)

    def _drop(self, shard: int) -> None:
        self._cache.run("DELETE FROM holdings WHERE shard = ?", shard)
        self._cache.run("DELETE FROM shards WHERE number = ?", shard)
        self._cache.run(f"DROP TABLE {table_of(shard)}")
        self._cache.commit()

    # Reading

    def numbers(self) -> list[int]:
        return [shard for (shard,) in self._cache.run("SELECT number FROM shards")]

    def holding_any_of(self, session_ids: Sequence[str]) -> list[int]:
        query = "SELECT DISTINCT shard FROM holdings WHERE session IN (SELECT value FROM json_each(?)) AND is_live"
        return [shard for (shard,) in self._cache.run(query, json_list(session_ids))]

    def sizes(self) -> dict[int, int]:
        """By shard: how many messages it has."""
        return dict(self._cache.run("SELECT number, messages FROM shards"))

    def holdings_of(self, session_id: str) -> list[Holding]:
        """Where a session's words are, the latest first."""
        query = "SELECT shard, first_id, last_id FROM holdings WHERE session = ? AND is_live ORDER BY last_id DESC"
        return [Holding(*row) for row in self._cache.run(query, session_id)]

    def score_factors(self, shards: Sequence[int], phrases: Sequence[str]) -> dict[int, float]:
        """By shard: what makes its bm25 scores for these phrases comparable with those of the other shards given.

        FTS5 weighs a phrase by how rare it is in its own table. This puts its rarity in all of them in place of that.
        """
        sizes = self.sizes()
        total_size = sum(sizes[shard] for shard in shards)
        own_rarities = dict.fromkeys(shards, 0.0)
        shared_rarities = dict.fromkeys(shards, 0.0)
        for phrase in phrases:
            counts = {shard: count for shard in shards if (count := self.count(shard, phrase))}
            shared_rarity = bm25_rarity(sum(counts.values()), total_size)
            for shard, count in counts.items():
                own_rarities[shard] += bm25_rarity(count, sizes[shard])
                shared_rarities[shard] += shared_rarity
        return {shard: shared_rarities[shard] / own for shard, own in own_rarities.items() if own}

    def count(self, shard: int, expression: str) -> int:
        ((count,),) = self._cache.run(f"SELECT count(*) FROM {table_of(shard)}(?)", expression)
        return count


def _weight_of(rows: Sequence[Words]) -> int:
    return sum(_MESSAGE_WEIGHT + len(row.text) for row in rows)


def bm25_rarity(matching: int, total: int) -> float:
    """The inverse document frequency, as FTS5's bm25 has it."""
    rarity = math.log((total - matching + 0.5) / (matching + 0.5))
    return rarity if rarity > 0 else _LEAST_RARITY
