"""The modules that a command imports only when it needs them, for a program that runs for long to import at once.

An upgrade replaces the files under such a program, and a module that it imported afterwards would not fit the rest.
"""

from ..protocol import days, times, zones
from .transport import launch, monitor, timeout_errors, upgrade
from .transport.remote import connection as remote_connection

__all__ = ["days", "launch", "monitor", "remote_connection", "timeout_errors", "times", "upgrade", "zones"]
