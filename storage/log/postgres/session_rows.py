"""Writing a session to the catalog's tables, inside the transaction that writes its log."""

from collections.abc import Iterable

from ....protocol import jsontext
from ....protocol.rules import Policy
from ....state.log.lookups import REF_PREFIX
from ....state.sessions.session import Session
from ...sessions import activity, rows, schedule
from ...sessions.index_entries import EntryBatch
from . import names
from .database import Connection
from .sql import Statements

_ADD_NAMES = {
    "ids": """
        INSERT INTO sessiond.message_ids SELECT $1, key, value::bigint FROM jsonb_each_text({})
        ON CONFLICT (session, id) DO UPDATE SET seq = excluded.seq
    """,
    "refs": """
        INSERT INTO sessiond.refs SELECT key, $1, value::bigint FROM jsonb_each_text({})
        ON CONFLICT (ref, session) DO UPDATE SET seq = excluded.seq
    """,
}
_DETAIL_TABLES = ("sources", "cursors", "readings", "unknown", "bindings")


def fields_of(session: Session, policy: Policy) -> dict[str, object]:
    """A session's row, as JSON for the schema's functions."""
    fields = {
        column: names.stored(value) if type(value) is str and column != "entry" else value
        for column, value in rows.columns_of(session, policy).items()
    }
    return fields | {"derived_by": rows.VERSION}


def names_of(batch: EntryBatch) -> dict[str, dict[str, int]]:
    """Under `ids` and `refs`, the seq of each name. Where a name comes twice, the later line has it."""
    seqs_by_kind: dict[str, dict[str, int]] = {}
    for name, seq in batch.names:
        kind = "refs" if name.startswith(REF_PREFIX) else "ids"
        seqs_by_kind.setdefault(kind, {})[names.stored(name.removeprefix(REF_PREFIX))] = seq
    return seqs_by_kind


def details_of(session: Session) -> Statements:
    details = Statements()
    rows.add_details(details, session)
    return details


def insert(connection: Connection, session: Session, policy: Policy, version: str, is_displaced: bool) -> None:
    """Write the rows of a session's state, which the catalog does not have."""
    fields = fields_of(session, policy) | schedule.columns_of(session, policy) | {"is_displaced": is_displaced}
    statement = f"SELECT 1 FROM sessiond.add_session({as_jsonb('$1')}, $2, $3)"
    connection.run(statement, jsontext.dumps(fields), version, rows.encode_state(session))
    details_of(session).run_on(connection)


def reschedule(connection: Connection, sessions: Iterable[Session], policy: Policy) -> None:
    """Write again what depends on the settings."""
    changed = [
        {"id": session.id, "entry": rows.columns_of(session, policy)["entry"], **schedule.columns_of(session, policy)}
        for session in sessions
    ]
    statement = f"""
        WITH new AS (
            SELECT * FROM jsonb_to_recordset({as_jsonb("$1")})
            AS new (id text, entry text, due_at bigint, since bigint, outlook text)
        ),
        entries AS (UPDATE sessiond.sessions SET entry = new.entry FROM new WHERE sessions.id = new.id)
        UPDATE sessiond.schedule SET due_at = new.due_at, since = new.since, outlook = new.outlook
        FROM new WHERE session = new.id
    """
    connection.run(statement, jsontext.dumps(changed))


def replace_details(connection: Connection, session: Session) -> None:
    for table in _DETAIL_TABLES:
        connection.run(f"DELETE FROM sessiond.{table} WHERE session = $1", session.id)
    details_of(session).run_on(connection)


def add_lines(connection: Connection, session_id: str, batches: Iterable[EntryBatch]) -> None:
    for batch in batches:
        for kind, seqs in names_of(batch).items():
            connection.run(_ADD_NAMES[kind].format(as_jsonb("$2")), session_id, jsontext.dumps(seqs))
        statements = Statements()
        rows.add_events(statements, session_id, batch.events)
        activity.add(statements, session_id, batch.marks)
        statements.run_on(connection)


def as_jsonb(value: str) -> str:
    """The SQL for JSON that is sent as bytes. As a `str`, it would count as a name."""
    return f"convert_from({value}, 'UTF8')::jsonb"
