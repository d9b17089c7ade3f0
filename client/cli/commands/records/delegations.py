"""`sessions delegation`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .... import steps
from ....display.phrases import session_label
from ....transport.autostart import connect
from ...arguments import (
    Options,
    Parser,
    add_limit,
    add_session,
    add_session_or_latest,
    add_text,
    read_text,
    set_handler,
)
from ...lookup import resolve, resolve_id
from ...output import print_items, print_result

if TYPE_CHECKING:
    from .....protocol.results.records import Added, Delegation


def configure_delegation_list(parser: Parser) -> None:
    add_session_or_latest(parser)
    add_limit(parser)
    set_handler(parser, run_delegation_list)


def run_delegation_list(options: Options) -> None:
    daemon = connect()
    entry = resolve(daemon, options.session)
    pages = steps.items("delegation.list", "delegations", options.limit, session=entry["id"])
    delegations: list[Delegation] = steps.fetch_all(pages, daemon.call)
    print_items(
        delegations,
        {
            "ID": lambda delegation: delegation["id"],
            "STATUS": lambda delegation: delegation["status"],
            "BY": lambda delegation: delegation["by"],
            "TO": lambda delegation: "a sub-agent" if delegation["child"] else delegation["to"],
            "TASK": _task_and_result,
        },
        if_empty=f"{session_label(entry)} has no delegations.",
        droppable=["BY"],
        as_json=options.json,
    )


def _task_and_result(delegation: Delegation) -> str:
    return f"{delegation['task']} → {delegation['result']}" if delegation["result"] else delegation["task"]


def configure_delegation_add(parser: Parser) -> None:
    add_session(parser)
    add_text(parser, "task", "what to do")
    parser.add_argument("--by", required=True, metavar="AGENT", help="who gives it")
    parser.add_argument("--to", required=True, metavar="AGENT", help="who gets it")
    set_handler(parser, run_delegation_add)


def run_delegation_add(options: Options) -> None:
    daemon = connect()
    session_id = resolve_id(daemon, options.session)
    task = read_text(options.task)
    added: Added = daemon.call("delegation.add", session=session_id, by=options.by, to=options.to, task=task)
    print_result(options.json, added, added["id"])


def configure_delegation_update(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the delegation's")
    parser.add_argument("status", choices=["pending", "running", "done", "failed"], help="its new status")
    parser.add_argument("--result", metavar="TEXT", help="what came back; - reads standard input")
    set_handler(parser, run_delegation_update)


def run_delegation_update(options: Options) -> None:
    result = None if options.result is None else read_text([options.result])
    delegation: Delegation = connect().call("delegation.update", id=options.id, status=options.status, result=result)
    print_result(options.json, delegation, f"{delegation['id']} is {delegation['status']}.")
