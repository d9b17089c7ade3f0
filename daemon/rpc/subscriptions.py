"""Sending new log lines to the connections that asked for them."""

from ...protocol.jsontext import Object
from ...state.sessions.session import Session
from .connection import Connection


class Subscriptions:
    def __init__(self) -> None:
        # The sessions that each connection follows, and whether it wants their lines. None stands for all.
        self._followed: dict[Connection, dict[str | None, bool]] = {}

    def add(self, connection: Connection, session_id: str | None, lines: bool) -> None:
        self._followed.setdefault(connection, {})[session_id] = lines
        connection.listening = True

    def drop(self, connection: Connection) -> None:
        self._followed.pop(connection, None)
        connection.listening = False

    def publish(self, session: Session, lines: list[Object]) -> None:
        for connection, followed in self._followed.items():
            wanted = followed.get(None), followed.get(session.id)
            if True in wanted:
                connection.notify("event", ({"session": session.id, "line": line} for line in lines))
            if False in wanted:
                connection.notify("change", [{"session": session.id}])
