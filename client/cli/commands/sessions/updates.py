"""Commands that change a session without adding to its conversation."""

from functools import partial
from typing import Any

from ....display.phrases import named
from ....transport.autostart import connect
from ...arguments import Options, Parser, add_session, add_session_or_latest, count, resolve, runs
from ...output import progress, report


def _shelved(verb: str, entry: Any) -> str:
    if entry["status"] == "compacting":
        return f"{named(entry)} is being compacted, and will be archived when that ends"
    return f"{verb} {named(entry)}"


def archive_parser(parser: Parser) -> None:
    add_session(parser, nargs="+")
    runs(parser, partial(_move, "archive"))


def restore_parser(parser: Parser) -> None:
    add_session(parser, nargs="+")
    runs(parser, partial(_move, "restore"))


def _move(verb: str, options: Options) -> None:
    daemon = connect()
    # All are found before any is changed, so that a slip in one name changes nothing.
    for session_id in [resolve(daemon, name)["id"] for name in options.session]:
        with progress("Compressing" if verb == "archive" else "Restoring"):
            entry = daemon.call(f"session.{verb}", session=session_id)
        report(options.json, entry, _shelved("Archived", entry) if verb == "archive" else f"Restored {named(entry)}")


def clear_parser(parser: Parser) -> None:
    add_session_or_latest(parser)
    runs(parser, _clear)


def _clear(options: Options) -> None:
    daemon = connect()
    before = resolve(daemon, options.session, archived_too=False)
    entry = daemon.call("session.clear", session=before["id"])
    freed = f'; the next message to "{before["key"]}" starts a new session' if before["key"] else ""
    report(options.json, entry, _shelved("Cleared and archived", entry) + freed)


def title_parser(parser: Parser) -> None:
    add_session(parser)
    parser.add_argument("title", nargs="+", metavar="TITLE", help="the new title")
    runs(parser, _title)


def _title(options: Options) -> None:
    daemon = connect()
    entry = daemon.call("session.title", session=resolve(daemon, options.session)["id"], title=" ".join(options.title))
    report(options.json, entry, f'Titled {entry["id"]} "{entry["title"]}"')


def pin_parser(parser: Parser, pinned: bool = True) -> None:
    add_session(parser)
    parser.add_argument("--seq", type=count, metavar="SEQ", help="this message, in place of the session")
    runs(parser, partial(_pin, pinned))


def unpin_parser(parser: Parser) -> None:
    pin_parser(parser, pinned=False)


def _pin(pinned: bool, options: Options) -> None:
    daemon = connect()
    entry = daemon.call("session.pin", session=resolve(daemon, options.session)["id"], pinned=pinned, seq=options.seq)
    what = named(entry) if options.seq is None else f"message {options.seq} of {named(entry)}"
    asleep = pinned and options.seq is None and entry["status"] == "archived"
    report(
        options.json,
        entry,
        f"{'Pinned' if pinned else 'Unpinned'} {what}" + "; it stays archived until it is restored" * asleep,
    )
