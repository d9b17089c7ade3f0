"""`sessions delegation`."""

from .... import steps
from ....display.phrases import named
from ....transport.autostart import connect
from ...arguments import (
    Action,
    Options,
    Parser,
    add_limit,
    add_session,
    add_session_or_latest,
    add_text,
    resolve,
    runs,
    text_in,
)
from ...output import print_list, report


def _delegations_parser(parser: Parser) -> None:
    add_session_or_latest(parser)
    add_limit(parser)
    runs(parser, _delegations)


def _delegations(options: Options) -> None:
    daemon = connect()
    entry = resolve(daemon, options.session)
    print_list(
        options.json,
        list(
            steps.iterate(
                steps.items("delegation.list", "delegations", options.limit, session=entry["id"]), daemon.call
            )
        ),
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


DELEGATION: dict[str, Action] = {
    "list": (_delegations_parser, "List who gave which task to whom"),
    "add": (_delegate_parser, "Note that one agent gives another a task, and print its id"),
    "update": (_report_parser, "Say how a delegated task stands"),
}
