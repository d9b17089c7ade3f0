"""Finding the session that an argument names."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...protocol.errors import Invalid, NotFound
from ..display.phrases import session_label
from ..transport.connection import Connection

if TYPE_CHECKING:
    from ...protocol.results.sessions import Entry


def resolve(daemon: Connection, name: str | None, archived_too: bool = True) -> Entry:
    """Return the entry of the named session. With no name, that is the most recently active."""
    if name is not None:
        return _resolve_name(daemon, name)
    statuses = None if archived_too else ["active", "compacting", "idle"]
    latest = daemon.call("session.list", limit=1, status=statuses)["sessions"]
    if not latest:
        raise NotFound("there are no sessions yet" if archived_too else "no session is active or idle; name one")
    return latest[0]


def _resolve_name(daemon: Connection, name: str) -> Entry:
    try:
        return daemon.call("session.resolve", name=name)
    except NotFound:
        if "*" not in name:
            raise
        raise NotFound(
            f'no session is named "{name[:100]}"; a glob goes after --key, as in `sessions list --key GLOB`'
        ) from None


def resolve_to_change(daemon: Connection, name: str | None, archived_too: bool = True) -> Entry:
    """As `resolve`, for a command that writes to the session. With no name, it never takes another program's.

    Which of those is the latest changes all the time, whatever the user does.
    """
    entry = resolve(daemon, name, archived_too)
    if name is None and not daemon.call("session.describe", session=entry["id"])["appendable"]:
        raise Invalid(f"the latest session, {session_label(entry)}, is another program's; name the one that you mean")
    return entry


def resolve_id(daemon: Connection, name: str | None) -> str:
    """Return the id of the named session. With no name, that is the most recently active."""
    return resolve(daemon, name)["id"]


def id_or_none(daemon: Connection, name: str | None) -> str | None:
    """Return the id of the named session, or None for no name."""
    return None if name is None else resolve_id(daemon, name)
