"""Hashes of a conversation's messages, which are the same in every store that has them."""

from collections.abc import Iterable, Iterator
from hashlib import blake2b

from ...protocol.jsontext import Object, dump_slices
from ..log.spans import covers
from ..sessions.history import History

# Those by which a later export's message is known again.
_HASHED_FIELDS = ("role", "content", "tool_calls", "tool_call_id")
_DIGEST_BYTES = 12


def first_versions(history: History) -> Iterator[Object]:
    """The messages that an export of the log has, rewound ones too, each as it was before any amendment."""
    superseded = history.session.superseded
    return (line for line in history.raw_lines() if "role" in line and not covers(superseded, line["seq"]))


class MessageDigest:
    """A hash of the messages so far."""

    def __init__(self, seed: str = "") -> None:
        self._hash = blake2b(seed.encode(), digest_size=_DIGEST_BYTES)

    def add(self, message: Object) -> None:
        for piece in dump_slices([message.get(name) for name in _HASHED_FIELDS]):
            self._hash.update(piece)

    @property
    def text(self) -> str:
        return self._hash.hexdigest()


def branch_ids(export: Iterable[Object]) -> Iterator[str]:
    """For each length that the conversation has had, shortest first: the id of a copy that was made of it then.

    A conversation that has gone another way than its namesake is stored under such an id. So if that copy is
    deleted, it is known again however far the conversation goes on, and from whichever machine it comes.
    """
    lines = iter(export)
    header = next(lines)
    digest = MessageDigest(seed=header["timestamp"])
    yield f"session-{digest.text}"
    for line in lines:
        if "role" in line:
            metadata: Object = line.get("_sd") or {}
            digest.add(metadata.get("original", line))
            yield f"session-{digest.text}"
