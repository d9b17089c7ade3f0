"""The logs that hold one conversation. A session that was moved to another agent has only what was said there."""

from contextlib import suppress

from ..protocol.errors import NotFound
from ..storage.history import StoredHistory
from .sessions import Sessions


async def lineage(sessions: Sessions, session_id: str) -> list[StoredHistory]:
    """Oldest first, and each as it was when the conversation left it. It begins after any that is gone."""
    histories = [StoredHistory(sessions.store, await sessions.get(session_id))]
    with suppress(NotFound):
        while (first := histories[0].session).relation == "move" and first.parent_id:
            if any(history.session.id == first.parent_id for history in histories):
                break
            through = first.parent_seq or 0
            histories.insert(0, await sessions.read(first.parent_id, lambda history, seq=through: history.as_of(seq)))
    return histories
