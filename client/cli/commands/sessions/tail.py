"""`sessions tail`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from .... import steps
from ....display.phrases import counted
from ....display.text import json_text, record_as_message
from ....feeds import SessionFeed
from ....subscription import Subscription
from ....transport.autostart import connect
from ....transport.connection import Connection, Disconnected
from ...arguments import Options, Parser, add_session_or_latest, count, set_handler
from ...lookup import resolve_id
from ...output import print_line, print_note
from ...transcript import FULL_HELP, print_message, print_transition

if TYPE_CHECKING:
    from .....protocol.results.sessions import Line


def configure_tail(parser: Parser) -> None:
    add_session_or_latest(parser)
    parser.add_argument(
        "-n", "--last", type=count, default=10, metavar="N", help="start with the last N messages (default 10)"
    )
    parser.add_argument("-f", "--follow", action="store_true", help="go on with new messages and changes of state")
    parser.add_argument("--full", action="store_true", help=FULL_HELP)
    set_handler(parser, run_tail)


def run_tail(options: Options) -> None:
    daemon = connect()
    session_id = resolve_id(daemon, options.session)
    last_seq = daemon.call("session.describe", session=session_id)["seq"]
    for message in steps.iterate(steps.messages(session_id, options.last), daemon.call):
        _print_log_line(message, options)
        last_seq = max(last_seq, message["seq"])
    if options.follow:
        for line in _subscribe(daemon, session_id, after=last_seq):
            _print_log_line(line, options)


def _subscribe(daemon: Connection, session_id: str, after: int) -> Subscription[Line]:
    """Subscribe to every line after that seq, across restarts of the daemon."""
    from .... import late_modules as late_modules

    def report_disconnect() -> None:
        print_note("The daemon went away; waiting for it.")

    feed = SessionFeed(session_id, after, events=True, must_exist=True)
    subscription = Subscription[Any](daemon.timeout, feed, report_disconnect)
    try:
        subscription.begin(daemon)
    except Disconnected:
        report_disconnect()
    return subscription


def _print_log_line(line: Line, options: Options) -> None:
    if options.json:
        print(json_text(line))
    elif "role" in line:
        print_message(line, options.full)
    elif line["type"] == "amend":
        print_message(line["message"] | {"seq": line["of"]}, options.full)
    elif line["type"] == "record":
        print_message(record_as_message(line), options.full)
    elif line["type"] == "state":
        print_transition(line)
    elif line["type"] == "compaction":
        print_line((f"  compacted from {line['tokens_before']:,} to {counted(line['tokens_after'], 'token')}", "dim"))
    sys.stdout.flush()
