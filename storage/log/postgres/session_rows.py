"""Writing a session to the catalog's tables, inside the transaction that writes its log."""

from collections.abc import Iterable

from ....protocol import jsontext
from ....protocol.rules import Policy
from ....state.log.lookups import REF_PREFIX
from ....state.sessions.session import Session
from ...sessions import rows, schedule
from ...sessions.index_entries import EntryBatch
from . import names
from .database import Connection
from .sql import Statements

# These hold JSON, which has no U+0000, and must come back whole.
_DOCUMENTS = ("entry", "outlook")
_DETAIL_TABLES = ("sources", "cursors", "readings", "unknown", "bindings")


def fields_of(session: Session, policy: Policy) -> dict[str, object]:
    """What the function `put_session` takes."""
    columns = rows.columns_of(session, policy) | schedule.columns_of(session, policy)
    fields = {
        column: names.stored(value) if type(value) is str and column not in _DOCUMENTS else value
        for column, value in columns.items()
    }
    return fields | {"derived_by": rows.VERSION, "is_displaced": False}


def names_of(batch: EntryBatch) -> dict[str, dict[str, int]]:
    """What the function `put_names` takes. Where a name comes twice, the later line has it."""
    seqs_by_kind: dict[str, dict[str, int]] = {}
    for name, seq in batch.names:
        kind = "refs" if name.startswith(REF_PREFIX) else "ids"
        seqs_by_kind.setdefault(kind, {})[names.stored(name.removeprefix(REF_PREFIX))] = seq
    return seqs_by_kind


def details_of(session: Session) -> Statements:
    details = Statements()
    rows.add_details(details, session)
    return details


def insert(connection: Connection, session: Session, fields: dict[str, object], version: str) -> None:
    """Write the rows of a session's state, which the catalog does not have."""
    put(connection, session, fields, version)
    details_of(session).run_on(connection)


def put(connection: Connection, session: Session, fields: dict[str, object], version: str) -> None:
    """Write only its rows in `sessions` and `schedule`."""
    statement = f"SELECT 1 FROM sessiond.put_session({as_jsonb('$1')}, $2, $3)"
    connection.run(statement, jsontext.dumps(fields), version, rows.encode_state(session))


def replace_details(connection: Connection, session: Session) -> None:
    for table in _DETAIL_TABLES:
        connection.run(f"DELETE FROM sessiond.{table} WHERE session = $1", session.id)
    details_of(session).run_on(connection)


def add_lines(connection: Connection, session_id: str, batches: Iterable[EntryBatch]) -> None:
    for batch in batches:
        if batch.names:
            statement = f"SELECT 1 FROM sessiond.put_names($1, {as_jsonb('$2')})"
            connection.run(statement, session_id, jsontext.dumps(names_of(batch)))
        events = Statements()
        rows.add_events(events, session_id, batch.events)
        events.run_on(connection)


def as_jsonb(value: str) -> str:
    """The SQL for JSON that is sent as bytes. As a `str`, it would count as a name."""
    return f"convert_from({value}, 'UTF8')::jsonb"
