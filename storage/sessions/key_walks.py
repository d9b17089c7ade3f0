"""Finding the sessions whose keys match a glob, latest first, in steps that are short enough for the event loop.

No index has both the keys and the order of a list, so there are two ways. Each yields batches of ids in that order,
and an empty one for a step that found none.
"""

from bisect import insort
from collections.abc import AsyncGenerator

from ...protocol.globs import KeyGlob
from .query_runner import QueryRunner

Walk = AsyncGenerator[list[str]]

_ROWS_IN_A_STEP = 500
_BEFORE_ALL_TIME = -(2**62)
# So much of a key comes back from any database as it is.
_WHOLE_CHARACTERS = 250
# The last code point is no character, and no text is meant to have it.
_ABOVE_ANY_ENDING = "\U0010ffff" * 8


async def by_recency(
    runner: QueryRunner, glob: KeyGlob, since: int, below: tuple[int, str], indexed: dict[str, str]
) -> Walk:
    """Go through the sessions from the latest. That is quick if many match.

    `indexed` has at most one column that has an index by recency, with the value that the sessions must have there.
    """
    conditions = ["last_message_at >= ?", "(last_message_at, id) < (?, ?)", *(f"{column} = ?" for column in indexed)]
    step = f"""
        SELECT last_message_at, id, coalesce(key, former_key) AS last_key FROM sessions
        WHERE {" AND ".join(conditions)} ORDER BY last_message_at DESC, id DESC LIMIT {_ROWS_IN_A_STEP}
    """
    while rows := await runner.many_rows("last_message_at, id, last_key", step, since, *below, *indexed.values()):
        rows.sort(reverse=True)
        yield [session_id for _, session_id, key in rows if _may_match(glob, key)]
        below = rows[-1][:2]


async def by_key_range(runner: QueryRunner, glob: KeyGlob) -> Walk:
    """Go through the keys that begin as the glob does. That is quick if there are few, however old they are."""
    prefix = glob.prefix[:_WHOLE_CHARACTERS]
    bound = prefix + _ABOVE_ANY_ENDING
    oldest_first: list[tuple[int, str]] = []
    for column in ("key", "former_key"):
        step = f"""
            SELECT {column} AS last_key, key_since, id, last_message_at FROM sessions
            WHERE ({column}, key_since, id) > (?, ?, ?) AND {column} < ?
            ORDER BY {column}, key_since, id LIMIT {_ROWS_IN_A_STEP}
        """
        after = (prefix, _BEFORE_ALL_TIME, "")
        while rows := await runner.many_rows("last_key, key_since, id, last_message_at", step, *after, bound):
            for key, _, session_id, last_message_at in rows:
                if _may_match(glob, key):
                    insort(oldest_first, (last_message_at, session_id))
            after = max(rows)[:3]
            yield []
    while oldest_first:
        yield [session_id for _, session_id in reversed(oldest_first[-_ROWS_IN_A_STEP:])]
        del oldest_first[-_ROWS_IN_A_STEP:]


def _may_match(glob: KeyGlob, key: str | None) -> bool:
    """A long key may have been shortened. The caller compares it again, as the session has it."""
    return glob.matches(key) or len(key or "") > _WHOLE_CHARACTERS
