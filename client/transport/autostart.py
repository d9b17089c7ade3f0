"""Connecting to the daemon: starting one if there is none, and having an older one replaced.

Neither is ever done for a remote daemon.
"""

from ...protocol.locations import Locations
from .address import Address, Server, find_address
from .connection import Connection, Disconnected, NoDaemon, connect_to_running
from .timeouts import Deadline, Timeout
from .versions import is_older, version_of

# `launch` and `upgrade` are imported late, since a command that finds a current daemon needs neither `subprocess` nor
# the settings. So is `remote`, which a local command does not need.


def connect(address: Address | None = None) -> Connection:
    """Connect for a command. If the daemon is replaced between two of its requests, it goes on with the new one.

    The default is the daemon that the environment names, which may be remote.
    """
    address = address or find_address()
    connection = connect_or_start(address, Timeout(address).start())
    if isinstance(address, Locations):
        connection.reconnect = lambda deadline: connect_to_current(address, deadline)
    return connection


def connect_or_start(address: Address, deadline: Deadline) -> Connection:
    """Connect to a current daemon. If there is none on this machine, start one, unless `autostart` is off."""
    try:
        return connect_to_current(address, deadline)
    except NoDaemon:
        if isinstance(address, Server):
            raise
        from .launch import start_daemon
        from .upgrade import wait_for_replacement

        connection = deadline.wait_for(lambda: wait_for_replacement(address) or start_daemon(address))
        connection.timeout = deadline.timeout
        # A service may be of another installation.
        return _made_current(connection, address, deadline)


def connect_to_current(address: Address, deadline: Deadline | None = None) -> Connection:
    """Connect to the daemon that is running, or to its replacement if it is older. Raises `NoDaemon` if none runs."""
    deadline = deadline or Timeout(address).start()
    if isinstance(address, Server):
        from .remote.connection import connect_to_server

        return connect_to_server(address, deadline)
    try:
        return _made_current(connect_to_running(address, deadline), address, deadline)
    except Disconnected:
        # It was stopping. Nothing of the caller's has been sent, and another may have taken its place.
        return _made_current(connect_to_running(address, deadline), address, deadline)


def _made_current(daemon: Connection, locations: Locations, deadline: Deadline) -> Connection:
    if not is_older(version_of(daemon, deadline)):
        return daemon
    from .upgrade import replace_daemon

    daemon.close()
    connection = deadline.wait_for(lambda: replace_daemon(locations))
    connection.timeout = deadline.timeout
    return connection
