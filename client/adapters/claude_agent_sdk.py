"""A `SessionStore` for the Claude Agent SDK."""

import json
from contextlib import suppress
from typing import Any

from ...protocol import times
from ...protocol.errors import Conflict
from ...protocol.results.bindings import Binding
from ..asynchronous import AsyncClient
from ..extras import needing
from .bindings import Space

with needing("claude-agent-sdk"):
    from claude_agent_sdk import (
        SessionKey,
        SessionListSubkeysKey,
        SessionStore,
        SessionStoreEntry,
        SessionStoreListEntry,
        SessionSummaryEntry,
        fold_session_summary,
    )


__all__ = ["SessiondSessionStore"]


def _name(*parts: str | None) -> str:
    return json.dumps([part for part in parts if part is not None])


def _text(entry: Any) -> str:
    text = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
    # Half a surrogate pair becomes its escape.
    return text.encode(errors="backslashreplace").decode()


def _mtime(binding: Binding) -> int:
    return times.parse_time(binding["at"]) // 1000


class SessiondSessionStore(SessionStore):
    """For `ClaudeAgentOptions(session_store=SessiondSessionStore())`.

    Each transcript is a session. If Claude Code is followed too, that is the same session. `delete` archives it and
    erases nothing.

    Args:
        client: The default is one for the store that the commands use.
        namespace: Stores with different ones do not see each other's transcripts.
    """

    def __init__(self, *, client: AsyncClient | None = None, namespace: str = "") -> None:
        self._space = Space(client, f"claude-agent-sdk/{namespace}".rstrip("/"))

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        project, session, subpath = key["project_key"], key["session_id"], key.get("subpath")
        name = _name(project, session, subpath)
        # As the daemon knows the same transcript by when it reads its file.
        identity = session if subpath is None else f"{session}/{subpath.rpartition('/')[2].removeprefix('agent-')}"
        records = [{"text": _text(entry), "distinct": "uuid" in entry} for entry in entries]
        while records:
            before, summary = await self._space.get(name), None
            if subpath is None:
                summary = _text(fold_session_summary(before and self._summary(before), key, entries)["data"])
            with suppress(Conflict):
                await self._space.client.call(
                    "binding.write",
                    space=self._space.name,
                    name=name,
                    value=summary,
                    expected_revision=before["revision"] if before else "",
                    group=_name(project) if subpath is None else _name(project, session),
                    transcript={"agent": "claude", "id": identity or name, "records": records},
                )
                return

    def _summary(self, binding: Binding) -> SessionSummaryEntry:
        return {
            "session_id": json.loads(binding["name"])[1],
            "mtime": _mtime(binding),
            "data": json.loads(binding["value"]),
        }

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        if not (binding := await self._space.get(_name(key["project_key"], key["session_id"], key.get("subpath")))):
            return None
        lines = self._space.lines(binding["session"], binding["since"])
        return [
            json.loads(line["text"])
            async for line in lines
            if line.get("type") == "agent_record" and "role" not in line
        ]

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        return [
            {"session_id": one["session_id"], "mtime": one["mtime"]}
            for one in await self.list_session_summaries(project_key)
        ]

    async def list_session_summaries(self, project_key: str) -> list[SessionSummaryEntry]:
        return [self._summary(binding) for binding in await self._space.latest(_name(project_key))]

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        bindings = await self._space.latest(_name(key["project_key"], key["session_id"]))
        return [json.loads(binding["name"])[2] for binding in reversed(bindings)]

    async def delete(self, key: SessionKey) -> None:
        project, session, subpath = key["project_key"], key["session_id"], key.get("subpath")
        under = await self.list_subkeys({"project_key": project, "session_id": session}) if subpath is None else []
        # The main one goes last, so that a failure leaves no sub-agent without it.
        for path in (*under, subpath):
            await self._space.client.binding_remove(self._space.name, _name(project, session, path))
