"""`sessions thread`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....transport.autostart import connect
from ...arguments import Options, Parser, set_handler
from ...output import print_items, print_result

if TYPE_CHECKING:
    from .....protocol.results.records import Thread

_THREAD_STATUSES = ["open", "blocked", "resolved"]


def configure_thread_list(parser: Parser) -> None:
    parser.add_argument("--status", choices=_THREAD_STATUSES, help="only with this status")
    set_handler(parser, run_thread_list)


def run_thread_list(options: Options) -> None:
    threads: list[Thread] = connect().call("thread.list", status=options.status)["threads"]
    print_items(
        threads,
        {
            "STATUS": lambda thread: thread["status"],
            "RECORDS": lambda thread: str(thread["records"]),
            "OPEN FLAGS": lambda thread: str(thread["open_flags"]),
            "SESSIONS": lambda thread: str(thread["sessions"]),
            "THREAD": lambda thread: f"{thread['name']} ({thread['note']})" if thread["note"] else thread["name"],
        },
        if_empty="There are no such threads.",
        as_json=options.json,
    )


def configure_thread_set(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="the thread's")
    parser.add_argument("status", choices=_THREAD_STATUSES, help="its new status")
    parser.add_argument("--note", metavar="TEXT", help="why")
    set_handler(parser, run_thread_set)


def run_thread_set(options: Options) -> None:
    thread: Thread = connect().call("thread.set", name=options.name, status=options.status, note=options.note)
    print_result(options.json, thread, f'The thread "{thread["name"]}" is {thread["status"]}.')
