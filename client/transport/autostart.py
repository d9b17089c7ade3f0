"""Connecting to the daemon, and starting one if there is none."""

from ...protocol.locations import Locations, locate
from .connection import Connection, NoDaemon, connect_to_running


def connect(locations: Locations | None = None) -> Connection:
    """Connect to the daemon. If there is none, start one, unless `autostart` is off."""
    locations = locations or locate()
    try:
        return connect_to_running(locations)
    except NoDaemon:
        # Imported late, since a command that finds a daemon needs neither `subprocess` nor the settings.
        from .launch import start_daemon

        return start_daemon(locations)
