"""Watching over the daemon's hold on its store."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from ...protocol.errors import Unavailable
from ...storage.claim import Claim
from ...storage.log.admin import LogAdmin
from .systemd import NO_RESTART
from .worker import wait_for_any

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 1
# Time for the refusals of the requests under way to be sent.
_LAST_REPLIES_SECONDS = 0.05


class StoreGuard:
    """The worker that ends the daemon once its store is lost. Until then it puts back a removed lock file or socket."""

    def __init__(self, claim: Claim, admin: LogAdmin, restore_sockets: Callable[[], None]) -> None:
        self._claim = claim
        self._admin = admin
        self._restore_sockets = restore_sockets
        self._lost = asyncio.Event()

    def check(self) -> None:
        """Raise `Unavailable` if the store is lost. Nothing is acknowledged unless this passes after it was written."""
        if loss := self._claim.loss():
            self._lost.set()
            raise Unavailable(f"{loss}, so the daemon stops; try again, with the store in its place")

    async def run(self, stop: asyncio.Event) -> None:
        while not self._claim.loss():
            if stop.is_set():
                return
            with suppress(OSError):
                self._claim.renew_lock_file()
            self._restore_sockets()
            await wait_for_any(stop, self._lost, timeout=_LOOK_SECONDS)
        await asyncio.sleep(_LAST_REPLIES_SECONDS)
        self._exit()

    def problems(self) -> list[str]:
        return []

    def _exit(self) -> NoReturn:
        """End as a crash would, which a store is made to survive. An orderly stop would write to it, by its path."""
        logger.error("%s; stopping at once, and leaving what is there now alone", self._claim.loss())
        try:
            self._admin.abandon()
        except OSError as error:
            logger.error("cannot finish writing to the store that was moved: %s", error)
        # A restart would make an empty store where its user is about to put a backup.
        os._exit(NO_RESTART)
