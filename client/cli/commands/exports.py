"""`sessions export`."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ....protocol.errors import Invalid, SessiondError
from ....protocol.locations import locate, make_private_folder
from ... import steps
from ...display.exports import FORMATS, text_of
from ...display.phrases import counted
from ...transport.autostart import connect
from ...transport.connection import Disconnected
from ..arguments import Options, Parser, add_session, resolve, runs
from ..output import complain, progress, remark

_STORED = ("sessions", "system", "trash", "store.json", "store.sqlite")


def export_parser(parser: Parser) -> None:
    add_session(parser, nargs="?")
    parser.add_argument("--all", action="store_true", help="every session, archived included")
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
        help="a file, or a folder for one file a session; with --all, a PATH with no extension is a folder",
    )
    parser.add_argument("--redact", action="store_true", help="mask what looks like a key, a token or a password")
    runs(parser, _export, json=False)


def _export(options: Options) -> int:
    if options.all == (options.session is not None):
        options.refuse("give either a SESSION or --all")
    output = None if options.output in (None, "-") else Path(options.output)
    extension = output.suffix[1:] if output else ""
    kind = options.format or (extension if extension in FORMATS else "json")
    if output and any(output.resolve().is_relative_to((locate().home / name).resolve()) for name in _STORED):
        raise Invalid(f"{output} is inside the store, where an export could replace a log; choose another place")
    is_folder = output and (output.is_dir() or str(options.output).endswith("/") or (options.all and not extension))
    if options.all and kind == "html" and not is_folder:
        options.refuse("html has one session to a file, so with --all give -o FOLDER")
    daemon = connect()
    ids = (
        [entry["id"] for entry in steps.iterate(steps.entries(), daemon.call)]
        if options.all
        else [resolve(daemon, options.session)["id"]]
    )
    failed: list[str] = []

    def texts(advance: Callable[[int, int], None]) -> Iterator[tuple[str, Iterator[str]]]:
        for n, session_id in enumerate(ids):
            try:
                text = text_of(daemon, session_id, kind, options.redact)
            except SessiondError as error:
                if not options.all or isinstance(error, Disconnected):
                    raise
                complain(f"{session_id} is not exported: {error}")
                failed.append(session_id)
                continue
            yield session_id, text
            advance(n + 1, len(ids))

    if output is None:
        sys.stdout.writelines(_joined(texts(lambda _done, _total: None), kind, options.all))
        return 1 if failed else 0
    with progress("Exporting") as advance:
        if is_folder:
            make_private_folder(output.absolute())
            for session_id, text in texts(advance):
                _write(output / f"{session_id}.{kind}", text)
        else:
            _write(output, _joined(texts(advance), kind, options.all))
    remark(f"Exported {counted(len(ids) - len(failed), 'session')} to {output}")
    return 1 if failed else 0


def _joined(texts: Iterable[tuple[str, Iterator[str]]], kind: str, several: bool) -> Iterator[str]:
    opening, between, closing = ("[\n", ",\n", "]\n") if several and kind == "json" else ("", "\n" * (kind == "md"), "")
    yield opening
    for n, (_, text) in enumerate(texts):
        yield between if n else ""
        yield from text
    yield closing


def _write(path: Path, text: Iterable[str]) -> None:
    """Privately, and so that an export that fails halfway does not replace a whole one."""
    if path.exists() and not path.is_file():
        with path.open("w", encoding="utf-8") as device:
            device.writelines(text)
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise Invalid(f"there is no folder {path.parent} to export to")
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".export-")
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.writelines(text)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise
