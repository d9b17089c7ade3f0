"""`sessions delete`, `undelete`, `trash` and `cleanup`."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from ....protocol.errors import Conflict, Invalid, NotFound, TooLarge, Unavailable
from ....protocol.limits import LIST_ITEMS
from ... import steps
from ...display.phrases import counted, format_size, key_label, local_minute, session_label
from ...transport.address import refuse_if_remote
from ...transport.autostart import connect
from ...transport.connection import Connection
from ..arguments import Options, Parser, add_limit, add_session, set_handler
from ..bulk_changes import BulkChange, Report, add_bulk_options, chosen_filters, preview_all
from ..lookup import resolve
from ..output import print_items, print_json, print_line, print_note, print_result, print_table
from ..progress import progress
from ..standard_input import confirm

if TYPE_CHECKING:
    from ....protocol.results.retention import Cleaned, Purged, Retired, TrashedEntry
    from ....protocol.results.sessions import Entry

# The start of a random id, long enough that no word or slip is one.
_ID_PREFIX = r"(session-)?[0-9a-f]{6}[0-9a-f-]*|ses_[0-9a-f]{6}[0-9A-Za-z]*"
_MAX_NAME_IN_ERROR = 100
_ABOUT_THE_TRASH = (
    "`sessions undelete` brings a session back with its sub-agents, and `sessions delete --purge` erases them."
)


def configure_delete(parser: Parser) -> None:
    add_session(parser, nargs="*")
    parser.add_argument("--purge", action="store_true", help="erase for good; one that is named, also from the trash")
    add_bulk_options(parser)
    set_handler(parser, run_delete)


def run_delete(options: Options) -> int:
    if options.purge:
        refuse_if_remote("--purge")
    if filters := chosen_filters(options, is_named=bool(options.session)):
        return _purge_chosen(filters, options) if options.purge else _delete_chosen(filters, options)
    daemon = connect()
    # All are found before any is changed.
    trash = _list_trash(daemon) if options.purge else None
    found = [_find_to_delete(daemon, name, trash) for name in options.session]
    entries = {entry["id"]: entry for entry in found}
    if options.dry_run:
        return preview_all("erase" if options.purge else "delete", entries.values(), options.json)
    if options.purge:
        return _purge(daemon, entries, options)
    for found_entry in entries.values():
        entry = _move(daemon, "session.delete", found_entry, is_one_of_several=len(entries) > 1)
        print_result(options.json, entry, f"Moved {session_label(entry)} to the trash")
    print_note(_ABOUT_THE_TRASH)
    return 0


def _delete_chosen(filters: dict[str, Any], options: Options) -> int:
    change = BulkChange(connect(), "delete", filters)
    status = change.run(options)
    if change.outcome.changed:
        print_note(_ABOUT_THE_TRASH)
    return status


def _purge_chosen(filters: dict[str, Any], options: Options) -> int:
    """They go to the trash one by one, which spares any that was used meanwhile, and are then erased together."""
    daemon = connect()

    def erase(outcome: Report) -> None:
        # One may have been brought back already.
        trash = _list_trash(daemon)
        outcome.spared += [(entry, "it was undeleted") for entry in outcome.changed if entry["id"] not in trash]
        outcome.changed = [entry for entry in outcome.changed if entry["id"] in trash]
        if outcome.changed:
            with progress("Erasing"):
                outcome.purge = daemon.call("store.purge", sessions=[entry["id"] for entry in outcome.changed])
        outcome.verb = "erase"

    change = BulkChange(daemon, "delete", filters, to_erase=True)
    if len(change.plan.changed) > LIST_ITEMS:
        raise TooLarge(f"at most {LIST_ITEMS:,} sessions are erased at once; choose fewer, as with --before")
    status = change.run(options, finish=erase)
    if change.outcome.purge and not options.json:
        _print_left(change.outcome.purge)
    if daemon.call("trash.list", limit=1)["sessions"]:
        print_note("What was in the trash already is not chosen. `sessions trash` lists it, to be erased by name.")
    return status


def _move(daemon: Connection, method: str, entry: Entry, is_one_of_several: bool) -> Entry:
    """Delete or undelete a session. A sub-agent may have moved already, with a parent that was named before it."""
    try:
        return daemon.call(method, session=entry["id"])
    except NotFound:
        if is_one_of_several and entry.get("parentId"):
            return entry
        raise


def _find_to_delete(daemon: Connection, name: str, trash: dict[str, Entry] | None) -> Entry:
    """Find the named session, strictly, and also in the trash if that is given.

    A typo must not delete another session: a short start of an id will not do, nor a name that two could have.
    """
    if trash and name in trash:
        return trash[name]
    matches = _find_in_trash(trash or {}, name)
    try:
        matches.append(resolve(daemon, name))
    except (NotFound, Unavailable) as error:
        if not matches:
            # Its log may be unusable or gone. Then the daemon knows it by its whole id, or not at all.
            could_be_an_id = re.fullmatch(r"[\w-]{1,80}", name)
            if could_be_an_id and (trash is not None or isinstance(error, Unavailable)):
                return _placeholder_entry(name)
            raise
    for entry in matches:
        if entry["id"] == name:
            return entry
    entry = _require_unique(name, matches)
    _require_exact(name, entry)
    return entry


def _require_exact(name: str, entry: Entry) -> None:
    """Refuse a name that only resembles the session's: a word that its id begins with, or its title in another case."""
    if name in (entry["key"], entry["title"]):
        return
    if entry["id"].startswith((name, f"session-{name}")):
        if not re.fullmatch(_ID_PREFIX, name):
            raise Invalid(f'"{name}" is too little of {entry["id"]} to delete it by; give the whole id')
    elif name.casefold() == (entry["title"] or "").casefold():
        raise Invalid(f'"{name}" is not exactly the title of {session_label(entry)}; give its title or its id')


