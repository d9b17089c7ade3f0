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
from ..protocol.locations import locate
from .runtime import systemd

# EX_CONFIG. The unit does not restart on it, since nothing would change.
BAD_SETTINGS = 78


async def _serve() -> None:
    from .app import running
    from .runtime import heap

    heap.set_up()
    async with running(os.environ) as services:
        loop = asyncio.get_running_loop()
        for stop in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(stop, services.stopping.set)
        loop.add_signal_handler(signal.SIGHUP, services.config.reload)
        await services.stopping.wait()


def _work_offline(options: argparse.Namespace) -> int:
    from .admin import offline

    try:
        if options.command == "doctor":
            report = offline.doctor(locate(), options.repair, options.wait, offline.emitting_progress())
        else:
            report = offline.migrate(
                locate(), options.to, options.skip_damaged, options.wait, offline.emitting_progress()
            )
    except (SessiondError, OSError) as error:
        offline.emit({"error": str(error)})
        return 1
    except KeyboardInterrupt:
        return 130
    offline.emit({"result": report})
    return int(any(not finding["repaired"] for finding in report.get("findings", ())))


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="sessiond",
        description="The session daemon, in the foreground. `sessions` talks to it, and starts it when needed.",
        epilog="SESSIOND_HOME chooses the store. `sessions config` shows the settings.",
    )
    parser.add_argument("--version", action="version", version=f"sessiond {VERSION}")
    parser.add_argument("--profile", metavar="NAME", help="a separate store, as with SESSIOND_PROFILE")
    commands = parser.add_subparsers(dest="command", title="offline work, which `sessions` runs and shows")
    doctor = commands.add_parser("doctor", help="check the store")
    doctor.add_argument("--repair", action="store_true", help="mend what can be mended")
    migrate = commands.add_parser("migrate", help="copy the logs into the other kind of store")
    migrate.add_argument("--to", required=True, choices=["files", "sqlite"])
    migrate.add_argument("--skip-damaged", action="store_true", help="go on past a log that cannot be read")
    for command in (doctor, migrate):
        command.add_argument("--wait", action="store_true", help="wait for the store's lock")
    options = parser.parse_args()
    if options.profile is not None:
        os.environ["SESSIOND_PROFILE"] = options.profile
    os.umask(0o077)
    if options.command:
        return _work_offline(options)
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # A request changes threads several times, and each time waits this long for a busy compaction.
    sys.setswitchinterval(0.0003)
    systemd.set_up_logging(os.environ)
    try:
        asyncio.run(_serve())
    except (SessiondError, OSError) as error:
        logging.getLogger(__name__).error(
            "cannot start: %s%s", error, "; see `sessions doctor`" * isinstance(error, OSError)
        )
        return BAD_SETTINGS if isinstance(error, Invalid) else 1
    return 0
