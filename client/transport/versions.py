"""Telling whether a daemon is older than this client. It is on the CLI's fast path, so it imports nothing heavy."""

import re

from ...protocol import VERSION
from ...protocol.errors import Invalid
from .connection import Connection
from .timeouts import Deadline

# The only release that lacks `daemon.version`.
_FIRST_RELEASE = "0.1.0"


def version_of(daemon: Connection, deadline: Deadline | None = None) -> str:
    """Ask a daemon for its version. It answers at once, whatever it is working on."""
    try:
        return daemon.request("daemon.version", {}, deadline or daemon.timeout.start(), is_preliminary=True)["version"]
    except Invalid:
        return _FIRST_RELEASE


def is_older(version: str, than: str = VERSION) -> bool:
    return version != than and _numbers(version) < _numbers(than)


def _numbers(version: str) -> list[int]:
    """Give a version's major, minor and patch numbers."""
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
