"""`sessions show`."""

from __future__ import annotations

from collections.abc import Iterable
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from .... import steps
from ....display.phrases import ago, local_time, until
from ....display.usage import describe_gauge
from ....transport.autostart import connect
from ....transport.connection import Connection
from ...arguments import Options, Parser, add_session_or_latest, count, set_handler
from ...footprint import print_footprint
from ...lookup import resolve_id
from ...output import STATUS_STYLES, print_field, print_json, print_line, print_note, print_text
from ...transcript import FULL_HELP, print_key_change, print_message, print_transition

if TYPE_CHECKING:
    from .....protocol.results.search import Footprint
    from .....protocol.results.sessions import ContextUse, Description, Line

_ROLES = ["user", "assistant", "tool", "system"]
_TRANSITIONS_SHOWN = 20
_TRANSITIONS_READ = 10_000
_FOOTPRINT_READ = 10_000
# Of a part of a moved conversation, a section and a day.
_HEADING_STYLES = {"#": "bold", "##": "bold", "###": "dim"}
# What follows the parent's id.
_RELATION_PHRASES: dict[str | None, str] = {
    "fork": ", of which this is a fork",
    "subagent": ", whose sub-agent this is",
    "move": ", which has what was said before",
}


def configure_show(parser: Parser) -> None:
    add_session_or_latest(parser)
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument("-n", "--last", type=count, metavar="N", help="only the last N messages")
    selection.add_argument("--around", type=count, metavar="SEQ", help="only this message, whole, and its neighbours")
    parser.add_argument("-C", "--context", type=count, metavar="N", help="with --around: N on each side (default 3)")
    parser.add_argument("--role", action="append", choices=_ROLES, help="only messages with this role; can be repeated")
    parser.add_argument("--no-tools", action="store_true", help="leave out tools' calls and results")
    parser.add_argument("--full", action="store_true", help=FULL_HELP)
    parser.epilog = "With --role or --no-tools it prints only the messages, and -n and -C count those."
    set_handler(parser, run_show)


def run_show(options: Options) -> None:
    filters = _message_filters(options)
    daemon = connect()
    session_id = resolve_id(daemon, options.session)
    if options.around is not None:
        _show_around(daemon, session_id, options, filters)
        return
    messages = steps.iterate(steps.messages(session_id, options.last, **filters), daemon.call)
    if filters and not options.json:
        _print_only(messages, options.full)
        return
    description: Description = daemon.call("session.describe", session=session_id)
    history, keys = _read_history(daemon, session_id)
    handover: str = daemon.call("session.handover", session=session_id)["text"]
    footprint: Footprint = daemon.call("session.footprint", session=session_id, limit=_FOOTPRINT_READ)
    if options.json:
        parts = {"footprint": footprint, "handover": handover, "history": history, "keys": keys}
        print_json({**description, **parts, "messages": list(messages)})
        return
    _print_description(description, footprint["branches"])
    print_footprint(footprint, options.full)
    _print_handover(handover)
    _print_history(sorted(history + keys, key=itemgetter("seq")), options.full)
    for message in messages:
        print_message(message, options.full)


def _message_filters(options: Options) -> dict[str, Any]:
    """Return the filters of `session.read` that the options ask for."""
    filters: dict[str, Any] = {}
    if options.role:
        filters["role"] = sorted(set(options.role))
    if options.no_tools:
        filters["tools"] = False
        if "tool" in (options.role or ()):
            options.usage_error("give either --role tool or --no-tools")
    return filters


def _print_only(messages: Iterable[Line], full: bool) -> None:
    is_empty = True
    for message in messages:
        print_message(message, full)
        is_empty = False
    if is_empty:
        print_note("It has no such messages.")


def _show_around(daemon: Connection, session_id: str, options: Options, filters: dict[str, Any]) -> None:
    if options.json:
        page = daemon.call(
            "session.read", session=session_id, around=options.around, limit=options.context, branch=True, **filters
        )
        print_json({"session": daemon.call("session.get", session=session_id), "messages": page["messages"]})
        return
    for message in steps.run(steps.around(session_id, options.around, options.context, **filters), daemon.call):
        print_message(message, options.full or message["seq"] == options.around)


