"""The environment that a child process gets."""

from collections.abc import Mapping

# What systemd tells one process, and a child must not take as meant for it. And the dashboard's secret.
_NOT_INHERITED = ("NOTIFY_SOCKET", "LISTEN_FDS", "LISTEN_PID", "WATCHDOG_USEC", "WATCHDOG_PID", "SESSIOND_WEB_TOKEN")


def for_child(environ: Mapping[str, str]) -> dict[str, str]:
    """Copy an environment without the variables that are meant for this process alone."""
    return {name: value for name, value in environ.items() if name not in _NOT_INHERITED}
