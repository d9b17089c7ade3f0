"""`sessions brief` and `sessions work`."""

import argparse
import json
from functools import partial
from typing import Any

from .. import pages
from ..connection import connect
from ..phrases import local, named, short_id
from ..text import json_text
from .arguments import (
    Action,
    Options,
    Parser,
    add_limit,
    add_session,
    add_session_or_latest,
    add_text,
    count,
    id_or_none,
    resolve,
    runs,
    text_in,
)
from .output import print_list, remark, report

_VERDICTS = ["good", "stale_included", "missing_memory", "too_large", "irrelevant", "other"]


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


def _delegations_parser(parser: Parser) -> None:
    add_session_or_latest(parser)
    add_limit(parser)
    runs(parser, _delegations)


def _delegations(options: Options) -> None:
    daemon = connect()
    entry = resolve(daemon, options.session)
    print_list(
        options.json,
        list(pages.items(daemon, "delegation.list", "delegations", options.limit, session=entry["id"])),
        {
            "ID": lambda one: one["id"],
            "STATUS": lambda one: one["status"],
            "BY": lambda one: one["by"],
            "TO": lambda one: "a sub-agent" if one["child"] else one["to"],
            "TASK": lambda one: one["task"] + (f" → {one['result']}" if one["result"] else ""),
        },
        f"{named(entry)} has no delegations.",
        spare="BY",
    )


def _delegate_parser(parser: Parser) -> None:
    add_session(parser)
    add_text(parser, "task", "what to do")
    parser.add_argument("--by", required=True, metavar="AGENT", help="who gives it")
    parser.add_argument("--to", required=True, metavar="AGENT", help="who gets it")
    runs(parser, _delegate)


def _delegate(options: Options) -> None:
    daemon = connect()
    session_id = resolve(daemon, options.session)["id"]
    added = daemon.call("delegation.add", session=session_id, by=options.by, to=options.to, task=text_in(options.task))
    report(options.json, added, added["id"])


def _report_parser(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the delegation's")
    parser.add_argument("status", choices=["pending", "running", "done", "failed"], help="its new status")
    parser.add_argument("--result", metavar="TEXT", help="what came back; - reads standard input")
    runs(parser, _report)


def _report(options: Options) -> None:
    result = options.result and text_in([options.result])
    delegation = connect().call("delegation.update", id=options.id, status=options.status, result=result)
    report(options.json, delegation, f"{delegation['id']} is {delegation['status']}.")


def _assemblies_parser(parser: Parser) -> None:
    add_session(parser, help="the default is all sessions", nargs="?")
    parser.add_argument("--verdict", choices=_VERDICTS, help="only those with such feedback")
    parser.add_argument("--tally", action="store_true", help="count the feedback by verdict")
    add_limit(parser)
    runs(parser, _assemblies)


def _assemblies(options: Options) -> None:
    daemon = connect()
    session_id = id_or_none(daemon, options.session)
    if options.tally:
        tally = daemon.call("assembly.list", session=session_id, limit=1)["tally"]
        report(options.json, tally, "\n".join(f"{verdict:<16}{number}" for verdict, number in tally.items()))
        return
    found = pages.items(
        daemon, "assembly.list", "assemblies", options.limit, session=session_id, verdict=options.verdict
    )
    print_list(
        options.json,
        list(found),
        {
            "ID": lambda one: one["id"],
            "SESSION": lambda one: short_id(one["session"]),
            "OF": lambda one: one["of"],
            "TOKENS": lambda one: f"{one['tokens']}/{one['budget']}",
            "MEMORIES": lambda one: str(len(one["memories"])),
            "FEEDBACK": lambda one: ", ".join(said["verdict"] for said in one["feedback"]),
        },
        "There are no such assemblies; `context --record` and `brief --record` make them.",
    )


def _feedback_parser(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the assembly's")
    parser.add_argument("verdict", choices=_VERDICTS, help="what was right or wrong with it")
    parser.add_argument("--note", metavar="TEXT", help="why")
    runs(parser, _feedback)


def _feedback(options: Options) -> None:
    added = connect().call("assembly.feedback", id=options.id, verdict=options.verdict, note=options.note)
    report(options.json, added, f"Noted {options.verdict} for {options.id}.")


WORK: dict[str, Action] = {
    "checkpoints": (_checkpoints_parser, "List a session's checkpoints"),
    "checkpoint": (_checkpoint_parser, "Save what an agent is doing"),
    "interrupt": (partial(_end_parser, "session.interrupt"), "Mark a session as broken off; it idles"),
    "complete": (partial(_end_parser, "session.complete"), "Mark a session as finished; it is archived"),
    "delegations": (_delegations_parser, "List who gave which task to whom"),
    "delegate": (_delegate_parser, "Note that one agent gives another a task, and print its id"),
    "report": (_report_parser, "Say how a delegated task stands"),
    "assemblies": (_assemblies_parser, "List recorded contexts and briefs"),
    "feedback": (_feedback_parser, "Say how well one of those served"),
}
