"""The names by which a line can be found without reading its log. They share one index, so each kind has a prefix."""

import hashlib
from collections.abc import Iterator

from ...protocol.jsontext import Object

# Of these, the index is of all sessions at once.
REF = "ref\x1f"


def once_name(token: str) -> str:
    return f"once\x1f{token}"


def brief_ref(session_id: str) -> str:
    return f"brief\x1f{session_id}"


def record_name(text: str) -> str:
    return f"record\x1f{hashlib.blake2b(text.encode(), digest_size=16).hexdigest()}"


def names_of(line: Object) -> Iterator[str]:
    if "role" in line:
        if "id" in line:
            yield str(line["id"])
        if isinstance(ref := line.get("ref"), str):
            yield REF + ref
    elif line.get("distinct") and line["type"] == "agent_record":
        yield record_name(line["text"])
    ours: Object = line.get("_sd") or {}
    if "once" in ours:
        yield once_name(str(ours["once"]))
    if "brief_of" in ours:
        yield REF + brief_ref(str(ours["brief_of"]))
