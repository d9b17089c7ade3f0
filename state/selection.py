"""The rules for changing many sessions at once: which of the chosen ones need the change, and which are spared."""

import hashlib
from collections.abc import Sequence

from ..protocol.results.selection import Verb
from . import retention
from .sessions.session import Session

USED_SINCE = "it was used in the meantime"


def is_done(verb: Verb, session: Session) -> bool:
    """Whether the session is already as the verb would leave it."""
    match verb:
        case "archive":
            return session.is_archived
        case "clear":
            return session.is_archived and session.key is None
        case "restore":
            return session.underlying_status == "active" and session.archive_requested is None
        case "delete":
            return False


def reason_to_leave(verb: Verb, session: Session, outside_owner: str | None) -> str | None:
    """Why a session is not archived or cleared with the others. Retention's other reasons guard only against loss."""
    if verb == "clear" and outside_owner:
        return f"it is {outside_owner}"
    return retention.reason_to_keep(session)


def stamp(verb: Verb, sessions: Sequence[Session]) -> str:
    """A value that changes when one of the sessions is used.

    Before a deletion any new line counts. Otherwise a timer that fires is no use of the session.
    """
    uses = [(each.id, each.last_seq if verb == "delete" else each.last_turn_seq, each.active_at) for each in sessions]
    return hashlib.sha256(repr(sorted(uses)).encode()).hexdigest()[:16]
