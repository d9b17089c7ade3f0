"""Keeping an outage of the store from flooding the daemon's log."""

import logging
import time

from ...storage.log.store import StoreUnreachable

_PAUSE_SECONDS = 60


class OutageFilter(logging.Filter):
    """A filter on the messages that quote a `StoreUnreachable`. Of those with one format, it passes one a minute.

    In an outage every request and every piece of background work fails, and all for the same reason.
    """

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[object, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not any(isinstance(argument, StoreUnreachable) for argument in record.args or ()):
            return True
        now = time.monotonic()
        if now < self._quiet_until.get(record.msg, now):
            return False
        self._quiet_until[record.msg] = now + _PAUSE_SECONDS
        return True