def _placeholder_entry(session_id: str) -> Any:
    """Make as much of an entry as deleting needs, for a session of which only the id is known."""
    return {"id": session_id, "key": None, "title": None, "messageCount": 0}


def _list_trash(daemon: Connection) -> dict[str, Entry]:
    """List the sessions in the trash, by id."""
    entries: list[Entry] = steps.fetch_all(steps.items("trash.list", "sessions"), daemon.call)
    return {entry["id"]: entry for entry in entries}


def _find_in_trash(trash: dict[str, Entry], name: str) -> list[Entry]:
    """Find the session in the trash with this id, or else those with this title, key or start of an id."""
    if not name:
        return []
    if name in trash:
        return [trash[name]]
    return [
        entry
        for entry in trash.values()
        if name.casefold() == (entry["title"] or "").casefold()
        or name == entry["key"]
        or entry["id"].startswith((name, f"session-{name}"))
    ]


def _require_unique(name: str, matches: list[Entry]) -> Entry:
    ids = [entry["id"] for entry in matches]
    if len(set(ids)) > 1:
        raise Conflict(f'"{name[:_MAX_NAME_IN_ERROR]}" matches {", ".join(ids[:5])}; give an id')
    return matches[0]


def _purge(daemon: Connection, entries: dict[str, Entry], options: Options) -> int:
    if not options.yes:
        if not sys.stdin.isatty():
            options.usage_error("--purge cannot be undone; confirm it with --yes")
        if not _confirm_purge(entries.values()):
            print_note("Nothing was erased.")
            return 1
    with progress("Erasing"):
        result: Purged = daemon.call("store.purge", sessions=list(entries))
    if options.json:
        print_json(result)
    else:
        _print_purged(result)
    return 0


def _confirm_purge(entries: Iterable[Entry]) -> bool:
    for entry in entries:
        print_line(f"{session_label(entry)}, {counted(entry['messageCount'], 'message')}", file=sys.stderr)
    return confirm("Erase for good, with any sub-agents? This cannot be undone.")


def _print_purged(result: Purged) -> None:
    erased = ", ".join(result["purged"])
    if result["memories"]:
        erased += f", and {counted(result['memories'], 'item')} of memory"
    print_line(f"Erased {erased}.")
    _print_left(result)


def _print_left(result: Purged) -> None:
    left = result["left"]
    lines = [f"session {relative['id']} ({relative['relation']})" for relative in left["sessions"]]
    lines += [f"backup  {path}" for path in left["backups"]]
    lines += [f"file    {path}" for path in left["files"]]
    if lines:
        print_line("These are left, and may hold the same text:")
    for line in lines:
        print_line("  " + " ".join(line.splitlines()))


def configure_undelete(parser: Parser) -> None:
    add_session(parser, nargs="+")
    set_handler(parser, run_undelete)


