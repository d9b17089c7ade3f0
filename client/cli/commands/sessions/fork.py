"""`sessions fork`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....display.phrases import counted, session_label
from ....transport.autostart import connect
from ...arguments import Options, Parser, add_session, count, set_handler
from ...lookup import resolve_id
from ...output import print_result
from ...progress import progress

if TYPE_CHECKING:
    from .....protocol.results.sessions import Entry


def configure_fork(parser: Parser) -> None:
    add_session(parser)
    parser.add_argument("--at", type=count, metavar="SEQ", help="copy only up to this message")
    parser.add_argument("--key", metavar="KEY", help="a key for the copy")
    set_handler(parser, run_fork)


def run_fork(options: Options) -> None:
    daemon = connect()
    parent_id = resolve_id(daemon, options.session)
    with progress("Copying"):
        entry: Entry = daemon.call("session.fork", session=parent_id, at=options.at, key=options.key)
    print_result(
        options.json, entry, f"Forked into {session_label(entry)}: {counted(entry['messageCount'], 'message')}"
    )
