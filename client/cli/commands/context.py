"""`sessions compact` and `sessions context`."""

from ....protocol.agents import AGENTS
from ....protocol.settings import DECLARED
from ...display.phrases import counted, named
from ...transport.autostart import connect
from ..arguments import Options, Parser, add_session_or_latest, count, resolve, runs
from ..output import complain, print_json, progress, remark, say
from ..transcript import print_message

_SIZES = (("keep_messages", "keep_turns"), ("summary_tokens", "summary_characters"))


def compact_parser(parser: Parser) -> None:
    add_session_or_latest(parser)
    for alternatives in _SIZES:
        group = parser.add_mutually_exclusive_group()
        for name in alternatives:
            description = DECLARED[name].description
            group.add_argument(
                f"--{name.replace('_', '-')}", type=count, metavar="N", help=description[0].lower() + description[1:-1]
            )
    runs(parser, _compact)


def _compact(options: Options) -> None:
    daemon = connect()
    entry = resolve(daemon, options.session)
    sizes = {name: getattr(options, name) for alternatives in _SIZES for name in alternatives}
    with progress("Compacting"):
        done = daemon.call("session.compact", session=entry["id"], **sizes)
    if options.json:
        print_json({"id": entry["id"]} | done)
    elif done["compacted"]:
        say(f"Compacted {named(entry)}: from {done['tokens_before']:,} to {done['tokens_after']:,} tokens of context.")
        if done["fallback"]:
            complain(f"the built-in summary was used: {done['fallback']}")
        remark(f"The log keeps all {counted(entry['messageCount'], 'message')}; `sessions context` shows the context.")
    else:
        say(f"Nothing to compact in {named(entry)}: the context is {counted(done['tokens_after'], 'token')}.")
        remark("All that is not summarized yet is recent; --keep-messages N keeps fewer.")
    if entry["agent"] in AGENTS and daemon.call("session.describe", session=entry["id"])["source"]:
        tell = remark if options.json else say
        tell(f"This does not change the agent's own context: {AGENTS[entry['agent']].label} goes on as it was.")


def context_parser(parser: Parser) -> None:
    add_session_or_latest(parser)
    parser.add_argument("--budget", type=count, metavar="TOKENS", help="the default is the setting context_window")
    parser.add_argument("--query", metavar="TEXT", help="recall older messages that bear on this")
    parser.add_argument(
        "--format", choices=["sessiond", "openai", "anthropic"], help="print JSON, with messages in this shape"
    )
    parser.add_argument("--agent", metavar="NAME", help="only this agent's slice")
    parser.add_argument("--record", action="store_true", help="record it as an assembly")
    runs(parser, _context)


def _context(options: Options) -> None:
    daemon = connect()
    entry = resolve(daemon, options.session)
    wanted = {name: getattr(options, name) for name in ("budget", "query", "format", "agent", "record")}
    context = daemon.call("context.build", session=entry["id"], **wanted)
    if options.budget is not None and entry["messageCount"] and not (context["messages"] or options.agent):
        remark("The budget is too small for any part of a message.")
    if options.json or options.format:
        print_json(context)
        return
    for message in context["messages"]:
        print_message(message, full=True)
    remark(f"{counted(len(context['messages']), 'message')} of {named(entry)}, about {context['tokens']:,} tokens.")
    if options.record:
        remark(f"Recorded as {context['assembly']}.")
