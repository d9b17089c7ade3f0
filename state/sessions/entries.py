"""A session as lists and replies show it."""

from typing import cast

from ...protocol.results.sessions import Entry, Status, Transition
from ...protocol.rules import Policy
from ...protocol.times import format_time
from . import lifecycle
from .session import Session


def entry_of(session: Session, policy: Policy | None) -> Entry:
    """With no policy it has no `next`, as is right for a session in the trash."""
    return {
        "id": session.id,
        "startedAt": format_time(session.started_at),
        "lastMessageAt": format_time(session.last_message_at),
        "status": cast("Status", session.status),
        "messageCount": session.message_count,
        "summary": session.summary,
        "key": session.key,
        "title": session.title,
        "agent": session.agent,
        "host": session.host,
        "project": session.project,
        "branch": session.branch,
        "parentId": session.parent_id,
        "pinned": session.pinned,
        "lastKey": session.former_key,
        "next": _next_transition(session, policy) if policy else None,
    }


def _next_transition(session: Session, policy: Policy) -> Transition | None:
    timer = lifecycle.timer(session)
    deadline = lifecycle.deadline(session, policy)
    if timer is None or deadline is None:
        return None
    return {"status": timer.to, "at": format_time(deadline)}
