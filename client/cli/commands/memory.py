"""`sessions memory`."""

from typing import Any

from ... import steps
from ...display.phrases import local, short_id
from ...transport.autostart import connect
from ..arguments import Action, Options, Parser, add_limit, add_session, add_text, count, id_or_none, runs, text_in
from ..output import print_list, remark, report

_SCOPE = "whose memory, such as a project's name"


def _source(item: Any) -> str | None:
    source = item["source"]
    if source["session"] is None:
        return source["client"]
    return short_id(source["session"]) + (f" [{source['seq']}]" if source["seq"] else "")


def _print_items(options: Options, items: list[Any], if_none: str) -> None:
    print_list(
        options.json,
        items,
        {
            "ID": lambda one: one["id"],
            "SCOPE": lambda one: one["scope"],
            "DAY": lambda one: local(one["at"])[:10],
            "SOURCE": _source,
            "CONTENT": lambda one: one["content"],
        },
        if_none,
        spare="DAY SCOPE",
    )


def _list_parser(parser: Parser) -> None:
    parser.add_argument("scope", nargs="?", metavar="SCOPE", help="the default is all scopes")
    add_limit(parser)
    runs(parser, _list)


def _list(options: Options) -> None:
    items = list(steps.iterate(steps.items("memory.list", "items", options.limit, scope=options.scope), connect().call))
    _print_items(options, items, "Nothing is remembered; `sessions memory remember SCOPE CONTENT` adds something.")


def _remember_parser(parser: Parser) -> None:
    parser.add_argument("scope", metavar="SCOPE", help=_SCOPE)
    add_text(parser, "content", "so that it can be understood alone")
    add_session(parser, "--session", help="the session that it is from")
    parser.add_argument("--seq", type=count, metavar="SEQ", help="the line of that session that it is from")
    runs(parser, _remember)


def _remember(options: Options) -> None:
    daemon = connect()
    source = {"session": id_or_none(daemon, options.session), "seq": options.seq}
    added = daemon.call("memory.remember", scope=options.scope, content=text_in(options.content), **source)
    report(options.json, added, added["id"])


def _recall_parser(parser: Parser) -> None:
    parser.add_argument("scope", metavar="SCOPE", help=_SCOPE)
    parser.add_argument("query", nargs="+", metavar="WORD", help='all must match; also "a phrase" and prefix*')
    parser.add_argument("--any", action="store_true", help="one word is enough, as suits a question")
    parser.add_argument("-n", "--limit", type=count, metavar="N", help="the default is the setting memory_recall_items")
    runs(parser, _recall)


def _recall(options: Options) -> None:
    found = connect().call(
        "memory.recall",
        scope=options.scope,
        query=" ".join(options.query),
        any_word=options.any,
        limit=options.limit or None,
    )
    _print_items(options, found["items"], "Nothing matches.")
    if found["more"]:
        remark("More items match than one recall gives.")


def _forget_parser(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the item's")
    runs(parser, _forget)


def _forget(options: Options) -> None:
    report(options.json, connect().call("memory.forget", id=options.id), f"Forgot {options.id}.")


def _notes_parser(parser: Parser) -> None:
    parser.add_argument("name", metavar="AGENT", help="the agent's name, or the key of a session that names none")
    runs(parser, _notes)


def _notes(options: Options) -> None:
    notes = connect().call("memory.notes", name=options.name)
    report(options.json, notes, notes["path"])
    if notes["text"] is None:
        remark("There is no such file yet. Once there is, the setting agent_notes puts it into contexts.")


MEMORY: dict[str, Action] = {
    "list": (_list_parser, "List what is remembered, latest first"),
    "remember": (_remember_parser, "Keep something across sessions, and print its id"),
    "recall": (_recall_parser, "Find items of a scope, best first"),
    "forget": (_forget_parser, "Never recall an item again"),
    "notes": (_notes_parser, "Print the path of an agent's notes, to edit them"),
}
