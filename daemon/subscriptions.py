"""Sending new log lines to the connections that asked for them."""

from ..protocol.jsontext import Object
from ..state.session import Session
from .connection import Connection


class Subscriptions:
    def __init__(self) -> None:
        # The sessions that each connection follows. None stands for all.
        self._followed: dict[Connection, set[str | None]] = {}

    def add(self, connection: Connection, session_id: str | None) -> None:
        self._followed.setdefault(connection, set()).add(session_id)
        connection.listening = True

    def drop(self, connection: Connection) -> None:
        self._followed.pop(connection, None)
        connection.listening = False

    def publish(self, session: Session, lines: list[Object]) -> None:
        for connection, followed in self._followed.items():
            if None in followed or session.id in followed:
                connection.notify("event", ({"session": session.id, "line": line} for line in lines))
