"""The logs that hold one conversation. A session that was moved to another agent has only what was said there."""

from contextlib import suppress
from copy import copy
from functools import partial

from ...protocol.errors import NotFound
from ...state.tokens.counter import ESTIMATE
from ...storage.log.history import StoredHistory
from .loader import Sessions


def _up_to(through: int, taken_back_from: int | None, history: StoredHistory) -> StoredHistory:
    history = history.as_of(through)
    if taken_back_from is None:
        return history
    session = copy(history.session)
    session.total_tokens -= ESTIMATE.messages(history.forward(taken_back_from - 1))
    earlier = (span for span in session.abandoned if span[0] < taken_back_from)
    session.abandoned, session.compaction = (*earlier, (taken_back_from, session.last_seq)), None
    return history.seen_as(session)


async def lineage(sessions: Sessions, session_id: str) -> list[StoredHistory]:
    """Oldest first, and each as it was when the conversation left it. It begins after any that is gone."""
    histories = [StoredHistory(sessions.store, await sessions.get(session_id))]
    child, seen = histories[0].session, {session_id}
    rewound = child.rewound_earlier
    with suppress(NotFound):
        while child.relation == "move" and child.parent_id and child.parent_id not in seen:
            seen.add(child.parent_id)
            cut = rewound[1] if rewound and rewound[0] == child.parent_id else None
            history = await sessions.read(child.parent_id, partial(_up_to, child.parent_seq or 0, cut))
            child = history.session
            # A rewind to before this one began took all of it back.
            if rewound is None or cut is not None:
                histories.insert(0, history)
                rewound = child.rewound_earlier
    return histories
