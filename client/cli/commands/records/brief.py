"""`sessions brief`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....transport.autostart import connect
from ...arguments import Options, Parser, add_session_or_latest, count, set_handler
from ...lookup import resolve, resolve_to_change
from ...output import print_json, print_note, print_text

if TYPE_CHECKING:
    from .....protocol.results.records import Brief


def configure_brief(parser: Parser) -> None:
    add_session_or_latest(parser)
    parser.add_argument("--budget", type=count, metavar="TOKENS", help="the default is 4,000")
    parser.add_argument("--record", action="store_true", help="record it as an assembly")
    set_handler(parser, run_brief)


def run_brief(options: Options) -> None:
    daemon = connect()
    find = resolve_to_change if options.record else resolve
    session_id = find(daemon, options.session)["id"]
    brief: Brief = daemon.call("session.brief", session=session_id, budget=options.budget, record=options.record)
    if options.json:
        print_json(brief)
    else:
        # It is the whole output, and is meant for a model as it is.
        print_text(brief["text"], indent="")
    if options.record:
        print_note(f"Recorded as {brief.get('assembly')}.")
