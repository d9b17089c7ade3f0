"""Masking the secrets in what the tools give, with all that its sessions show about them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, cast

from ...protocol.errors import NotFound
from ..display.redaction import Redactor
from ..display.text import content_text
from .excerpts import Remnants, masked_parts
from .scope import Scope

# A secret of one session is often used in the next. So the project's latest sessions are read before anything is shown,
# until they come to this many lines.
_LATEST_SESSIONS = 20
_LATEST_LINES = 2000


class Masker:
    """The masking for one server. One that is not `is_on` gives everything back as it is.

    A value that one message shows to be secret may stand bare in any other. So a session's whole log is read before
    any of it is shown, and after that only what is new. What is found in one session is masked in all.
    """

    def __init__(self, scope: Scope, is_on: bool) -> None:
        self._scope = scope
        self.is_on = is_on
        self._redactor = Redactor()
        # By session: the last seq that was read, and the secrets up to there.
        self._read_through: dict[str, int] = {}
        self._secrets: defaultdict[str, set[str]] = defaultdict(set)
        self._has_read_latest = False
        # The work is done in threads, one piece at a time.
        self._lock = asyncio.Lock()

    async def read(self, session_ids: Iterable[str]) -> None:
        """Learn the secrets of these sessions. Call it after fetching what is to be shown, and before masking that."""
        if not self.is_on:
            return
        async with self._lock:
            if not self._has_read_latest:
                await self._read_latest()
            for session_id in dict.fromkeys(session_ids):
                await self._read_log(session_id)

    async def whole(self, value: Any) -> Any:
        """Mask a value whose texts are as they were stored. Cut it only afterwards."""
        if not self.is_on:
            return value
        async with self._lock:
            await asyncio.to_thread(self._redactor.learn, value)
            return await asyncio.to_thread(self._redactor.redact, value)

    async def excerpt(self, value: Any, session_id: str) -> Any:
        """Mask a value whose texts the daemon has cut from a session, such as a title or a brief."""
        if not self.is_on:
            return value
        async with self._lock:
            remnants = Remnants(self._secrets[session_id])
            return await asyncio.to_thread(lambda: self._redactor.redact(remnants.mask(value)))

    async def entry(self, entry: Any) -> Any:
        """Mask a session's entry."""
        excerpts = await self.excerpt({"title": entry["title"], "summary": entry["summary"]}, entry["id"])
        return await self.whole(entry | excerpts)

    async def messages(self, messages: Iterable[Any]) -> list[Any]:
        """Mask messages. The content of each becomes one text, since a secret's name may be in another part."""
        return await self.whole([_as_shown(message) for message in messages])

    async def _read_latest(self) -> None:
        latest = await self._scope.call("session.list", limit=_LATEST_SESSIONS)
        lines_left = _LATEST_LINES
        for entry in latest["sessions"]:
            await self._read_log(entry["id"])
            lines_left -= self._read_through.get(entry["id"], 0)
            if lines_left <= 0:
                break
        self._has_read_latest = True

    async def _read_log(self, session_id: str) -> None:
        # An item of memory outlasts its session.
        with suppress(NotFound):
            has_more = True
            while has_more:
                after = self._read_through.get(session_id, 0)
                page = await self._scope.call("session.log", session=session_id, after=after)
                self._secrets[session_id] |= await asyncio.to_thread(self._learn, page["lines"])
                self._read_through[session_id] = page["after"]
                has_more = page["more"]

    def _learn(self, lines: list[Any]) -> set[str]:
        """Teach the redactor the secrets in some lines of a log, and return them."""
        secrets: set[str] = set()
        finder = Redactor()
        for value in _searched_values(lines):
            masked = finder.redact(value)
            if masked != value:
                self._redactor.learn(value)
                secrets.update(masked_parts(value, masked))
        return secrets


def _searched_values(lines: list[Any]) -> Iterator[Any]:
    for line in lines:
        if "role" in line:
            yield _as_shown(line)
            if original := line.get("_sd", {}).get("original"):
                yield _as_shown(original)
        elif line["type"] == "amend":
            yield _as_shown(line["message"])
        else:
            yield line


def _as_shown(message: Any) -> dict[str, Any]:
    """Return the fields of a message that a page shows, without its pictures and the like."""
    fields = ("seq", "role", "name", "origin", "timestamp", "abandoned", "is_error")
    shown = {field: message[field] for field in fields if field in message}
    calls = cast("list[Any]", message.get("tool_calls", []))
    shown["content"] = content_text(message.get("content"))
    shown["tool_calls"] = [{"name": call["name"], "arguments": call["arguments"]} for call in calls]
    return shown
