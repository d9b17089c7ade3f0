"""The names by which a line can be found without reading its log.

They share one index, so each kind of name has a prefix, except a message's own id.
"""

import hashlib
from collections.abc import Iterator

from ...protocol.jsontext import Object

# Names with this prefix are looked up across all sessions. The others are looked up within one.
REF_PREFIX = "ref\x1f"


def idempotency_name(token: str) -> str:
    """The name of the last line that the request with this idempotency key wrote."""
    return f"once\x1f{token}"


def brief_ref(session_id: str) -> str:
    """The ref of the messages that hold this session's brief."""
    return f"brief\x1f{session_id}"


def previous_ref(session_id: str) -> str:
    """The ref of the header of the session that took over from this one under its key."""
    return f"previous\x1f{session_id}"


def record_name(text: str) -> str:
    """The name of the `agent_record` event with this text, if it is `distinct`."""
    digest = hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
    return f"record\x1f{digest}"


def names_of(line: Object) -> Iterator[str]:
    """Every name by which this line can be found."""
    if "role" in line:
        if "id" in line:
            yield str(line["id"])
        ref = line.get("ref")
        if isinstance(ref, str):
            yield REF_PREFIX + ref
    elif line.get("distinct") and line["type"] == "agent_record":
        yield record_name(line["text"])
    elif line.get("previous") and line["type"] == "session":
        yield REF_PREFIX + previous_ref(str(line["previous"]))
    metadata: Object = line.get("_sd") or {}
    if "once" in metadata:
        yield idempotency_name(str(metadata["once"]))
    if "brief_of" in metadata:
        yield REF_PREFIX + brief_ref(str(metadata["brief_of"]))
