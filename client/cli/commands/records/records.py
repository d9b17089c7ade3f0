"""`sessions record`, and `task` and `flag`, which are about two kinds of record."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .... import steps
from ....display.phrases import local_date, local_time, one_line, short_id
from ....transport.autostart import connect
from ...arguments import Options, Parser, add_limit, add_session, add_text, read_text, set_handler
from ...lookup import id_or_none, resolve_id
from ...output import print_field, print_items, print_json, print_line, print_note, print_result, print_text

if TYPE_CHECKING:
    from .....protocol.results.records import Added, Record, Records, TracedRecord

_KINDS = ["record", "log", "flag", "task"]
_TASK_STATUSES = ["todo", "in_progress", "blocked", "done"]
_DECISION_STATUSES = ["standing", "retracted", "superseded"]


def configure_record_list(parser: Parser) -> None:
    _add_filters(parser)
    parser.add_argument("--kind", choices=_KINDS, help="only of this kind")
    parser.add_argument(
        "--status",
        choices=["open", "reviewed", *_TASK_STATUSES, *_DECISION_STATUSES],
        help="open has unfinished tasks too",
    )
    parser.add_argument("--tag", metavar="TAG", help="only with this tag")
    set_handler(parser, run_record_list)


def run_record_list(options: Options) -> None:
    _print_records(options, "There are no such records.", kind=options.kind, status=options.status, tag=options.tag)


def configure_record_add(parser: Parser) -> None:
    add_session(parser)
    add_text(parser, "content", "so that it can be understood alone")
    parser.add_argument(
        "--kind", choices=_KINDS, default="record", help="record (the default) is a decision, and log an observation"
    )
    parser.add_argument("--confidence", type=float, metavar="N", help="from 0 to 1")
    parser.add_argument("--tag", action="append", default=[], metavar="TAG", help="may be given several times")
    parser.add_argument("--parent", metavar="ID", help="the record that it comes of")
    parser.add_argument("--thread", metavar="NAME", help="groups records across sessions")
    parser.add_argument("--supersedes", metavar="ID", help="the decision that this one replaces")
    set_handler(parser, run_record_add)


def run_record_add(options: Options) -> None:
    daemon = connect()
    added: Added = daemon.call(
        "record.add",
        session=resolve_id(daemon, options.session),
        kind=options.kind,
        content=read_text(options.content),
        confidence=options.confidence,
        tags=options.tag,
        parent_id=options.parent,
        thread=options.thread,
        supersedes=options.supersedes,
    )
    print_result(options.json, added, added["id"])


def configure_record_retract(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the decision's")
    parser.add_argument("--note", metavar="TEXT", help="why")
    set_handler(parser, run_record_retract)


def run_record_retract(options: Options) -> None:
    decision: Record = connect().call("record.retract", id=options.id, note=options.note)
    print_result(options.json, decision, f"Retracted {decision['id']}.")


def configure_record_show(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the record's")
    set_handler(parser, run_record_show)


def run_record_show(options: Options) -> None:
    record: TracedRecord = connect().call("record.get", id=options.id)
    if options.json:
        print_json(record)
        return
    print_field("Id", record["id"])
    print_field("Session", f"{record['session']} [{record['seq']}], {local_time(record['at'])}")
    if record["confidence"] is not None:
        print_field("Confidence", str(record["confidence"]))
    if agent := record.get("todo_of"):
        print_field("Status", f"{record['status']}, on {agent}'s own todo list")
    print_field("Tags", ", ".join(record["tags"]))
    print_field("Thread", record["thread"])
    print_field("Parent", record["parent_id"])
    print_field("Supersedes", record["supersedes"])
    print_field("Successor", record["superseded_by"])
    print_field("Children", ", ".join(record["children"]))
    print_line()
    print_text(record["content"])
    if record["history"]:
        print_line()
    for change in record["history"]:
        note = one_line(change["note"] or "")
        print_line((f"{local_time(change['at'])}  ", "dim"), f"{change['status']:<13}{note}".rstrip())


def configure_task_list(parser: Parser) -> None:
    _add_filters(parser)
    parser.add_argument("--status", choices=_TASK_STATUSES, default="open", help="the default is all but done")
    parser.add_argument("--no-todos", dest="todos", action="store_false", help="leave out agents' own todo lists")
    set_handler(parser, run_task_list)


def run_task_list(options: Options) -> None:
    _print_records(options, "There are no such tasks.", kind="task", status=options.status, todos=options.todos)


def configure_task_update(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the task's")
    parser.add_argument("status", choices=_TASK_STATUSES, help="its new status")
    parser.add_argument("--note", metavar="TEXT", help="why")
    set_handler(parser, run_task_update)


def run_task_update(options: Options) -> None:
    task: Record = connect().call("task.update", id=options.id, status=options.status, note=options.note)
    print_result(options.json, task, f"{task['id']} is {task['status']}.")


def configure_flag_list(parser: Parser) -> None:
    _add_filters(parser)
    set_handler(parser, run_flag_list)


def run_flag_list(options: Options) -> None:
    _print_records(options, "No flag is open.", kind="flag", status="open")


def configure_flag_review(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the flag's")
    add_text(parser, "verdict", "any text")
    set_handler(parser, run_flag_review)


def run_flag_review(options: Options) -> None:
    flag: Record = connect().call("flag.review", id=options.id, verdict=read_text(options.verdict))
    print_result(options.json, flag, f"Reviewed {flag['id']}.")


def _add_filters(parser: Parser) -> None:
    add_session(parser, help="the default is all sessions", nargs="?")
    parser.add_argument("--thread", metavar="NAME", help="only in this thread")
    add_limit(parser)


def _print_records(options: Options, if_empty: str, **filters: Any) -> None:
    """List the records that match both `filters` and the arguments of `_add_filters`."""
    daemon = connect()
    session_id = id_or_none(daemon, options.session)
    pages = steps.items("record.list", "records", options.limit, session=session_id, thread=options.thread, **filters)
    is_partial = False

    def call(method: str, **params: Any) -> Records:
        nonlocal is_partial
        page: Records = daemon.call(method, **params)
        is_partial |= "partial" in page
        return page

    records: list[Record] = steps.fetch_all(pages, call)
    print_items(
        records,
        {
            "ID": lambda record: record["id"],
            "STATUS": lambda record: record["status"],
            "SESSION": lambda record: short_id(record["session"]),
            "DAY": lambda record: local_date(record["at"]),
            "THREAD": lambda record: record["thread"],
            "CONTENT": _content_of,
        },
        if_empty=if_empty,
        droppable=["DAY", "THREAD"],
        as_json=options.json,
    )
    if is_partial:
        print_note("The index is being rebuilt, so some agents' todo lists may be missing.")


def _content_of(record: Record) -> str:
    agent = record.get("todo_of")
    return f"({agent}'s todo) {record['content']}" if agent else record["content"]
