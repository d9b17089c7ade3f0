"""Commands that change a session without adding to its conversation."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....display.phrases import session_label
from ....transport.autostart import connect
from ....transport.connection import Connection
from ...arguments import Options, Parser, add_session, add_session_or_latest, count, set_handler
from ...bulk_changes import BulkChange, add_bulk_options, chosen_filters, preview_all
from ...lookup import resolve, resolve_id, resolve_to_change
from ...output import print_result
from ...progress import progress

if TYPE_CHECKING:
    from .....protocol.results.sessions import Entry


def configure_archive(parser: Parser) -> None:
    add_session(parser, nargs="*")
    add_bulk_options(parser)
    set_handler(parser, run_archive)


def run_archive(options: Options) -> int:
    if filters := chosen_filters(options, is_named=bool(options.session)):
        return BulkChange(connect(), "archive", filters).run(options)
    daemon = connect()
    named = _resolve_all(daemon, options.session)
    if options.dry_run:
        return preview_all("archive", named, options.json)
    for before in named:
        with progress("Compressing"):
            entry: Entry = daemon.call("session.archive", session=before["id"])
        print_result(options.json, entry, _describe_archiving("Archived", entry))
    return 0


def configure_restore(parser: Parser) -> None:
    add_session(parser, nargs="*")
    add_bulk_options(parser)
    set_handler(parser, run_restore)


def run_restore(options: Options) -> int:
    if filters := chosen_filters(options, is_named=bool(options.session)):
        return BulkChange(connect(), "restore", filters).run(options)
    daemon = connect()
    named = _resolve_all(daemon, options.session)
    if options.dry_run:
        return preview_all("restore", named, options.json)
    for before in named:
        with progress("Restoring"):
            entry: Entry = daemon.call("session.restore", session=before["id"])
        print_result(options.json, entry, f"Restored {session_label(entry)}")
    return 0


def _resolve_all(daemon: Connection, names: list[str]) -> list[Entry]:
    """Find all the sessions before any is changed, so that a typo in one name changes nothing."""
    return [resolve(daemon, name) for name in names]


def _describe_archiving(verb: str, entry: Entry) -> str:
    if entry["status"] == "compacting":
        return f"{session_label(entry)} is being compacted, and will be archived when that ends"
    return f"{verb} {session_label(entry)}"


def configure_clear(parser: Parser) -> None:
    add_session_or_latest(parser)
    add_bulk_options(parser)
    set_handler(parser, run_clear)


def run_clear(options: Options) -> int:
    if filters := chosen_filters(options, is_named=options.session is not None, is_needed=False):
        return BulkChange(connect(), "clear", filters).run(options)
    if options.yes and options.session is None:
        # A script's variable with the selector may be empty.
        options.usage_error("with --yes, give a SESSION or options that choose sessions")
    daemon = connect()
    before = resolve_to_change(daemon, options.session, archived_too=False)
    if options.dry_run:
        return preview_all("clear", [before], options.json)
    entry: Entry = daemon.call("session.clear", session=before["id"])
    sentence = _describe_archiving("Cleared and archived", entry)
    if before["key"]:
        sentence += f'; the next message to "{before["key"]}" starts a new session'
    print_result(options.json, entry, sentence)
    return 0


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
