"""Archiving, restoring, clearing or deleting the sessions that a selector chooses: look, ask, change and report."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TextIO

from ...protocol.errors import NotFound, SessiondError
from .. import steps
from ..display.phrases import counted, session_label
from ..transport.connection import Connection, Disconnected
from ..transport.timeouts import TimedOut
from .arguments import Options, Parser
from .output import print_error, print_json, print_line, print_note
from .progress import progress
from .selector import add_selector, selector_filters
from .standard_input import confirm

if TYPE_CHECKING:
    from ...protocol.results.retention import Purged
    from ...protocol.results.selection import Applied, Choice, Choices, Verb
    from ...protocol.results.sessions import Entry

_PAST = {
    "archive": "archived",
    "restore": "restored",
    "clear": "cleared",
    "delete": "deleted",
    "erase": "erased",
    "export": "exported",
}
# A question shows only so many.
_SHOWN = 20
_NOT_ARCHIVED = "it is not archived"


def add_bulk_options(parser: Parser) -> None:
    """Add the selector, and the options that go with it in a command that changes sessions."""
    add_selector(parser)
    parser.add_argument("--dry-run", action="store_true", help="only say what it would do")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")


def chosen_filters(options: Options, is_named: bool, is_needed: bool = True) -> dict[str, Any]:
    """Return the selector's filters, which are empty if sessions were named in their place."""
    filters = selector_filters(options)
    if filters and is_named:
        options.usage_error("give either a SESSION or options that choose sessions; put a glob in quotes")
    if is_needed and not filters and not is_named:
        options.usage_error("give a SESSION, or choose some with --key, --agent, --status, --cwd, --since or --before")
    return filters


@dataclass
class Report:
    """What became of the chosen sessions, or in a dry run what would. Each reason and error is beside its entry."""

    # As a key of `_PAST`.
    verb: str
    is_dry_run: bool
    changed: list[Entry] = field(default_factory=list["Entry"])
    spared: list[tuple[Entry, str]] = field(default_factory=list["tuple[Entry, str]"])
    failed: list[tuple[Entry, str]] = field(default_factory=list["tuple[Entry, str]"])
    # Those that were not tried, since the command had to stop.
    left: list[Entry] = field(default_factory=list["Entry"])
    # How many needed no change, and how many sub-agents go with those that are changed.
    already: int = 0
    subagents: int = 0
    # What erasing them came to.
    purge: Purged | None = None

    def as_json(self) -> dict[str, Any]:
        return {
            "dry_run": self.is_dry_run,
            "changed": self.changed,
            "spared": [{**entry, "reason": reason} for entry, reason in self.spared],
            "failed": [{**entry, "error": error} for entry, error in self.failed],
            "left": self.left,
            "already": self.already,
            "subagents": self.subagents,
            "purge": self.purge,
        }

    def show(self, as_json: bool) -> None:
        if as_json:
            print_json(self.as_json())
        else:
            self.print_sessions(sys.stdout)
        sys.stdout.flush()
        for entry, error in self.failed:
            print_error(f"{session_label(entry)}: {error}")
        print_note(self.summary())
        if any(_NOT_ARCHIVED in reason for _, reason in self.spared):
            print_note("To take those that are not archived, archive them first, or add --status idle --status active.")
        elif self.spared:
            print_note("A session that you name is never spared.")

    def print_sessions(self, file: TextIO, at_most: int | None = None) -> None:
        done = f"Would {self.verb}" if self.is_dry_run else _PAST[self.verb].capitalize()
        spared = "Would spare" if self.is_dry_run else "Spared"
        changes = [f"{done} {session_label(entry)}" for entry in self.changed]
        exceptions = [f"{spared} {session_label(entry)}: {reason}" for entry, reason in self.spared]
        for lines in (changes, exceptions):
            for line in lines[:at_most]:
                print_line(line, file=file)
            if at_most and len(lines) > at_most:
                print_line(f"… and {len(lines) - at_most:,} more, which --dry-run lists", file=file)

    def amount(self) -> str:
        sessions = counted(len(self.changed), "session")
        return f"{sessions} and {counted(self.subagents, 'sub-agent')}" if self.subagents else sessions

    def summary(self) -> str:
        past = _PAST[self.verb]
        others = {
            "spared": len(self.spared),
            "already active" if self.verb == "restore" else f"already {past}": self.already,
            "failed": len(self.failed),
            "not tried": len(self.left),
        }
        if not self.changed and not any(others.values()):
            return "No session matches."
        parts = [f"{self.amount()} {'would be ' if self.is_dry_run else ''}{past}"]
        parts += [f"{number:,} {what}" for what, number in others.items() if number]
        return f"{', '.join(parts)}."


