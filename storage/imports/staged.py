"""A transcript that has been read to its end, so that it can be known and compared before any of it is stored."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ...state.log.events import Imported, counts_from
from .source import Transcript
from .spool import Spool


class Staged:
    def __init__(self, transcript: Transcript, place: str, file: str, scratch: Path) -> None:
        """`place` tells it from the others of its file, and from those of other files."""
        self._spool = Spool(scratch)
        about = transcript.about
        content, opening = hashlib.sha256(), ""
        self.messages = 0
        self.bound_to: tuple[str, str] | None = None
        for item in transcript.items:
            self._spool.add(item)
            if "role" not in item:
                if about.verbatim and item["type"] in ("session", "key"):
                    about = replace(about, key=item.get("key"))
                if about.verbatim and item["type"] in ("binding", "unbound"):
                    self.bound_to = (item["space"], item["name"]) if item["type"] == "binding" else None
                continue
            self.messages += 1
            content.update(jsontext.dumps([item.get(part) for part in ("role", "content", "tool_calls", "timestamp")]))
            opening = opening or (content.hexdigest() if item["role"] != "system" else "")
            if "timestamp" in item:
                # The messages' own times outrank an index's.
                started = about.started_at
                first = counts_from(item) if started is None else min(started, counts_from(item))
                about = replace(about, started_at=first, last_message_at=None)
        self.about = about
        by_place = "file:" + hashlib.sha256(os.fsencode(place + opening)).hexdigest()[:32]
        by_content = f"content:{content.hexdigest()[:32]}"
        # With no id, a conversation is known by all that it says, or, once it has grown, by its place and opening.
        self.known_by = (f"{about.format}:{about.id}",) if about.id else (by_content, by_place)
        self.event = Imported(about.format, tuple(dict.fromkeys((*self.known_by, by_content))), file)

    def items(self) -> Iterator[Object]:
        return iter(self._spool)

    def close(self) -> None:
        self._spool.close()
