"""Creating the schema, and telling whether this release can serve the one that a database has.

A release that changes the schema raises `VERSION`, and brings an older database up to it as it starts. If daemons of
the release before can go on beside it, it leaves `oldest_served` as it is, and hosts are upgraded one at a time.
"""

from pathlib import Path

from ....protocol.errors import Unavailable
from ...home import STORE_FORMAT
from .database import Connection, Database

VERSION = 1
# For `xid8` and the functions on snapshots.
_LEAST_SERVER = 14
# An advisory lock, so that daemons which start together create the schema once. The number spells "sessiond".
_CREATION_LOCK = int.from_bytes(b"sessiond")


def is_present(connection: Connection) -> bool:
    return bool(connection.run("SELECT 1 FROM pg_tables WHERE schemaname = 'sessiond' AND tablename = 'about'"))


def prepare(database: Database) -> None:
    """Create the schema if it is missing. Raises `Unavailable` if the database cannot be served."""
    with database.transaction() as connection:
        _check_server(connection, database)
        if not is_present(connection):
            _create(connection)
        check(connection, database)
        # A dump that is restored into another server has transactions' ids that this one has yet to give out.
        connection.run("DELETE FROM sessiond.changes WHERE xid >= pg_snapshot_xmax(pg_current_snapshot())")
        connection.run(
            "UPDATE sessiond.about SET pruned_through = '0'"
            " WHERE pruned_through >= pg_snapshot_xmax(pg_current_snapshot())"
        )


def check(connection: Connection, database: Database) -> None:
    if problem := refusal(connection, database):
        raise Unavailable(problem)


def refusal(connection: Connection, database: Database) -> str | None:
    """Why this release must not use the database, if it must not."""
    ((version, oldest_served, store_format),) = connection.run(
        "SELECT version, oldest_served, store_format FROM sessiond.about"
    )
    if oldest_served > VERSION:
        problem = f"has version {version} of the schema, and this sessiond has {VERSION}"
    elif store_format > STORE_FORMAT:
        problem = f"has logs of format {store_format}, and this sessiond reads {STORE_FORMAT}"
    else:
        return None
    return f"{database.address} {problem}; upgrade sessiond on this host"


def _check_server(connection: Connection, database: Database) -> None:
    ((major, encoding, is_standby),) = connection.run(
        "SELECT current_setting('server_version_num')::integer / 10000,"
        " getdatabaseencoding()::text, pg_is_in_recovery()"
    )
    if major < _LEAST_SERVER:
        raise Unavailable(f"{database.address} is on PostgreSQL {major}, and {_LEAST_SERVER} or later is needed")
    if encoding != "UTF8":
        raise Unavailable(
            f"{database.address} has the encoding {encoding}; make one with `createdb -E UTF8 -T template0 NAME`"
        )
    if is_standby:
        raise Unavailable(f"{database.address} is a standby, which takes no writes; name the primary in postgres_url")


def _create(connection: Connection) -> None:
    connection.run("SELECT 1 FROM pg_advisory_xact_lock($1)", _CREATION_LOCK)
    if not is_present(connection):
        connection.run_script(Path(__file__).with_name("schema.sql").read_text("utf-8"))
        connection.run("INSERT INTO sessiond.about VALUES ($1, $1, $2)", VERSION, STORE_FORMAT)
