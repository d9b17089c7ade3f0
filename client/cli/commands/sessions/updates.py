"""Commands that change a session without adding to its conversation."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....display.phrases import session_label
from ....transport.autostart import connect
from ....transport.connection import Connection
from ...arguments import Options, Parser, add_session, add_session_or_latest, count, set_handler
from ...lookup import resolve_id, resolve_to_change
from ...output import print_result
from ...progress import progress

if TYPE_CHECKING:
    from .....protocol.results.sessions import Entry


def configure_archive(parser: Parser) -> None:
    add_session(parser, nargs="+")
    set_handler(parser, run_archive)


def run_archive(options: Options) -> None:
    daemon = connect()
    for session_id in _resolve_all(daemon, options.session):
        with progress("Compressing"):
            entry: Entry = daemon.call("session.archive", session=session_id)
        print_result(options.json, entry, _describe_archiving("Archived", entry))


def configure_restore(parser: Parser) -> None:
    add_session(parser, nargs="+")
    set_handler(parser, run_restore)


def run_restore(options: Options) -> None:
    daemon = connect()
    for session_id in _resolve_all(daemon, options.session):
        with progress("Restoring"):
            entry: Entry = daemon.call("session.restore", session=session_id)
        print_result(options.json, entry, f"Restored {session_label(entry)}")


def _resolve_all(daemon: Connection, names: list[str]) -> list[str]:
    """Find all the sessions before any is changed, so that a typo in one name changes nothing."""
    return [resolve_id(daemon, name) for name in names]


def _describe_archiving(verb: str, entry: Entry) -> str:
    if entry["status"] == "compacting":
        return f"{session_label(entry)} is being compacted, and will be archived when that ends"
    return f"{verb} {session_label(entry)}"


def configure_clear(parser: Parser) -> None:
    add_session_or_latest(parser)
    set_handler(parser, run_clear)


def run_clear(options: Options) -> None:
    daemon = connect()
    before = resolve_to_change(daemon, options.session, archived_too=False)
    entry: Entry = daemon.call("session.clear", session=before["id"])
    sentence = _describe_archiving("Cleared and archived", entry)
    if before["key"]:
        sentence += f'; the next message to "{before["key"]}" starts a new session'
    print_result(options.json, entry, sentence)


def configure_title(parser: Parser) -> None:
    add_session(parser)
    parser.add_argument("title", nargs="+", metavar="TITLE", help="the new title")
    set_handler(parser, run_title)


def run_title(options: Options) -> None:
    daemon = connect()
    session_id = resolve_id(daemon, options.session)
    entry: Entry = daemon.call("session.title", session=session_id, title=" ".join(options.title))
    print_result(options.json, entry, f'Titled {entry["id"]} "{entry["title"]}"')


def configure_pin(parser: Parser) -> None:
    _add_pin_arguments(parser)
    set_handler(parser, run_pin)


def run_pin(options: Options) -> None:
    entry = _set_pinned(options, pinned=True)
    sentence = f"Pinned {_pin_target(entry, options.seq)}"
    if options.seq is None and entry["status"] == "archived":
        sentence += "; it stays archived until it is restored"
    print_result(options.json, entry, sentence)


def configure_unpin(parser: Parser) -> None:
    _add_pin_arguments(parser)
    set_handler(parser, run_unpin)


def run_unpin(options: Options) -> None:
    entry = _set_pinned(options, pinned=False)
    print_result(options.json, entry, f"Unpinned {_pin_target(entry, options.seq)}")


def _add_pin_arguments(parser: Parser) -> None:
    add_session(parser)
    parser.add_argument("--seq", type=count, metavar="SEQ", help="this message, in place of the session")


def _set_pinned(options: Options, pinned: bool) -> Entry:
    daemon = connect()
    return daemon.call("session.pin", session=resolve_id(daemon, options.session), pinned=pinned, seq=options.seq)


def _pin_target(entry: Entry, seq: int | None) -> str:
    return session_label(entry) if seq is None else f"message {seq} of {session_label(entry)}"
