"""The `sessiond` command. It imports the daemon late, so that `--version` and a bad argument are quick."""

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
from ..protocol.locations import STORES, locate
from ..storage.claim import enforce_claims
from .runtime import systemd

logger = logging.getLogger(__name__)

# A request changes threads several times, and each time waits this long for a busy compaction.
_SWITCH_INTERVAL_SECONDS = 0.0003


def main() -> int:
    options = _parser().parse_args()
    if options.profile is not None:
        os.environ["SESSIOND_PROFILE"] = options.profile
    os.umask(0o077)
    enforce_claims()
    return _run_offline(options) if options.command else _run_daemon(options.replace)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sessiond",
        description="The session daemon, in the foreground. `sessions` talks to it, and starts it when needed.",
        epilog="SESSIOND_HOME chooses the store. `sessions config` shows the settings.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"sessiond {VERSION}")
    parser.add_argument("--profile", metavar="NAME", help="a separate store, as with SESSIOND_PROFILE")
    parser.add_argument(
        "--replace", type=int, metavar="PID", help="take the place of that running daemon, while its clients wait"
    )
    commands = parser.add_subparsers(dest="command", title="offline work, which `sessions` runs and shows")
    doctor = commands.add_parser("doctor", help="check the store", allow_abbrev=False)
    doctor.add_argument("--repair", action="store_true", help="repair what can be repaired")
    migrate = commands.add_parser("migrate", help="copy the logs into another kind of store", allow_abbrev=False)
    migrate.add_argument("--to", required=True, choices=STORES)
    migrate.add_argument("--skip-damaged", action="store_true", help="go on past a log that cannot be read")
    for command in (doctor, migrate):
        command.add_argument("--wait", action="store_true", help="wait for the store's lock")
    return parser


def _run_offline(options: argparse.Namespace) -> int:
    from .admin import offline
    from .admin.doctor import Doctor
    from .admin.migrate import migrate

    if options.command == "doctor":
        return offline.run(lambda progress: Doctor(locate(), options.repair, options.wait).run(progress))
    return offline.run(lambda progress: migrate(locate(), options.to, options.skip_damaged, options.wait, progress))


def _run_daemon(replaces: int | None) -> int:
    with suppress(ValueError, OSError):
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    systemd.set_up_logging(os.environ)
    try:
        asyncio.run(_serve(replaces))
    except SessiondError as error:
        logger.error("cannot start: %s", error)
        return systemd.NO_RESTART if isinstance(error, Invalid) else 1
    except OSError as error:
        logger.error("cannot start: %s; see `sessions doctor`", error)
        return 1
    return 0


async def _serve(replaces: int | None) -> None:
    from .app import running
    from .runtime import heap
    from .runtime.config import decoder_in_worker

    heap.tune()
    async with running(os.environ, replaces, decoder_in_worker()) as app:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, app.shutdown.set)
        loop.add_signal_handler(signal.SIGINT, app.shutdown.set)
        loop.add_signal_handler(signal.SIGHUP, app.config.reload)
        await app.shutdown.wait()
