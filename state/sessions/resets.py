"""A conversation that its user has begun anew in place, as with OpenClaw's `/new` and `/reset`."""

from copy import copy

from ..log.spans import merge_overlapping
from .headlines.deferral import DeferredHeadlines
from .session import Session


def since_reset(session: Session) -> Session:
    """Return the session as if all before its last reset had been taken back. Contexts and compactions see it so."""
    if not session.reset_seq:
        return session
    view = copy(session)
    view.abandoned = merge_overlapping([(1, session.reset_seq), *session.abandoned])
    view.open_items = tuple(item for item in session.open_items if item.seq > session.reset_seq)
    # The title is mostly made of the first request.
    view.deferred_headlines = DeferredHeadlines()
    if session.checkpoint_seq < session.reset_seq:
        view.checkpoint_seq = 0
    return view
