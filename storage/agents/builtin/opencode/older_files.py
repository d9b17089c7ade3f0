"""Reading the files in which opencode kept its conversations before it had a database.

storage/session/<project>/<session>.json, which counts as the transcript
storage/message/<session>/<message>.json
storage/part/<message>/<part>.json
"""

import re
from collections.abc import Iterator
from pathlib import Path

from .....protocol.jsontext import Object
from ....cancellation import check_cancelled
from ....imports.source import Source
from ...fields import as_object, as_text, read_json_object

# It is made into a path.
_SESSION_ID = re.compile(r"ses_[\w-]{1,76}")


def is_session_file(record: Object) -> bool:
    has_own_id = _SESSION_ID.fullmatch(as_text(record.get("id"))) is not None
    return has_own_id and "created" in as_object(record.get("time")) and "title" in record


def message_records(source: Source, session_id: str) -> Iterator[Object]:
    """Yield the messages of the session whose file this is, in the shape that reader.py describes."""
    storage = source.path.parent.parent.parent
    if source.path.parent.parent.name != "session" or not (storage / "message").is_dir():
        source.problem(None, "its messages are not beside it; import the whole of opencode's folder `storage`")
        return
    messages = [info | {"id": name} for name, info in _objects_in(storage / "message" / session_id, source)]
    messages.sort(key=_creation_time)
    for info in messages:
        yield {"info": info, "parts": [part for _, part in _objects_in(storage / "part" / info["id"], source)]}


def _creation_time(info: Object) -> float:
    created = as_object(info.get("time")).get("created")
    return created if isinstance(created, int | float) else 0


def _objects_in(folder: Path, source: Source) -> Iterator[tuple[str, Object]]:
    """Yield the object in each of the folder's files with its id, in the order of those."""
    for path in sorted(folder.glob("[!.]*.json")):
        check_cancelled()
        if value := read_json_object(path):
            yield path.stem, value
        else:
            source.problem(
                None, f"{path.name} in {folder.parent.name}/{folder.name} is not imported: it cannot be read"
            )
