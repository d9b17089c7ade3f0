"""`sessions delete`, `undelete`, `trash` and `cleanup`."""

import re
import sys
from typing import Any

from ....protocol.errors import Conflict, Invalid, NotFound, Unavailable
from ... import steps
from ...display.phrases import counted, local, named, size
from ...transport.autostart import connect
from ...transport.connection import Connection
from ..arguments import Options, Parser, add_limit, add_session, resolve, runs
from ..output import print_json, print_list, progress, remark, report, say

_ONLY_TO_TRASH = "`sessions undelete` brings a session back, and `sessions delete --purge` erases it."


def _in_trash(daemon: Connection, name: str) -> list[Any]:
    entries = list(steps.iterate(steps.items("trash.list", "sessions"), daemon.call))
    return [entry for entry in entries if entry["id"] == name] or [
        entry
        for entry in entries
        if name.casefold() == (entry["title"] or "").casefold()
        or name == entry["key"]
        or entry["id"].startswith((name, f"session-{name}"))
    ]


def _only(name: str, found: list[Any]) -> Any:
    if len({entry["id"] for entry in found}) > 1:
        raise Conflict(f'"{name[:100]}" matches {", ".join(entry["id"] for entry in found[:5])}; give an id')
    return found[0]


def _meant(daemon: Connection, name: str, in_trash_too: bool) -> Any:
    """A slip must not delete another session: a short start of an id will not do, nor a name that two could have."""
    found = _in_trash(daemon, name) if in_trash_too and name else []
    try:
        found.append(resolve(daemon, name))
    except (NotFound, Unavailable) as error:
        # Its log may be unusable or gone. Then the daemon knows it by its whole id, or not at all.
        if not found and not (re.fullmatch(r"[\w-]{1,80}", name) and (in_trash_too or isinstance(error, Unavailable))):
            raise
    unknown = {"id": name, "key": None, "title": None, "messageCount": 0}
    entry = _only(name, [one for one in found if one["id"] == name] or found or [unknown])
    start = name.removeprefix("session-")
    is_start = entry["id"] != name and entry["id"].removeprefix("session-").startswith(start)
    if is_start and len(start) < 6 and name not in (entry["key"], entry["title"]):
        raise Invalid(f'"{name}" is too little of {entry["id"]} to delete it by; give at least 6 characters')
    return entry


def delete_parser(parser: Parser) -> None:
    add_session(parser, nargs="+")
    parser.add_argument("--purge", action="store_true", help="erase for good, also from the trash")
    parser.add_argument("-y", "--yes", action="store_true", help="with --purge: do not ask")
    runs(parser, _delete)


def _delete(options: Options) -> int:
    daemon = connect()
    # All are found before any is changed.
    entries = {entry["id"]: entry for entry in (_meant(daemon, name, options.purge) for name in options.session)}
    if options.purge:
        return _purge(daemon, entries, options)
    for session_id in entries:
        entry = daemon.call("session.delete", session=session_id)
        report(options.json, entry, f"Moved {named(entry)} to the trash")
    remark(_ONLY_TO_TRASH)
    return 0


def _agrees(entries: dict[str, Any]) -> bool:
    for entry in entries.values():
        say(f"{named(entry)}, {counted(entry['messageCount'], 'message')}", file=sys.stderr)
    print("Erase for good? This cannot be undone. [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _purge(daemon: Connection, entries: dict[str, Any], options: Options) -> int:
    if not (options.yes or sys.stdin.isatty()):
        options.refuse("--purge cannot be undone; confirm it with --yes")
    if not (options.yes or _agrees(entries)):
        remark("Nothing was erased.")
        return 1
    with progress("Erasing"):
        done = daemon.call("store.purge", sessions=list(entries))
    if options.json:
        print_json(done)
        return 0
    learned = f", and {counted(done['memories'], 'item')} of memory" * bool(done["memories"])
    say(f"Erased {', '.join(done['purged'])}{learned}.")
    left = [f"session {one['id']} ({one['relation']})" for one in done["left"]["sessions"]]
    left += [f"backup  {path}" for path in done["left"]["backups"]]
    left += [f"source  {path}" for path in done["left"]["files"]]
    if left:
        say("These are left, and may hold the same text:", *(f"\n  {' '.join(line.splitlines())}" for line in left))
    return 0


def undelete_parser(parser: Parser) -> None:
    add_session(parser, nargs="+")
    runs(parser, _undelete)


def _undelete(options: Options) -> None:
    daemon = connect()
    for name in options.session:
        if not (name and (found := _in_trash(daemon, name))):
            raise NotFound(f'no session in the trash matches "{name[:100]}"; `sessions trash` lists them')
        before = _only(name, found)
        entry = daemon.call("session.undelete", session=before["id"])
        report(options.json, entry, f"Brought back {named(entry)}")
        if before["key"] and not entry["key"]:
            remark(f'Another session has taken its key, "{before["key"][:80]}".')


def trash_parser(parser: Parser) -> None:
    add_limit(parser)
    runs(parser, _trash)


def _trash(options: Options) -> None:
    print_list(
        options.json,
        list(steps.iterate(steps.items("trash.list", "sessions", options.limit), connect().call)),
        {
            "ID": lambda one: one["id"],
            "DELETED": lambda one: one["deletedAt"] and local(one["deletedAt"])[:16],
            "MSGS": lambda one: str(one["messageCount"]),
            "KEY": lambda one: one["key"],
            "TITLE": lambda one: one["title"],
        },
        "The trash is empty.",
    )


def cleanup_parser(parser: Parser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what it would do")
    parser.add_argument("--delete-after", "--older-than", metavar="AGE", help="in place of that setting, such as 90d")
    parser.add_argument("--empty-trash-after", metavar="AGE", help="in place of that setting; 0s empties the trash")
    parser.add_argument("--disk-budget", metavar="SIZE", help="in place of that setting, such as 10GB")
    runs(parser, _cleanup)


def _cleanup(options: Options) -> None:
    given = {name: getattr(options, name) for name in ("dry_run", "delete_after", "empty_trash_after", "disk_budget")}
    with progress("Cleaning up"):
        done = connect().call("store.cleanup", **given)
    if options.json:
        print_json(done)
        return
    verbs = ("would trash", "would erase", "spared") if options.dry_run else ("trashed", "erased", "spared")
    print_list(
        False,
        [
            one | {"verb": verb}
            for verb, part in zip(verbs, ("trashed", "erased", "spared"), strict=True)
            for one in done[part]
        ],
        {
            "WHAT": lambda one: one["verb"],
            "ID": lambda one: one["id"],
            "SIZE": lambda one: size(one["bytes"]),
            "WHY": lambda one: one["reason"],
            "TITLE": lambda one: one["title"],
        },
        "Nothing is due by delete_after, empty_trash_after or disk_budget, which are off unless they are set.",
        spare="SIZE",
    )
    before = f", from {size(done['bytes_before'])}" * bool(done["erased"])
    remark(f"The logs {'would take' if options.dry_run else 'take'} {size(done['bytes_after'])}{before}.")
