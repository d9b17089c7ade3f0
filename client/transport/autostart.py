"""Connecting to the daemon: starting one if there is none, and having an older one replaced."""

from ...protocol.locations import Locations, locate
from .connection import Connection, Disconnected, NoDaemon, connect_to_running
from .timeouts import Deadline, Timeout
from .versions import is_older, version_of

# `launch` and `upgrade` are imported late, since a command that finds a current daemon needs neither `subprocess` nor
# the settings.


def connect(locations: Locations | None = None) -> Connection:
    """Connect for a command. If the daemon is replaced between two of its requests, it goes on with the new one."""
    locations = locations or locate()
    connection = connect_or_start(locations, Timeout(locations).start())
    connection.reconnect = lambda deadline: connect_to_current(locations, deadline)
    return connection


def connect_or_start(locations: Locations, deadline: Deadline) -> Connection:
    """Connect to a current daemon. If there is none, start one, unless `autostart` is off."""
    try:
        return connect_to_current(locations, deadline)
    except NoDaemon:
        from .launch import start_daemon
        from .upgrade import wait_for_replacement

        connection = deadline.wait_for(lambda: wait_for_replacement(locations) or start_daemon(locations))
        connection.timeout = deadline.timeout
        # A service may be of another installation.
        return _made_current(connection, locations, deadline)


def connect_to_current(locations: Locations, deadline: Deadline | None = None) -> Connection:
    """Connect to the daemon that is running, or to its replacement if it is older. Raises `NoDaemon` if none runs."""
    deadline = deadline or Timeout(locations).start()
    try:
        return _made_current(connect_to_running(locations, deadline), locations, deadline)
    except Disconnected:
        # It was stopping. Nothing of the caller's has been sent, and another may have taken its place.
        return _made_current(connect_to_running(locations, deadline), locations, deadline)


def _made_current(daemon: Connection, locations: Locations, deadline: Deadline) -> Connection:
    if not is_older(version_of(daemon, deadline)):
        return daemon
    from .upgrade import replace_daemon

    daemon.close()
    connection = deadline.wait_for(lambda: replace_daemon(locations))
    connection.timeout = deadline.timeout
    return connection
