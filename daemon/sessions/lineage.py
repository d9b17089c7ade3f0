"""The logs that hold one conversation. A session that was moved to another agent has only what was said there."""

from copy import copy
from functools import partial

from ...protocol.errors import NotFound
from ...state.tokens.counter import ROUGH
from ...storage.log.history import StoredHistory
from .reader import SessionReader


async def lineage(reader: SessionReader, session_id: str) -> list[StoredHistory]:
    """A conversation's logs, oldest first, each as it was when it was left. They begin after any that is gone."""
    child = await reader.get(session_id)
    histories = [reader.history(child)]
    seen = {session_id}
    # A rewind in a later log that reaches back into an earlier one: that one's id, and the first seq taken back.
    rewind = child.rewound_earlier
    while child.relation == "move" and child.parent_id and child.parent_id not in seen:
        seen.add(child.parent_id)
        taken_back_from = None
        if rewind:
            rewound_id, rewound_seq = rewind
            taken_back_from = rewound_seq if rewound_id == child.parent_id else None
        try:
            history = await reader.read(child.parent_id, partial(_as_left, child.parent_seq or 0, taken_back_from))
        except NotFound:
            break
        child = history.session
        is_wholly_taken_back = rewind is not None and taken_back_from is None
        if not is_wholly_taken_back:
            histories.insert(0, history)
            rewind = child.rewound_earlier
    return histories


def _as_left(last_seq: int, taken_back_from: int | None, history: StoredHistory) -> StoredHistory:
    """A log as it was at that seq, less what a later log has taken back."""
    if history.lacks_originals_through(last_seq):
        # Only their later versions are there, so it is the present log that is cut.
        after_last = history.current_seq(last_seq) + 1
        taken_back_from = after_last if taken_back_from is None else history.current_seq(taken_back_from)
    else:
        history = history.as_of(last_seq)
    if taken_back_from is None:
        return history
    session = copy(history.session)
    session.total_tokens -= ROUGH.messages(history.forward(taken_back_from - 1))
    earlier_spans = [(first, last) for first, last in session.abandoned if first < taken_back_from]
    session.abandoned = (*earlier_spans, (taken_back_from, session.last_seq))
    session.compaction = None
    return history.seen_as(session)
