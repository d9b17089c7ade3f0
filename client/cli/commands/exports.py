"""`sessions export`."""

import sys
from argparse import SUPPRESS, BooleanOptionalAction
from collections.abc import Iterable, Iterator
from pathlib import Path

from ....protocol.errors import Invalid, SessiondError
from ....protocol.locations import locate, make_private_folder
from ....protocol.results.sessions import Entry
from ... import steps
from ...atomic_files import replacing
from ...display.exports import FORMATS, export_session, redactor_for
from ...display.masking import MaskTally
from ...display.phrases import counted
from ...transport.autostart import connect
from ...transport.connection import Connection, Disconnected
from ...transport.timeouts import TimedOut
from ..arguments import Options, Parser, add_session, set_handler
from ..bulk_changes import add_bulk_options, chosen_filters, preview_all
from ..lookup import resolve
from ..output import print_error, print_note
from ..progress import Advance, ignore_progress, progress

# What in the store's folder an export must not be written into.
_STORE_CONTENTS = ("sessions", "system", "trash", "store.json", "store.sqlite")


def configure_export(parser: Parser) -> None:
    add_session(parser, nargs="?")
    parser.add_argument("--all", action="store_true", help="every session, archived included")
    add_bulk_options(parser)
    parser.add_argument(
        "-f",
        "--format",
        choices=list(FORMATS),
        help="json and jsonl import back whole; the default is json, or the output's extension",
    )
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="the same as --format json")
    parser.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        help="a file, or a folder for one file a session; for several, a PATH with no extension is a folder",
    )
    parser.add_argument(
        "--redact",
        action=BooleanOptionalAction,
        help="mask secrets, home paths and e-mail addresses; by default, md and html have only secrets masked",
    )
    # What `sessions pull` runs on the other machine.
    parser.add_argument("--for-pull", action="store_true", help=SUPPRESS)
    set_handler(parser, run_export, json=False)


def run_export(options: Options) -> int:
    if options.for_pull:
        from ...pulls.far_end import FarEnd

        FarEnd(connect(), sys.stdout.buffer).serve(sys.stdin.buffer)
        return 0
    is_of_many = options.session is None
    filters = chosen_filters(options, is_named=not is_of_many, is_needed=False)
    if is_of_many != bool(options.all or filters):
        options.usage_error("give either a SESSION or --all, or choose sessions with options such as --key")
    output = None if options.output in (None, "-") else Path(options.output)
    extension = output.suffix.removeprefix(".") if output else ""
    format = options.format or (extension if extension in FORMATS else "json")
    to_folder = False
    if output:
        _require_outside_store(output)
        to_folder = output.is_dir() or str(options.output).endswith("/") or (is_of_many and not extension)
    if is_of_many and format == "html" and not to_folder:
        options.usage_error("html has one session to a file, so for several give -o FOLDER")

    daemon = connect()
    entries: Iterable[Entry]
    if is_of_many:
        # As archive and delete choose, so that what is exported before them is what they take.
        entries = steps.iterate(steps.entries(by_last_message=True, **filters), daemon.call)
    else:
        entries = [resolve(daemon, options.session)]
    if options.dry_run:
        return preview_all("export", entries, as_json=options.format == "json")
    session_ids = [entry["id"] for entry in entries]
    if is_of_many and not filters:
        session_ids = _with_unusable(daemon, session_ids)
    export = _Export(daemon, session_ids, is_of_many, format, options.redact)
    if filters and not export.session_ids:
        print_note("No session matches.")
    if output is None:
        sys.stdout.writelines(export.as_one_text(ignore_progress))
    else:
        with progress("Exporting") as advance:
            if to_folder:
                make_private_folder(output.absolute())
                for session_id, text in export.texts(advance):
                    _write_atomically(output / f"{session_id}.{format}", text)
            else:
                _write_atomically(output, export.as_one_text(advance))
        print_note(f"Exported {counted(len(export.session_ids) - export.failures, 'session')} to {output}")
    if masked := export.masked.phrase():
        sys.stdout.flush()
        advice = "" if options.redact else "; --no-redact keeps them"
        print_note(f"Masked {masked}{advice}.")
    return 1 if export.failures else 0


def _with_unusable(daemon: Connection, listed_ids: list[str]) -> list[str]:
    """Add the sessions that are not listed since their logs cannot be read, so that the export says what it lacks."""
    unusable_ids = daemon.call("daemon.status").get("unusable_logs", [])
    return list(dict.fromkeys([*listed_ids, *unusable_ids]))


def _require_outside_store(output: Path) -> None:
    for name in _STORE_CONTENTS:
        if output.resolve().is_relative_to((locate().home / name).resolve()):
            raise Invalid(f"{output} is inside the store, where an export could replace a log; choose another place")


class _Export:
    """An export of a named session, or of all that were chosen. Of those, one that cannot be read is skipped."""

    def __init__(
        self, daemon: Connection, session_ids: list[str], is_of_many: bool, format: str, redact: bool | None
    ) -> None:
        self._daemon = daemon
        self._format = format
        self._redact = redact
        self._is_of_many = is_of_many
        self.session_ids = session_ids
        self.failures = 0
        self.masked = MaskTally()

    def texts(self, advance: Advance) -> Iterator[tuple[str, Iterator[str]]]:
        """Yield each session's id, and its text in pieces. Use up each text before the next."""
        for number, session_id in enumerate(self.session_ids, 1):
            redactor = redactor_for(self._format, self._redact)
            try:
                text = export_session(self._daemon, session_id, self._format, redactor)
            except SessiondError as error:
                if not self._is_of_many or isinstance(error, Disconnected | TimedOut):
                    raise
                print_error(f"{session_id} is not exported: {error}")
                self.failures += 1
                continue
            yield session_id, text
            self.masked.add(redactor)
            advance(number, len(self.session_ids))

    def as_one_text(self, advance: Advance) -> Iterator[str]:
        """Yield the sessions' texts joined, in pieces. Chosen sessions as JSON are an array."""
        if self._is_of_many and self._format == "json":
            yield "[\n"
            yield from self._joined(",\n", advance)
            yield "]\n"
        else:
            yield from self._joined("\n" if self._format == "md" else "", advance)

    def _joined(self, separator: str, advance: Advance) -> Iterator[str]:
        for index, (_session_id, text) in enumerate(self.texts(advance)):
            if index > 0:
                yield separator
            yield from text


def _write_atomically(path: Path, text: Iterable[str]) -> None:
    """Write a private file, so that an export that fails halfway does not replace a whole one.

    A device or a pipe is written directly.
    """
    if path.exists() and not path.is_file():
        with path.open("w", encoding="utf-8") as device:
            device.writelines(text)
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise Invalid(f"there is no folder {path.parent} to export to")
    with replacing(path) as file:
        file.writelines(map(str.encode, text))
