"""Connecting to the daemon, and starting one if there is none."""

from ...protocol.locations import Locations, locate
from .connection import Connection, NoDaemon, connect_to_running
from .timeouts import Deadline, Timeout


def connect(locations: Locations | None = None, deadline: Deadline | None = None) -> Connection:
    """Connect to the daemon. If there is none, start one, unless `autostart` is off."""
    locations = locations or locate()
    deadline = deadline or Timeout(locations).start()
    try:
        return connect_to_running(locations, deadline)
    except NoDaemon:
        # Imported late, since a command that finds a daemon needs neither `subprocess` nor the settings.
        from .launch import start_daemon

        connection = deadline.wait_for(lambda: start_daemon(locations))
        connection.timeout = deadline.timeout
        return connection
