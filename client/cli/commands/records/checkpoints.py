"""`sessions checkpoint`, `interrupt` and `complete`."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING, Any

from .... import steps
from ....display.phrases import local_time, session_label
from ....display.text import json_text
from ....transport.autostart import connect
from ...arguments import Options, Parser, add_limit, add_session, add_session_or_latest, set_handler
from ...lookup import resolve, resolve_id
from ...output import print_items, print_result

if TYPE_CHECKING:
    from .....protocol.results.records import Checkpoint, Saved
    from .....protocol.results.sessions import Entry


def configure_checkpoint_list(parser: Parser) -> None:
    add_session_or_latest(parser)
    add_limit(parser)
    set_handler(parser, run_checkpoint_list)


def run_checkpoint_list(options: Options) -> None:
    daemon = connect()
    entry = resolve(daemon, options.session)
    pages = steps.items("session.checkpoints", "checkpoints", options.limit, session=entry["id"])
    checkpoints: list[Checkpoint] = steps.fetch_all(pages, daemon.call)
    print_items(
        checkpoints,
        {
            "SEQ": lambda checkpoint: str(checkpoint["seq"]),
            "AT": lambda checkpoint: local_time(checkpoint["at"]),
            "LAST TOOL": lambda checkpoint: checkpoint["last_tool"],
            "TASK": lambda checkpoint: checkpoint["task"],
            "STATE": lambda checkpoint: None if checkpoint["state"] is None else json_text(checkpoint["state"]),
        },
        if_empty=f"{session_label(entry)} has no checkpoints.",
        as_json=options.json,
    )


def configure_checkpoint_save(parser: Parser) -> None:
    add_session(parser)
    parser.add_argument("--task", metavar="TEXT", help="the current task")
    parser.add_argument("--last-tool", metavar="NAME", help="the tool that was last called")
    parser.add_argument("--state", type=_json_value, metavar="JSON", help="any JSON")
    set_handler(parser, run_checkpoint_save)


def _json_value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"expected JSON: {error}") from None


def run_checkpoint_save(options: Options) -> None:
    fields = {"task": options.task, "last_tool": options.last_tool, "state": options.state}
    if all(value is None for value in fields.values()):
        options.usage_error("give --task, --last-tool or --state")
    daemon = connect()
    saved: Saved = daemon.call("session.checkpoint", session=resolve_id(daemon, options.session), **fields)
    print_result(options.json, saved, f"The checkpoint is at seq {saved['seq']}.")


def configure_interrupt(parser: Parser) -> None:
    _add_ending_arguments(parser)
    set_handler(parser, run_interrupt)


def run_interrupt(options: Options) -> None:
    _end_session("session.interrupt", options)


def configure_complete(parser: Parser) -> None:
    _add_ending_arguments(parser)
    set_handler(parser, run_complete)


def run_complete(options: Options) -> None:
    _end_session("session.complete", options)


def _add_ending_arguments(parser: Parser) -> None:
    add_session(parser)
    parser.add_argument("--note", metavar="TEXT", help="for the brief")


def _end_session(method: str, options: Options) -> None:
    daemon = connect()
    entry: Entry = daemon.call(method, session=resolve_id(daemon, options.session), note=options.note)
    print_result(options.json, entry, f"{session_label(entry)} is {entry['status']}.")
