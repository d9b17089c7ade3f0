"""What sessiond needs of the SQLite that Python was built with."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing

from ..protocol import jsontext
from ..protocol.errors import Invalid

# For `ON CONFLICT DO UPDATE` with no target.
LEAST_VERSION = (3, 35)
# Features that a build can lack, each with a statement that then fails.
_PROBES = {
    "FTS5": "CREATE VIRTUAL TABLE probe USING fts5(text)",
    "the JSON functions": "SELECT * FROM json_each('[]')",
}
_ADVICE = "install sessiond with another Python, such as one from python.org, uv or conda-forge"


def check_sqlite() -> None:
    """Raise `Invalid` if it will not do. Call it before any database is opened, or that would be taken for damaged."""
    if sqlite3.sqlite_version_info < LEAST_VERSION:
        least = ".".join(map(str, LEAST_VERSION))
        raise Invalid(f"this Python has SQLite {sqlite3.sqlite_version}, and {least} or later is needed; {_ADVICE}")
    with closing(sqlite3.connect(":memory:")) as database:
        for feature, statement in _PROBES.items():
            try:
                database.execute(statement)
            except sqlite3.OperationalError:
                raise Invalid(f"this Python's SQLite was built without {feature}; {_ADVICE}") from None


def json_list(values: Iterable[str | int]) -> str:
    """Any number of values as one value, for `json_each`."""
    return jsontext.dumps(list(values)).decode()
