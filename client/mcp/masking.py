"""Masking the secrets in what the tools give, with all that its sessions show about them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, cast

from ...protocol.errors import NotFound, Unavailable
from ...protocol.secrets.redaction import Redactor, secrets_in
from ...protocol.secrets.remnants import Remnants
from ..display.text import content_text
from .scope import Scope

# A secret of one session is often used in the next. So the project's latest sessions are read before anything is shown,
# until they come to this many messages.
_LATEST_SESSIONS = 20
_LATEST_MESSAGES = 2000
# An agent gives up on a call after about a minute.
_WAIT_SECONDS = 20
STILL_READING = "is long, and is still being checked for secrets; ask again in a minute"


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
        # By session, the reading that a call has stopped waiting for.
        self._background: dict[str, asyncio.Task[None]] = {}
        self._has_read_latest = False
        # Sessions take turns, so few pages are in memory. Those in the background hold up no others.
        self._page_lock = asyncio.Lock()
        self._background_page_lock = asyncio.Lock()
        # The redactor works in threads, on one value at a time.
        self._lock = asyncio.Lock()

    async def read(self, session_ids: Iterable[str]) -> None:
        """Learn the secrets of these sessions. Call it after fetching what is to be shown, and before masking that."""
        if unread := await self.try_to_read(session_ids):
            raise Unavailable(f"{min(unread)} {STILL_READING}")

    async def try_to_read(self, session_ids: Iterable[str]) -> set[str]:
        """Like `read`, but return those that take too long. They are read on meanwhile, and must not be shown."""
        if not self.is_on:
            return set()
        wanted = list(session_ids)
        self._background = {session_id: task for session_id, task in self._background.items() if not task.done()}
        latest = [] if self._has_read_latest else await self._latest_ids()
        unread = set(self._background)
        to_read = [session_id for session_id in dict.fromkeys([*wanted, *latest]) if session_id not in unread]
        tasks = {session_id: asyncio.create_task(self._read_log(session_id)) for session_id in to_read}
        if tasks:
            await asyncio.wait(tasks.values(), timeout=_WAIT_SECONDS)
        for session_id, task in tasks.items():
            if task.done():
                task.result()
            else:
                self._background[session_id] = task
                unread.add(session_id)
        self._has_read_latest = True
        return unread.intersection(wanted)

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

    async def _latest_ids(self) -> list[str]:
        latest = await self._scope.call("session.list", limit=_LATEST_SESSIONS)
        ids: list[str] = []
        messages = 0
        for entry in latest["sessions"]:
            if messages < _LATEST_MESSAGES:
                ids.append(entry["id"])
                messages += entry["messageCount"]
        return ids

    async def _read_log(self, session_id: str) -> None:
        # An item of memory outlasts its session.
        with suppress(NotFound):
            while await self._read_page(session_id):
                pass

    async def _read_page(self, session_id: str) -> bool:
        """Learn the secrets in the next page of a log. Return whether there are more pages."""
        async with self._background_page_lock if session_id in self._background else self._page_lock:
            page = await self._scope.call(
                "session.log", session=session_id, after=self._read_through.get(session_id, 0)
            )
            secrets = await asyncio.to_thread(lambda: set(secrets_in(list(_searched_values(page["lines"])))))
            async with self._lock:
                await asyncio.to_thread(self._redactor.remember, secrets)
                self._secrets[session_id] |= secrets
            self._read_through[session_id] = page["after"]
            return page["more"]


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
