"""Making ids as opencode does: a prefix, 12 hexadecimal digits of the time, and 14 characters more.

Its older versions put messages in the order of their ids, and all versions do so with parts.
"""

import secrets
from hashlib import blake2b

_TIME_MASK = (1 << 48) - 1
# Below the milliseconds, a counter has this many bits.
_COUNTER_BITS = 12
_TAIL_BYTES = 7


def new_session_id(milliseconds: int) -> str:
    """The latest session's id sorts first."""
    return f"ses_{~(milliseconds << _COUNTER_BITS) & _TIME_MASK:012x}{secrets.token_hex(_TAIL_BYTES)}"


def row_id(prefix: str, session_id: str, milliseconds: int, number: int = 0) -> str:
    """The id of a message or a part. It is the same each time, so that to import a file twice adds nothing."""
    tail = blake2b(f"{session_id} {milliseconds} {number}".encode(), digest_size=_TAIL_BYTES).hexdigest()
    return f"{prefix}_{((milliseconds << _COUNTER_BITS) + number) & _TIME_MASK:012x}{tail}"
