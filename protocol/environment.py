"""The environment that a child process gets."""

from collections.abc import Mapping

# What an action's command is told of its event, besides its input.
ACTION_EVENT = "SESSIOND_ACTION_EVENT"
ACTION_SESSION = "SESSIOND_ACTION_SESSION"
ACTION_KEY = "SESSIOND_ACTION_KEY"
# What sends commands and clients to a remote daemon.
REMOTE_URL = "SESSIOND_URL"
REMOTE_TOKEN = "SESSIOND_TOKEN"

_FROM_SYSTEMD = ("NOTIFY_SOCKET", "LISTEN_FDS", "LISTEN_PID", "WATCHDOG_USEC", "WATCHDOG_PID")
# A daemon that an action starts is no part of that action.
_OF_AN_ACTION = (ACTION_EVENT, ACTION_SESSION, ACTION_KEY)
# What a child must not take as meant for it, and the tokens. An action's `sessions` must reach its own daemon.
_NOT_INHERITED = (*_FROM_SYSTEMD, *_OF_AN_ACTION, "SESSIOND_WEB_TOKEN", REMOTE_URL, REMOTE_TOKEN)


def for_child(environ: Mapping[str, str]) -> dict[str, str]:
    """Copy an environment without the variables that are meant for this process alone."""
    return {name: value for name, value in environ.items() if name not in _NOT_INHERITED}
