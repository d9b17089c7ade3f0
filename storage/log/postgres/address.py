"""The setting `postgres_url`, taken apart so that its password goes to the server and nowhere else."""

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from ....protocol.errors import Invalid

# Where the URL does not say otherwise. By these a server that has gone silent is given up within ten seconds.
_DEFAULTS = {
    "application_name": "sessiond",
    "connect_timeout": "3",
    "keepalives_idle": "4",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
_ADVICE = (
    "write it as postgresql://USER:PASSWORD@HOST/DATABASE, with %40 for @, %2F for / and %25 for % in the password"
)


class Address:
    """Where the database is."""

    def __init__(self, url: str) -> None:
        try:
            fields = {name: str(value) for name, value in conninfo_to_dict(url).items()}
        except (ProgrammingError, UnicodeError):
            # The library's message quotes the text.
            raise Invalid(f"postgres_url: cannot be read; {_ADVICE}") from None
        host, port, database = (fields.get(name, "") for name in ("host", "port", "dbname"))
        if "@" in host + port + database:
            # A part of the password has been taken for one of these, and any message about it would show that.
            raise Invalid(f"postgres_url: has a character that must be escaped; {_ADVICE}")
        self._conninfo = make_conninfo(**{**_DEFAULTS, **fields, "client_encoding": "UTF8"})
        server = ":".join(filter(None, (host or "localhost", port)))
        self._description = f"the database {database} on {server}" if database else f"the database on {server}"

    def conninfo(self) -> str:
        """All that a connection needs, with the password."""
        return self._conninfo

    def __str__(self) -> str:
        return self._description
