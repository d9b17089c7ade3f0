"""`sessions brief`, `checkpoint`, `interrupt` and `complete`."""

import argparse
import json
from functools import partial
from typing import Any

from ....display.phrases import local, named
from ....display.text import json_text
from ....transport.autostart import connect
from ...arguments import Action, Options, Parser, add_limit, add_session, add_session_or_latest, count, resolve, runs
from ...output import print_list, remark, report


def brief_parser(parser: Parser) -> None:
    add_session_or_latest(parser)
    parser.add_argument("--budget", type=count, metavar="TOKENS", help="the default is 4,000")
    parser.add_argument("--record", action="store_true", help="record it as an assembly")
    runs(parser, _brief)


def _brief(options: Options) -> None:
    daemon = connect()
    session_id = resolve(daemon, options.session)["id"]
    brief = daemon.call("session.brief", session=session_id, budget=options.budget, record=options.record)
    report(options.json, brief, brief["text"])
    if options.record:
        remark(f"Recorded as {brief['assembly']}.")


def _checkpoints_parser(parser: Parser) -> None:
    add_session_or_latest(parser)
    add_limit(parser)
    runs(parser, _checkpoints)


def _checkpoints(options: Options) -> None:
    daemon = connect()
    entry = resolve(daemon, options.session)
    print_list(
        options.json,
        daemon.call("session.checkpoints", session=entry["id"], limit=options.limit or 10_000)["checkpoints"],
        {
            "SEQ": lambda one: str(one["seq"]),
            "AT": lambda one: local(one["at"]),
            "LAST TOOL": lambda one: one["last_tool"],
            "TASK": lambda one: one["task"],
            "STATE": lambda one: None if one["state"] is None else json_text(one["state"]),
        },
        f"{named(entry)} has no checkpoints.",
    )


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"expected JSON: {error}") from None


def _checkpoint_parser(parser: Parser) -> None:
    add_session(parser)
    parser.add_argument("--task", metavar="TEXT", help="the current task")
    parser.add_argument("--last-tool", metavar="NAME", help="the tool that was last called")
    parser.add_argument("--state", type=_json, metavar="JSON", help="any JSON")
    runs(parser, _checkpoint)


def _checkpoint(options: Options) -> None:
    fields = {name: getattr(options, name) for name in ("task", "last_tool", "state")}
    if all(value is None for value in fields.values()):
        options.refuse("give --task, --last-tool or --state")
    daemon = connect()
    saved = daemon.call("session.checkpoint", session=resolve(daemon, options.session)["id"], **fields)
    report(options.json, saved, f"The checkpoint is at seq {saved['seq']}.")


def _end_parser(method: str, parser: Parser) -> None:
    add_session(parser)
    parser.add_argument("--note", metavar="TEXT", help="for the brief")
    runs(parser, partial(_end, method))


def _end(method: str, options: Options) -> None:
    daemon = connect()
    entry = daemon.call(method, session=resolve(daemon, options.session)["id"], note=options.note)
    report(options.json, entry, f"{named(entry)} is {entry['status']}.")


interrupt_parser, complete_parser = partial(_end_parser, "session.interrupt"), partial(_end_parser, "session.complete")
CHECKPOINT: dict[str, Action] = {
    "list": (_checkpoints_parser, "List a session's checkpoints"),
    "save": (_checkpoint_parser, "Save what an agent is doing"),
}