def _read_history(daemon: Connection, session_id: str) -> tuple[list[Line], list[Line]]:
    """Return the session's transitions and changes of key, in the shape of the log's `state` and `key` events."""
    timeline = daemon.call("session.timeline", session=session_id, limit=_TRANSITIONS_READ)
    transitions = _all_events(daemon, session_id, "state", timeline["transitions"])
    return transitions, _all_events(daemon, session_id, "key", timeline["keys"])


def _all_events(daemon: Connection, session_id: str, event_type: str, latest: list[Line]) -> list[Line]:
    """A timeline has only the latest."""
    events: list[Line] = []
    if len(latest) == _TRANSITIONS_READ:
        earlier = steps.log_lines(session_id, through=latest[0]["seq"] - 1, only="events")
        events += [line for line in steps.iterate(earlier, daemon.call) if line["type"] == event_type]
    for event in latest:
        timestamp = event.pop("at")
        events.append({"type": event_type, "timestamp": timestamp, **event})
    return events


def _print_handover(handover: str) -> None:
    if not handover:
        return
    print_line()
    print_line(("Hand-over", "bold"))
    for line in handover.split("\n"):
        # Quoted text is always indented, so only the note's own headings begin so.
        marks, _, heading = line.partition(" ")
        if marks in _HEADING_STYLES:
            print_text(heading, style=_HEADING_STYLES[marks])
        else:
            print_text(line, indent="  " if line else "")


def _print_history(history: list[Line], full: bool) -> None:
    shown = history if full else history[-_TRANSITIONS_SHOWN:]
    note = f" (the last {len(shown)} of {len(history)})" if len(shown) < len(history) else ""
    print_line()
    print_line(("History", "bold"), (note, "dim"))
    for event in shown:
        if event["type"] == "key":
            print_key_change(event)
        else:
            print_transition(event)
    print_line()


def _print_description(description: Description, branches: list[str]) -> None:
    entry = description["session"]
    print_line((entry["title"] or entry["id"], "bold"))
    print_field("Id", entry["id"])
    print_field("Key", entry["key"])
    print_field("Had key", entry["lastKey"])
    agent_details = [entry["agent"], description["model"], "followed" if description["followed"] else None]
    print_field("Agent", ", ".join(filter(None, agent_details)))
    print_field("Host", entry["host"])
    print_field("Folder", description["cwd"])
    print_field("Project", None if entry["project"] == description["cwd"] else entry["project"])
    print_field("Branch", _describe_branches(branches))
    print_field("Source", description["source"])
    if entry["parentId"]:
        print_field("Parent", entry["parentId"] + _RELATION_PHRASES.get(description["relation"], ""))
    status = f"{entry['status']}, pinned" if description["pinned"] else entry["status"]
    print_field("Status", (status, STATUS_STYLES[entry["status"]]))
    if transition := description["next"]:
        print_field("Next", f"{transition['status']} {until(transition['at'])}, at {local_time(transition['at'])}")
    owed = [name if count == 1 else f"{name} ({count:,} times)" for name, count in description["owed_actions"].items()]
    print_field("Owed", ", ".join(owed))
    print_field("Messages", f"{entry['messageCount']:,}, the last {ago(entry['lastMessageAt'])}")
    print_field("Started", local_time(entry["startedAt"]))
    print_field("Context", _describe_context(description["context"]))
    usage = description["usage"]
    if usage["input_tokens"] or usage["output_tokens"]:
        print_field("Usage", f"{usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out")
    if problem := description["context"]["problem"]:
        print_field("Problem", (f"not compacted: {problem}", "red"))
    print_field("Settings", ", ".join(f"{name}={value}" for name, value in description["settings"].items()))
    print_field("Summary", entry["summary"])


def _describe_branches(branches: list[str]) -> str:
    return f"{branches[-1]}; earlier {', '.join(branches[:-1])}" if len(branches) > 1 else "".join(branches)


def _describe_context(context: ContextUse) -> str:
    text = describe_gauge(context)
    if context["kept_from"]:
        text += f"; summarized before seq {context['kept_from']}"
    return text
