"""`sessions compact` and `sessions context`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....protocol.agents import AGENTS
from ....protocol.settings import DECLARED
from ...display.phrases import counted, session_label
from ...transport.autostart import connect
from ..arguments import Options, Parser, add_session_or_latest, count, set_handler
from ..lookup import resolve, resolve_to_change
from ..output import print_error, print_json, print_line, print_note
from ..progress import progress
from ..transcript import print_message

if TYPE_CHECKING:
    from ....protocol.results.compaction import Compacted
    from ....protocol.results.context import Context
    from ....protocol.results.sessions import Entry

# The settings that `compact` takes as options. Of each pair, one may be given.
_SETTING_PAIRS = (("keep_messages", "keep_turns"), ("summary_tokens", "summary_characters"))


def configure_compact(parser: Parser) -> None:
    add_session_or_latest(parser)
    for pair in _SETTING_PAIRS:
        group = parser.add_mutually_exclusive_group()
        for name in pair:
            flag = "--" + name.replace("_", "-")
            group.add_argument(flag, type=count, metavar="N", help=_as_help(DECLARED[name].description))
    set_handler(parser, run_compact)


def _as_help(sentence: str) -> str:
    """Drop a sentence's capital and full stop."""
    return sentence[0].lower() + sentence[1:].removesuffix(".")


def run_compact(options: Options) -> None:
    daemon = connect()
    entry = resolve_to_change(daemon, options.session)
    settings = {name: getattr(options, name) for pair in _SETTING_PAIRS for name in pair}
    with progress("Compacting"):
        result: Compacted = daemon.call("session.compact", session=entry["id"], **settings)
    if options.json:
        print_json({"id": entry["id"], **result})
    else:
        _print_compaction(entry, result)
    agent = AGENTS.get(entry["agent"] or "")
    if agent and daemon.call("session.describe", session=entry["id"])["source"]:
        show = print_note if options.json else print_line
        show(f"This does not change the agent's own context: {agent.label} goes on as it was.")


def _print_compaction(entry: Entry, result: Compacted) -> None:
    if not result["compacted"]:
        print_line(
            f"Nothing to compact in {session_label(entry)}: the context is {counted(result['tokens_after'], 'token')}."
        )
        print_note("All that is not summarized yet is recent; --keep-messages N keeps fewer.")
        return
    change = f"from {result['tokens_before']:,} to {result['tokens_after']:,} tokens"
    print_line(f"Compacted {session_label(entry)}: {change} of context.")
    if reason := result.get("fallback"):
        print_error(f"the built-in summary was used: {reason}")
    print_note(f"The log keeps all {counted(entry['messageCount'], 'message')}; `sessions context` shows the context.")


def configure_context(parser: Parser) -> None:
    add_session_or_latest(parser)
    parser.add_argument("--budget", type=count, metavar="TOKENS", help="the default is the setting context_window")
    parser.add_argument("--query", metavar="TEXT", help="recall older messages that bear on this")
    parser.add_argument(
        "--format",
        choices=["sessiond", "openai", "openai-responses", "anthropic"],
        help="print JSON, with messages in this shape",
    )
    parser.add_argument("--agent", metavar="NAME", help="only this agent's slice")
    parser.add_argument("--record", action="store_true", help="record it as an assembly")
    set_handler(parser, run_context)


def run_context(options: Options) -> None:
    daemon = connect()
    find = resolve_to_change if options.record else resolve
    entry = find(daemon, options.session)
    context: Context = daemon.call(
        "context.build",
        session=entry["id"],
        budget=options.budget,
        query=options.query,
        format=options.format,
        agent=options.agent,
        record=options.record,
    )
    messages = context["messages"]
    if options.json or options.format:
        print_json(context)
        return
    for message in messages:
        print_message(message, full=True)
    print_note(f"{counted(len(messages), 'message')} of {session_label(entry)}, about {context['tokens']:,} tokens.")
    if options.record:
        print_note(f"Recorded as {context.get('assembly')}.")
