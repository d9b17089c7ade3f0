"""`sessions record`, `flag`, `task` and `thread`."""

from typing import Any

from .... import steps
from ....display.phrases import local, short_id
from ....transport.autostart import connect
from ...arguments import Action, Options, Parser, add_limit, add_session, add_text, id_or_none, resolve, runs, text_in
from ...output import print_facts, print_json, print_list, report, say

_KINDS = ["record", "log", "flag", "task"]
_TASK_STATUSES = ["todo", "in_progress", "blocked", "done"]
_THREAD_STATUSES = ["open", "blocked", "resolved"]


def _add_filters(parser: Parser) -> None:
    add_session(parser, help="the default is all sessions", nargs="?")
    parser.add_argument("--thread", metavar="NAME", help="only in this thread")
    add_limit(parser)


def _print_records(options: Options, if_none: str, **filters: Any) -> None:
    daemon = connect()
    filters |= {"session": id_or_none(daemon, options.session), "thread": options.thread}
    print_list(
        options.json,
        list(steps.iterate(steps.items("record.list", "records", options.limit, **filters), daemon.call)),
        {
            "ID": lambda one: one["id"],
            "STATUS": lambda one: one["status"],
            "SESSION": lambda one: short_id(one["session"]),
            "DAY": lambda one: local(one["at"])[:10],
            "THREAD": lambda one: one["thread"],
            "CONTENT": lambda one: one["content"],
        },
        if_none,
        spare="DAY THREAD",
    )


def _list_parser(parser: Parser) -> None:
    _add_filters(parser)
    parser.add_argument("--kind", choices=_KINDS, help="only of this kind")
    parser.add_argument("--status", choices=["open", "reviewed", *_TASK_STATUSES], help="open has unfinished tasks too")
    parser.add_argument("--tag", metavar="TAG", help="only with this tag")
    runs(parser, _list)


def _list(options: Options) -> None:
    _print_records(options, "There are no such records.", kind=options.kind, status=options.status, tag=options.tag)


def _add_parser(parser: Parser) -> None:
    add_session(parser)
    add_text(parser, "content", "so that it can be understood alone")
    parser.add_argument(
        "--kind", choices=_KINDS, default="record", help="record (the default) is a decision, and log an observation"
    )
    parser.add_argument("--confidence", type=float, metavar="N", help="from 0 to 1")
    parser.add_argument("--tag", action="append", default=[], metavar="TAG", help="may be given several times")
    parser.add_argument("--parent", metavar="ID", help="the record that it comes of")
    parser.add_argument("--thread", metavar="NAME", help="groups records across sessions")
    runs(parser, _add)


def _add(options: Options) -> None:
    daemon = connect()
    added = daemon.call(
        "record.add",
        session=resolve(daemon, options.session)["id"],
        kind=options.kind,
        content=text_in(options.content),
        confidence=options.confidence,
        tags=options.tag,
        parent_id=options.parent,
        thread=options.thread,
    )
    report(options.json, added, added["id"])


def _show_parser(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the record's")
    runs(parser, _show)


def _show(options: Options) -> None:
    record = connect().call("record.get", id=options.id)
    if options.json:
        print_json(record)
        return
    print_facts([
        ("Id", record["id"]),
        ("Session", f"{record['session']} [{record['seq']}], {local(record['at'])}"),
        ("Confidence", None if record["confidence"] is None else str(record["confidence"])),
        ("Tags", ", ".join(record["tags"])),
        ("Thread", record["thread"]),
        ("Parent", record["parent_id"]),
        ("Children", ", ".join(record["children"])),
    ])  # fmt: skip
    say("\n  " + record["content"].replace("\n", "\n  ") + "\n" * bool(record["history"]))
    for step in record["history"]:
        say((f"{local(step['at'])}  ", "dim"), f"{step['status']:<13}{' '.join((step['note'] or '').split())}".rstrip())


def _task_parser(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the task's")
    parser.add_argument("status", choices=_TASK_STATUSES, help="its new status")
    parser.add_argument("--note", metavar="TEXT", help="why")
    runs(parser, _task)


def _task(options: Options) -> None:
    task = connect().call("task.update", id=options.id, status=options.status, note=options.note)
    report(options.json, task, f"{task['id']} is {task['status']}.")


def _threads_parser(parser: Parser) -> None:
    parser.add_argument("--status", choices=_THREAD_STATUSES, help="only with this status")
    runs(parser, _threads)


def _threads(options: Options) -> None:
    print_list(
        options.json,
        connect().call("thread.list", status=options.status)["threads"],
        {
            "STATUS": lambda one: one["status"],
            "RECORDS": lambda one: str(one["records"]),
            "OPEN FLAGS": lambda one: str(one["open_flags"]),
            "SESSIONS": lambda one: str(one["sessions"]),
            "THREAD": lambda one: one["name"] + (f" ({one['note']})" if one["note"] else ""),
        },
        "There are no such threads.",
    )


def _thread_parser(parser: Parser) -> None:
    parser.add_argument("name", metavar="NAME", help="the thread's")
    parser.add_argument("status", choices=_THREAD_STATUSES, help="its new status")
    parser.add_argument("--note", metavar="TEXT", help="why")
    runs(parser, _thread)


def _thread(options: Options) -> None:
    thread = connect().call("thread.set", name=options.name, status=options.status, note=options.note)
    report(options.json, thread, f'The thread "{thread["name"]}" is {thread["status"]}.')


RECORD: dict[str, Action] = {
    "list": (_list_parser, "List records, latest first"),
    "add": (_add_parser, "Note a decision, an observation, a flag or a task, and print its id"),
    "show": (_show_parser, "Show a record and each status that it has had"),
}
THREAD: dict[str, Action] = {
    "list": (_threads_parser, "List threads"),
    "set": (_thread_parser, "Begin a thread, or give it a status"),
}


def _tasks_parser(parser: Parser) -> None:
    _add_filters(parser)
    parser.add_argument("--status", choices=_TASK_STATUSES, default="open", help="the default is all but done")
    runs(
        parser, lambda options: _print_records(options, "There are no such tasks.", kind="task", status=options.status)
    )


TASK: dict[str, Action] = {
    "list": (_tasks_parser, "List the tasks that are not done"),
    "update": (_task_parser, "Give a task a status"),
}


def _flags_parser(parser: Parser) -> None:
    _add_filters(parser)
    runs(parser, lambda options: _print_records(options, "No flag is open.", kind="flag", status="open"))


def _review_parser(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the flag's")
    add_text(parser, "verdict", "any text")
    runs(parser, _review)


def _review(options: Options) -> None:
    flag = connect().call("flag.review", id=options.id, verdict=text_in(options.verdict))
    report(options.json, flag, f"Reviewed {flag['id']}.")


FLAG: dict[str, Action] = {
    "list": (_flags_parser, "List the open flags, of archived sessions too"),
    "review": (_review_parser, "Close a flag with your verdict"),
}