def preview_all(verb: str, entries: Iterable[Entry], as_json: bool) -> int:
    """Do the dry run of a command that spares nothing: an export, or one whose sessions were named."""
    Report(verb, is_dry_run=True, changed=list(entries)).show(as_json)
    return 0


class BulkChange:
    """A change to the sessions that a selector chose at one moment. No other is changed, whatever matches later."""

    def __init__(self, daemon: Connection, verb: Verb, filters: dict[str, Any], to_erase: bool = False) -> None:
        """`to_erase` says that the caller erases what is deleted, so that it is asked about and reported as that."""
        self._daemon = daemon
        self._verb = verb
        self._status = filters.get("status")
        self._to_erase = to_erase
        self._wanted: list[Choice] = []
        self.plan = Report("erase" if to_erase else verb, is_dry_run=True)
        with progress("Looking"):
            self._look(filters)
        self.outcome = Report(verb, is_dry_run=False, spared=list(self.plan.spared), already=self.plan.already)

    def _look(self, filters: dict[str, Any]) -> None:
        cursor = None
        while True:
            page: Choices = self._daemon.call(
                "selection.list", verb=self._verb, limit=steps.PAGE_SIZE, cursor=cursor, **filters
            )
            self.plan.already += page["already"]
            for choice in page["choices"]:
                if choice["spared"]:
                    self.plan.spared.append((choice["session"], choice["spared"]))
                else:
                    self._wanted.append(choice)
                    self.plan.changed.append(choice["session"])
                    self.plan.subagents += choice["subagents"]
            cursor = page["cursor"]
            if not cursor:
                return

    def _is_confirmed(self, options: Options) -> bool:
        """Ask before several sessions are changed, or any is erased. With nobody to ask, that is a usage error."""
        most_unasked = 0 if self._to_erase else 1
        if options.yes or len(self._wanted) <= most_unasked:
            return True
        change = f"{self.plan.verb} {self.plan.amount()}{' for good' if self._to_erase else ''}"
        if not sys.stdin.isatty():
            options.usage_error(f"this would {change}; see which with --dry-run, and confirm it with --yes")
        self.plan.print_sessions(sys.stderr, at_most=_SHOWN)
        return confirm(f"{change.capitalize()}?")

    def _apply(self) -> None:
        """Make the changes, and note each in `outcome`. That is right also if this raises."""
        tried = 0
        try:
            with progress("Working") as advance:
                for tried, choice in enumerate(self._wanted, 1):
                    self._apply_one(choice)
                    advance(tried, len(self._wanted))
        finally:
            self.outcome.left = self.plan.changed[tried:]

    def _apply_one(self, choice: Choice) -> None:
        entry = choice["session"]
        try:
            applied: Applied = self._daemon.call(
                "selection.apply", verb=self._verb, session=entry["id"], stamp=choice["stamp"], status=self._status
            )
        except NotFound:
            self.outcome.spared.append((entry, "it was deleted in the meantime"))
        except (Disconnected, TimedOut, KeyboardInterrupt):
            self.outcome.failed.append((entry, f"no reply came, so it may or may not be {_PAST[self._verb]}"))
            raise
        except SessiondError as error:
            self.outcome.failed.append((entry, str(error)))
        else:
            if applied["spared"]:
                self.outcome.spared.append((applied["session"], applied["spared"]))
            else:
                self.outcome.changed.append(applied["session"])
                self.outcome.subagents += choice["subagents"]

    def run(self, options: Options, finish: Callable[[Report], None] | None = None) -> int:
        """Do as the options say, and return the exit status. `finish` may add to the work before it is reported."""
        if options.dry_run:
            self.plan.show(options.json)
            return 0
        if not self._is_confirmed(options):
            print_note("Nothing was changed.")
            return 1
        try:
            self._apply()
            if finish:
                finish(self.outcome)
        finally:
            self.outcome.show(options.json)
        return 1 if self.outcome.failed else 0
