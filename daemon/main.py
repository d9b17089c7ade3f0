"""The `sessiond` command."""

import argparse
import asyncio
import logging
import os
import resource
import signal
import sys
from contextlib import suppress

from ..protocol import VERSION
from ..protocol.errors import Invalid, SessiondError
from . import systemd

# EX_CONFIG. The unit does not restart on it, since nothing would change.
BAD_SETTINGS = 78


async def _serve() -> None:
    from .process import running

    async with running(os.environ) as services:
        loop = asyncio.get_running_loop()
        for stop in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(stop, services.stopping.set)
        loop.add_signal_handler(signal.SIGHUP, services.config.reload)
        await services.stopping.wait()


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="sessiond",
        description="The session daemon, in the foreground. `sessions` talks to it, and starts it when needed.",
        epilog="SESSIOND_HOME chooses the store. `sessions config` shows the settings.",
    )
    parser.add_argument("--version", action="version", version=f"sessiond {VERSION}")
    parser.add_argument("--profile", metavar="NAME", help="a separate store, as with SESSIOND_PROFILE")
    if (profile := parser.parse_args().profile) is not None:
        os.environ["SESSIOND_PROFILE"] = profile
    os.umask(0o077)
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # A request changes threads several times, and each time waits this long for a busy compaction.
    sys.setswitchinterval(0.001)
    systemd.set_up_logging(os.environ)
    try:
        asyncio.run(_serve())
    except (SessiondError, OSError) as error:
        logging.getLogger(__name__).error("cannot start: %s", error)
        return BAD_SETTINGS if isinstance(error, Invalid) else 1
    return 0
