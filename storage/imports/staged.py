"""An imported conversation that is read to its end, so that it can be identified and compared before it is stored."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ...protocol.times import format_time
from ...state.imports.metadata import Shape
from ...state.log.events import Imported
from ...state.log.lines import effective_time
from .source import Transcript
from .spellings import TIME_AS_WRITTEN
from .spool import SpooledItems

_HASHED_FIELDS = ("role", "content", "tool_calls", "timestamp")


class BoundName(NamedTuple):
    """The name that an exported session was bound to."""

    space: str
    name: str


class StagedImport(SpooledItems):
    """The messages and events of one conversation from an export or a chat file, and the ids that it is known by."""

    def __init__(self, transcript: Transcript, place: str, file: str | None, scratch: Path) -> None:
        """Read the transcript. `place` tells it from the others of its file, and from those of other files."""
        self.metadata = transcript.metadata
        self.message_count = 0
        self.bound_to: BoundName | None = None
        self._content_hash = hashlib.sha256()
        # The hash of its messages up to the first that is no system message.
        self._opening_hash = ""
        super().__init__(self._inspect(transcript.items), scratch)

        by_content = f"content:{self._content_hash.hexdigest()[:32]}"
        by_place = "file:" + hashlib.sha256(os.fsencode(place + self._opening_hash)).hexdigest()[:32]
        # The ids by which to look for a session that it has been imported as.
        self.source_ids: tuple[str, ...]
        if self.metadata.id:
            self.source_ids = (f"{self.metadata.format}:{self.metadata.id}",)
        else:
            # It is known by all that it says, or, once it has grown, by its place and opening.
            self.source_ids = (by_content, by_place)
        stored_ids = tuple(dict.fromkeys((*self.source_ids, by_content)))
        self.event = Imported(self.metadata.format, stored_ids, file)
        if self.metadata.shape is Shape.TREE:
            updated_at = self.metadata.updated_at
            updated = None if updated_at is None else format_time(updated_at)
            self.event = structs.replace(self.event, title=self.metadata.title, updated=updated)

    def _inspect(self, items: Iterable[Object]) -> Iterator[Object]:
        """Pass the items on, taking note of each."""
        for item in items:
            time_as_written = item.pop(TIME_AS_WRITTEN, None)
            yield item
            if "role" in item:
                self._note_message(item, time_as_written)
            elif self.metadata.shape is Shape.LOG:
                self._note_event(item)

    def _note_message(self, message: Object, time_as_written: str | None) -> None:
        self.message_count += 1
        hashed = message | {"timestamp": time_as_written} if time_as_written else message
        self._content_hash.update(jsontext.dumps([hashed.get(field) for field in _HASHED_FIELDS]))
        if not self._opening_hash and message["role"] != "system":
            self._opening_hash = self._content_hash.hexdigest()
        if "timestamp" in message:
            # The messages' own times outrank an index's.
            started_at = effective_time(message)
            if self.metadata.started_at is not None:
                started_at = min(started_at, self.metadata.started_at)
            self.metadata = replace(self.metadata, started_at=started_at, last_message_at=None)

    def _note_event(self, event: Object) -> None:
        """Keep track of the key and the binding of an exported session."""
        if event["type"] in ("session", "key"):
            self.metadata = replace(self.metadata, key=event.get("key"))
        elif event["type"] == "binding":
            self.bound_to = BoundName(event["space"], event["name"])
        elif event["type"] == "unbound":
            self.bound_to = None
