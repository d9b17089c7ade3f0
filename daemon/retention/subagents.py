"""Finding the sub-agents that share a session's fate."""

from collections import defaultdict
from collections.abc import Iterable

from ...state.log.events import Trashed
from ...state.sessions.session import Session
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import SessionFilter
from ...storage.sessions.query_runner import NO_LIMIT


async def live_subagents(catalog: Catalog, session_id: str) -> list[Session]:
    """A session's sub-agents that are not deleted, and theirs. Each comes after its parent."""
    found: dict[str, Session] = {}
    waiting = [session_id]
    while waiting:
        for child in await catalog.latest(NO_LIMIT, SessionFilter(parent=waiting.pop(), relation="subagent")):
            if child.id != session_id and child.id not in found:
                found[child.id] = child
                waiting.append(child.id)
    return list(found.values())


class DeletedSubagents:
    """The sub-agents among some descriptions of deleted sessions, by their parents."""

    def __init__(self, descriptions: Iterable[Trashed]) -> None:
        self._children: defaultdict[str, list[str]] = defaultdict(list)
        for description in descriptions:
            if description.relation == "subagent":
                self._children[description.entry["parentId"]].append(description.id)

    def under(self, session_id: str) -> list[str]:
        """The ids of a session's sub-agents, and of theirs. Each comes after its parent."""
        found: dict[str, None] = {}
        waiting = [session_id]
        while waiting:
            for child_id in self._children.get(waiting.pop(), ()):
                if child_id != session_id and child_id not in found:
                    found[child_id] = None
                    waiting.append(child_id)
        return list(found)
