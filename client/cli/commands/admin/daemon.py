"""`sessions reindex` and `stop`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .....protocol.locations import locate
from ....display.phrases import counted
from ....transport import units
from ....transport.autostart import connect
from ....transport.shutdown import describe_stop, stop_daemon
from ...arguments import Options, Parser, set_handler
from ...output import print_note, print_result
from ...progress import progress

if TYPE_CHECKING:
    from .....protocol.results.admin import Reindexed


def configure_reindex(parser: Parser) -> None:
    set_handler(parser, run_reindex)


def run_reindex(options: Options) -> None:
    with progress("Reading the store"):
        result: Reindexed = connect().call("daemon.reindex")
    print_result(options.json, result, f"The index agrees with the logs: {counted(result['sessions'], 'session')}.")


def configure_stop(parser: Parser) -> None:
    parser.epilog = "The daemon has 30 seconds, or --timeout, to finish its work, and is then killed."
    set_handler(parser, run_stop)


def run_stop(options: Options) -> None:
    stopped = stop_daemon(locate())
    if stopped is None:
        print_result(options.json, {"stopped": False}, "No daemon is running.")
        return
    print_result(options.json, {"stopped": True, **stopped._asdict()}, describe_stop(stopped))
    if stopped.systemd and not options.json:
        socket = units.names(locate()).socket
        print_note(f"Its socket starts it again for the next client; `systemctl --user stop {socket}` prevents that.")