def run_undelete(options: Options) -> None:
    daemon = connect()
    trash = _list_trash(daemon)
    for name in options.session:
        matches = _find_in_trash(trash, name) or [entry for entry in trash.values() if entry["lastKey"] == name]
        if not matches:
            raise NotFound(
                f'no session in the trash matches "{name[:_MAX_NAME_IN_ERROR]}"; `sessions trash` lists them'
            )
        trashed = _require_unique(name, matches)
        entry = _move(daemon, "session.undelete", trashed, is_one_of_several=len(options.session) > 1)
        print_result(options.json, entry, f"Brought back {session_label(entry)}")
        if trashed["key"] and not entry["key"]:
            print_note(f'Another session has taken its key, "{trashed["key"][:80]}".')


def configure_trash(parser: Parser) -> None:
    add_limit(parser)
    set_handler(parser, run_trash)


def run_trash(options: Options) -> None:
    entries: list[TrashedEntry] = steps.fetch_all(steps.items("trash.list", "sessions", options.limit), connect().call)
    print_items(
        entries,
        {
            "ID": lambda entry: entry["id"],
            "DELETED": lambda entry: local_minute(entry["deletedAt"]) if entry["deletedAt"] else None,
            "MSGS": lambda entry: str(entry["messageCount"]),
            "KEY": key_label,
            "TITLE": lambda entry: entry["title"],
        },
        if_empty="The trash is empty.",
        as_json=options.json,
    )


def configure_cleanup(parser: Parser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what it would do")
    parser.add_argument(
        "--delete-after",
        "--older-than",
        metavar="AGE",
        help="in place of that setting, such as 90d; a rule's value holds if longer",
    )
    parser.add_argument("--empty-trash-after", metavar="AGE", help="in place of that setting; 0s empties the trash")
    parser.add_argument("--disk-budget", metavar="SIZE", help="in place of that setting, such as 10GB")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask before erasing")
    set_handler(parser, run_cleanup)


def run_cleanup(options: Options) -> int:
    clean = partial(
        connect().call,
        "store.cleanup",
        delete_after=options.delete_after,
        empty_trash_after=options.empty_trash_after,
        disk_budget=options.disk_budget,
    )
    confirmed_ids = None
    if not (options.yes or options.dry_run):
        with progress("Looking"):
            due: list[Retired] = clean(dry_run=True)["erased"]
        if due and not _confirm_cleanup(due, options):
            print_note("Nothing was changed.")
            return 1
        # More may have come due while the question stood.
        confirmed_ids = [session["id"] for session in due[:LIST_ITEMS]]
    with progress("Cleaning up"):
        result: Cleaned = clean(dry_run=options.dry_run, erase_only=confirmed_ids)
    if options.json:
        print_json(result)
    else:
        _print_cleanup(result, options.dry_run)
    return 0


def _confirm_cleanup(due: list[Retired], options: Options) -> bool:
    amount = counted(len(due), "session")
    if not sys.stdin.isatty():
        options.usage_error(f"this would erase {amount} for good; see which with --dry-run, and confirm it with --yes")
    for session in due:
        print_line(f"{session['id']}  {session['reason']}  {session['title'] or '-'}", file=sys.stderr)
    return confirm(f"Erase {amount} for good? This cannot be undone.")


def _cleanup_rows(verb: str, sessions: list[Retired]) -> list[list[str]]:
    return [
        [verb, session["id"], format_size(session["bytes"]), session["reason"], session["title"] or "-"]
        for session in sessions
    ]


def _print_cleanup(result: Cleaned, dry_run: bool) -> None:
    rows = _cleanup_rows("would trash" if dry_run else "trashed", result["trashed"])
    rows += _cleanup_rows("would erase" if dry_run else "erased", result["erased"])
    rows += _cleanup_rows("spared", result["spared"])
    if rows:
        print_table(("WHAT", "ID", "SIZE", "WHY", "TITLE"), rows, droppable=["SIZE"])
    else:
        print_note(
            "Nothing is due by delete_after, empty_trash_after or disk_budget, which are off unless they are set."
        )
    disk_use = f"The logs {'would take' if dry_run else 'take'} {format_size(result['bytes_after'])}"
    if result["erased"]:
        disk_use += f", from {format_size(result['bytes_before'])}"
    print_note(f"{disk_use}.")
