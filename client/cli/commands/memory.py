"""`sessions memory`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ... import steps
from ...display.hits import STILL_INDEXING
from ...display.phrases import local_date, short_id
from ...transport.autostart import connect
from ..arguments import Options, Parser, add_limit, add_session, add_text, count, read_text, set_handler
from ..lookup import id_or_none
from ..output import print_items, print_note, print_result
from .search import add_mode

if TYPE_CHECKING:
    from ....protocol.results.memory import MemoryItem, Notes, Recollection
    from ....protocol.results.records import Added

_SCOPE_HELP = "whose memory, such as a project's name"


def configure_memory_list(parser: Parser) -> None:
    parser.add_argument("scope", nargs="?", metavar="SCOPE", help="the default is all scopes")
    add_limit(parser)
    set_handler(parser, run_memory_list)


def run_memory_list(options: Options) -> None:
    pages = steps.items("memory.list", "items", options.limit, scope=options.scope)
    items = steps.fetch_all(pages, connect().call)
    _print_memory(options, items, "Nothing is remembered; `sessions memory remember SCOPE CONTENT` adds something.")


def configure_memory_remember(parser: Parser) -> None:
    parser.add_argument("scope", metavar="SCOPE", help=_SCOPE_HELP)
    add_text(parser, "content", "so that it can be understood alone")
    add_session(parser, "--session", help="the session that it is from")
    parser.add_argument("--seq", type=count, metavar="SEQ", help="the line of that session that it is from")
    set_handler(parser, run_memory_remember)


def run_memory_remember(options: Options) -> None:
    daemon = connect()
    added: Added = daemon.call(
        "memory.remember",
        scope=options.scope,
        session=id_or_none(daemon, options.session),
        seq=options.seq,
        content=read_text(options.content),
    )
    print_result(options.json, added, added["id"])


def configure_memory_recall(parser: Parser) -> None:
    parser.add_argument("scope", metavar="SCOPE", help=_SCOPE_HELP)
    parser.add_argument("query", nargs="+", metavar="WORD", help='words or a question; also "a phrase" and prefix*')
    add_mode(parser)
    parser.add_argument("--any", action="store_true", help="one word is enough, even if some items have them all")
    parser.add_argument("-n", "--limit", type=count, metavar="N", help="the default is the setting memory_recall_items")
    set_handler(parser, run_memory_recall)


def run_memory_recall(options: Options) -> None:
    result: Recollection = connect().call(
        "memory.recall",
        scope=options.scope,
        query=" ".join(options.query),
        mode=options.mode,
        any_word=options.any,
        limit=options.limit or None,
    )
    if options.mode == "best" and not options.any and result["items"] and not result["exact"]:
        print_note("No item has every word. These are the nearest.")
    _print_memory(options, result["items"], "Nothing matches.")
    if result["more"]:
        print_note("More items match than one recall gives.")
    if result["partial"]:
        print_note(STILL_INDEXING)


def configure_memory_forget(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the item's")
    set_handler(parser, run_memory_forget)


def run_memory_forget(options: Options) -> None:
    result = connect().call("memory.forget", id=options.id)
    print_result(options.json, result, f"Forgot {options.id}.")


def configure_memory_notes(parser: Parser) -> None:
    parser.add_argument("name", metavar="AGENT", help="the agent's name, or the key of a session that names none")
    set_handler(parser, run_memory_notes)


def run_memory_notes(options: Options) -> None:
    notes: Notes = connect().call("memory.notes", name=options.name)
    print_result(options.json, notes, notes["path"])
    if notes["text"] is None:
        print_note("There is no such file yet. Once there is, the setting agent_notes puts it into contexts.")


def _describe_source(item: MemoryItem) -> str | None:
    source = item["source"]
    if source["session"] is None:
        return source["client"]
    session = short_id(source["session"])
    return f"{session} [{source['seq']}]" if source["seq"] else session


def _print_memory(options: Options, items: list[MemoryItem], if_empty: str) -> None:
    print_items(
        items,
        {
            "ID": lambda item: item["id"],
            "SCOPE": lambda item: item["scope"],
            "DAY": lambda item: local_date(item["at"]),
            "SOURCE": _describe_source,
            "CONTENT": lambda item: item["content"],
        },
        if_empty=if_empty,
        droppable=["DAY", "SCOPE"],
        as_json=options.json,
    )
