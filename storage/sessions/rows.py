"""What the catalog holds of a session and its lines, whichever database it is in."""

from collections.abc import Sequence

import msgspec

from ...protocol import jsontext
from ...protocol.jsontext import Object
from ...protocol.rules import Policy
from ...state.sessions.entries import entry_of
from ...state.sessions.session import Session
from .. import actions, records
from ..log.store import Head, session_log
from . import bindings, sources, timeline
from .query_runner import TableWriter

# Raise it when the tables, the token estimate, `Session`'s fields, `Session.apply` or a timer's row change. The catalog
# is then rebuilt.
VERSION = 25

encode_state = msgspec.json.Encoder().encode
decode_state = msgspec.json.Decoder(Session).decode


class Snapshot(msgspec.Struct, frozen=True):
    """A session's state, and the head of its log when it came to that."""

    session: Session
    head: Head


def snapshot_at(session: Session, version: str) -> Snapshot:
    return Snapshot(session, Head(session_log(session.id), session.last_seq, version))


def columns_of(session: Session, policy: Policy) -> dict[str, object]:
    """A session's row, but for its version and its state. `entry` is for sessions.json, and the rest for indexes."""
    # Or its state would have whole messages.
    session.apply_deferred()
    return {
        "id": session.id,
        "key": session.key,
        "key_since": session.key_since,
        "former_key": session.former_key,
        "title": session.title and session.title.casefold(),
        "status": session.status,
        "last_message_at": session.last_message_at,
        "last_seq": session.last_seq,
        "cwd": session.cwd,
        "project": session.project,
        "parent": session.parent_id,
        "relation": session.relation,
        "learning_for": session.learning_for,
        "is_learning_backlog": session.is_learning_backlog,
        "agent": session.agent,
        "host": session.host,
        "entry": jsontext.dumps(entry_of(session, policy)).decode(),
    }


def add_details(tables: TableWriter, session: Session) -> None:
    """Write what the features' tables have of a session's state."""
    sources.add(tables, session)
    bindings.add(tables, session)


def add_events(tables: TableWriter, session_id: str, events: Sequence[Object]) -> None:
    """Write what the features' tables have of some of its events."""
    records.add(tables, session_id, events)
    timeline.add(tables, session_id, events)
    actions.add(tables, session_id, events)
