"""`sessions show` and `sessions tail`."""

import sys
from typing import Any

from .....protocol.locations import locate
from .... import steps
from ....display.phrases import ago, counted, local, until
from ....display.text import json_text, record_as_message
from ....subscription import Subscription
from ....transport.autostart import connect
from ....transport.connection import Connection, Disconnected
from ...arguments import Options, Parser, add_session_or_latest, count, resolve, runs
from ...output import STATUS_STYLES, print_facts, print_json, remark, say
from ...transcript import print_message, print_transition

_TRANSITIONS_SHOWN, _TRANSITIONS_READ = 20, 10_000
_RELATIONS = {
    "fork": ", of which this is a fork",
    "subagent": ", whose sub-agent this is",
    "move": ", which has what was said before",
}
_FULL = "do not fold tool output and arguments"


def show_parser(parser: Parser) -> None:
    add_session_or_latest(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("-n", "--last", type=count, metavar="N", help="only the last N messages")
    which.add_argument("--around", type=count, metavar="SEQ", help="only this message, whole, and its neighbours")
    parser.add_argument("-C", "--context", type=count, metavar="N", help="with --around: N on each side (default 3)")
    parser.add_argument("--full", action="store_true", help=_FULL)
    runs(parser, _show)


def _show(options: Options) -> None:
    daemon = connect()
    session_id = resolve(daemon, options.session)["id"]
    if options.around is not None:
        _show_around(daemon, session_id, options)
        return
    described = daemon.call("session.describe", session=session_id)
    history = daemon.call("session.timeline", session=session_id, limit=_TRANSITIONS_READ)["transitions"]
    history = [{"type": "state", "timestamp": one.pop("at")} | one for one in history]
    messages = steps.iterate(steps.messages(session_id, options.last), daemon.call)
    if options.json:
        print_json(described | {"history": history, "messages": list(messages)})
        return
    _print_standing(described)
    shown = history if options.full else history[-_TRANSITIONS_SHOWN:]
    say(("\nHistory", "bold"), (f" (the last {len(shown)} of {len(history)})" if shown != history else "", "dim"))
    for event in shown:
        print_transition(event)
    say()
    for message in messages:
        print_message(message, options.full)


def _show_around(daemon: Connection, session_id: str, options: Options) -> None:
    if options.json:
        page = daemon.call("session.read", session=session_id, around=options.around, limit=options.context)
        print_json({"session": daemon.call("session.get", session=session_id), "messages": page["messages"]})
        return
    for message in steps.run(steps.around(session_id, options.around, options.context), daemon.call):
        print_message(message, options.full or message["seq"] == options.around)


def _print_standing(described: Any) -> None:
    entry, context, coming = described["session"], described["context"], described["next"]
    sent, received = described["usage"]["input_tokens"], described["usage"]["output_tokens"]
    fill = f"{context['tokens']:,} of {context['window']:,} tokens ({context['tokens'] / context['window']:.0%})"
    say((entry["title"] or entry["id"], "bold"))
    print_facts([
        ("Id", entry["id"]),
        ("Key", entry["key"]),
        ("Agent", ", ".join(filter(None, (entry["agent"], described["model"], described["followed"] and "followed")))),
        ("Folder", described["cwd"]),
        ("Source", described["source"]),
        ("Parent", entry["parentId"] and entry["parentId"] + _RELATIONS.get(described["relation"], "")),
        ("Status", (entry["status"] + (", pinned" if described["pinned"] else ""), STATUS_STYLES[entry["status"]])),
        ("Next", coming and f"{coming['status']} {until(coming['at'])}, at {local(coming['at'])}"),
        ("Messages", f"{entry['messageCount']:,}, the last {ago(entry['lastMessageAt'])}"),
        ("Started", local(entry["startedAt"])),
        ("Context", fill + (f"; summarized before seq {context['kept_from']}" if context["kept_from"] else "")),
        ("Usage", f"{sent:,} tokens in, {received:,} out" if sent or received else None),
        ("Problem", context["problem"] and (f"not compacted: {context['problem']}", "red")),
        ("Settings", ", ".join(f"{name}={value}" for name, value in described["settings"].items())),
        ("Summary", entry["summary"]),
    ])  # fmt: skip


def tail_parser(parser: Parser) -> None:
    add_session_or_latest(parser)
    parser.add_argument(
        "-n", "--last", type=count, default=10, metavar="N", help="start with the last N messages (default 10)"
    )
    parser.add_argument("-f", "--follow", action="store_true", help="go on with new messages and changes of state")
    parser.add_argument("--full", action="store_true", help=_FULL)
    runs(parser, _tail)


def _tail(options: Options) -> None:
    daemon = connect()
    session_id = resolve(daemon, options.session)["id"]
    seen = daemon.call("session.describe", session=session_id)["seq"]
    for message in steps.iterate(steps.messages(session_id, options.last), daemon.call):
        _print_line(message, options)
        seen = max(seen, message["seq"])
    if options.follow:
        for line in _subscribe(daemon, session_id, after=seen):
            _print_line(line, options)


def _subscribe(daemon: Connection, session_id: str, after: int) -> Subscription[Any]:
    """Subscribe to every line after that seq, across restarts of the daemon."""

    def report_disconnect() -> None:
        remark("The daemon went away; waiting for it.")

    feed = steps.Feed(session_id, after, events=True, must_exist=True)
    subscription = Subscription[Any](locate(), feed, report_disconnect)
    try:
        subscription.begin(daemon)
    except Disconnected:
        report_disconnect()
    return subscription


def _print_line(line: Any, options: Options) -> None:
    if options.json:
        print(json_text(line))
    elif "role" in line:
        print_message(line, options.full)
    elif line["type"] == "amend":
        print_message(line["message"] | {"seq": line["of"]}, options.full)
    elif line["type"] == "record":
        print_message(record_as_message(line), options.full)
    elif line["type"] == "state":
        print_transition(line)
    elif line["type"] == "compaction":
        say((f"  compacted from {line['tokens_before']:,} to {counted(line['tokens_after'], 'token')}", "dim"))
    sys.stdout.flush()
