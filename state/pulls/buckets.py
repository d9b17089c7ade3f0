"""A store's sessions in buckets, so that two machines can find the few that changed without naming all the others."""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2b

_BUCKET_DIGITS = 2
_DIGEST_BYTES = 8


def bucket_of(hashed_id: str) -> str:
    return hashed_id[:_BUCKET_DIGITS]


def version_of(session_id: str, log_version: str) -> str:
    """A short text that changes whenever the session's log does, and that no other session has."""
    return _digest(f"{session_id} {log_version}")


def bucket_digests(versions: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The digest of each bucket that has a session. Each session is given as its hashed id and its version."""
    by_bucket: defaultdict[str, list[str]] = defaultdict(list)
    for hashed_id, version in versions:
        by_bucket[bucket_of(hashed_id)].append(version)
    return {bucket: _digest(" ".join(sorted(members))) for bucket, members in by_bucket.items()}


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=_DIGEST_BYTES).hexdigest()
