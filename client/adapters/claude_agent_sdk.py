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
from .shared_client import client_for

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


# A transcript is a binding, named by the JSON of [project, session] or, for a sub-agent, [project, session, subpath].
# Its group is that name without its last item. The value of a main transcript's binding is the SDK's summary of it.
def _name(*parts: str | None) -> str:
    return json.dumps([part for part in parts if part is not None])


def _binding_name(key: SessionKey) -> str:
    return _name(key["project_key"], key["session_id"], key.get("subpath"))


def _group(key: SessionKey) -> str:
    if key.get("subpath") is None:
        return _name(key["project_key"])
    return _name(key["project_key"], key["session_id"])


def _last_name_part(binding: Binding) -> str:
    """Return the session id of a main transcript, or the subpath of a sub-agent's."""
    return json.loads(binding["name"])[-1]


def _transcript_id(key: SessionKey) -> str:
    """Return the id that the daemon gives the same transcript when it reads Claude Code's file."""
    subpath = key.get("subpath")
    if subpath is None:
        return key["session_id"]
    agent_id = subpath.split("/")[-1].removeprefix("agent-")
    return f"{key['session_id']}/{agent_id}"


def _serialize(entry: Any) -> str:
    text = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
    # Half a surrogate pair becomes its escape.
    return text.encode(errors="backslashreplace").decode()


def _summary_in(binding: Binding) -> SessionSummaryEntry:
    return {
        "session_id": _last_name_part(binding),
        "mtime": times.parse_time(binding["at"]) // 1000,
        "data": json.loads(binding["value"]),
    }


class SessiondSessionStore(SessionStore):
    """A store of transcripts in sessiond, for `ClaudeAgentOptions(session_store=SessiondSessionStore())`.

    Each transcript is a session. If Claude Code is followed too, that is the same session. `delete` moves it to
    the trash.

    Args:
        client: The default is one for the store that the commands use.
        timeout: As for `AsyncClient`, if no `client` is given.
        namespace: Stores with different ones do not see each other's transcripts.
    """

    def __init__(self, *, client: AsyncClient | None = None, timeout: float | None = None, namespace: str = "") -> None:
        self._space = Space(client_for(client, timeout), f"claude-agent-sdk/{namespace}".rstrip("/"))

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        if not entries:
            return
        name = _binding_name(key)
        records = [{"text": _serialize(entry), "distinct": "uuid" in entry} for entry in entries]
        # If another writer comes first, the summary is made again from theirs.
        while True:
            previous = await self._space.get(name)
            summary = None
            if key.get("subpath") is None:
                previous_summary = _summary_in(previous) if previous else None
                summary = _serialize(fold_session_summary(previous_summary, key, entries)["data"])
            with suppress(Conflict):
                await self._space.client.call(
                    "binding.write",
                    space=self._space.name,
                    name=name,
                    value=summary,
                    expected_revision=previous["revision"] if previous else "",
                    group=_group(key),
                    transcript={"agent": "claude", "id": _transcript_id(key) or name, "records": records},
                )
                return

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        binding = await self._space.get(_binding_name(key))
        if binding is None:
            return None
        lines = self._space.lines(binding["session"], binding["since"])
        return [
            json.loads(line["text"])
            async for line in lines
            if line.get("type") == "agent_record" and "role" not in line
        ]

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        summaries = await self.list_session_summaries(project_key)
        return [{"session_id": summary["session_id"], "mtime": summary["mtime"]} for summary in summaries]

    async def list_session_summaries(self, project_key: str) -> list[SessionSummaryEntry]:
        return [_summary_in(binding) for binding in await self._space.latest(_name(project_key))]

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        bindings = await self._space.latest(_name(key["project_key"], key["session_id"]))
        return [_last_name_part(binding) for binding in reversed(bindings)]

    async def delete(self, key: SessionKey) -> None:
        project = key["project_key"]
        session = key["session_id"]
        # The sub-agents go first, so that a failure leaves none without its main transcript.
        if key.get("subpath") is None:
            for subpath in await self.list_subkeys({"project_key": project, "session_id": session}):
                await self._space.client.binding_remove(self._space.name, _name(project, session, subpath))
        await self._space.client.binding_remove(self._space.name, _binding_name(key))
