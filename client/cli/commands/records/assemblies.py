"""`sessions assembly`."""

from .... import steps
from ....display.phrases import short_id
from ....transport.autostart import connect
from ...arguments import Action, Options, Parser, add_limit, add_session, id_or_none, runs
from ...output import print_list, report

_VERDICTS = ["good", "stale_included", "missing_memory", "too_large", "irrelevant", "other"]


def _assemblies_parser(parser: Parser) -> None:
    add_session(parser, help="the default is all sessions", nargs="?")
    parser.add_argument("--verdict", choices=_VERDICTS, help="only those with such feedback")
    parser.add_argument("--tally", action="store_true", help="count the feedback by verdict")
    add_limit(parser)
    runs(parser, _assemblies)


def _assemblies(options: Options) -> None:
    daemon = connect()
    session_id = id_or_none(daemon, options.session)
    if options.tally:
        tally = daemon.call("assembly.list", session=session_id, limit=1)["tally"]
        report(options.json, tally, "\n".join(f"{verdict:<16}{number}" for verdict, number in tally.items()))
        return
    found = steps.iterate(
        steps.items("assembly.list", "assemblies", options.limit, session=session_id, verdict=options.verdict),
        daemon.call,
    )
    print_list(
        options.json,
        list(found),
        {
            "ID": lambda one: one["id"],
            "SESSION": lambda one: short_id(one["session"]),
            "OF": lambda one: one["of"],
            "TOKENS": lambda one: f"{one['tokens']}/{one['budget']}",
            "MEMORIES": lambda one: str(len(one["memories"])),
            "FEEDBACK": lambda one: ", ".join(said["verdict"] for said in one["feedback"]),
        },
        "There are no such assemblies; `context --record` and `brief --record` make them.",
    )


def _feedback_parser(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="the assembly's")
    parser.add_argument("verdict", choices=_VERDICTS, help="what was right or wrong with it")
    parser.add_argument("--note", metavar="TEXT", help="why")
    runs(parser, _feedback)


def _feedback(options: Options) -> None:
    added = connect().call("assembly.feedback", id=options.id, verdict=options.verdict, note=options.note)
    report(options.json, added, f"Noted {options.verdict} for {options.id}.")


ASSEMBLY: dict[str, Action] = {
    "list": (_assemblies_parser, "List the contexts and briefs that were recorded"),
    "feedback": (_feedback_parser, "Say how well a recorded context or brief served"),
}
