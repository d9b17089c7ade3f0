"""Looking a store over. It only reads; a finding may come with what repairs it."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from ...protocol import jsontext
from ...protocol.errors import NotFound, SessiondError, Unavailable
from ...protocol.jsontext import Object
from ...protocol.results.admin import UnknownRecords
from ...protocol.results.sessions import Entry
from ...state.log import events
from ...state.sessions.entries import entry_of
from ...state.sessions.session import Session
from ..log import recovery
from ..log.admin import Finding, LogAdmin, all_logs
from ..log.store import Damaged, Foreign, LogId, StoreUnreachable, session_log, trashed_log
from ..sessions import index_file
from .folder_checks import check_caches, check_free_space, check_permissions

_TRIES = 5
_PAUSE_SECONDS = 0.1
_IDS_SHOWN = 10


def lost_sessions(admin: LogAdmin, trashed: Iterable[events.Trashed]) -> list[Finding]:
    """A finding about the sessions whose logs were found to be gone, if any have not come back."""
    lost = [event.id for event in trashed if event.is_lost and not _has_log(admin, event.id)]
    if not lost:
        return []
    ids = ", ".join(lost[:_IDS_SHOWN])
    if len(lost) > _IDS_SHOWN:
        ids += f" and {len(lost) - _IDS_SHOWN} more"
    advice = "import it from a backup; if you removed it, `sessions delete --purge ID` ends this notice"
    return [Finding(f"nobody deleted {ids}, but the log is gone", advice)]


def _has_log(admin: LogAdmin, session_id: str) -> bool:
    return bool(admin.version(session_log(session_id)) or admin.version(trashed_log(session_id)))


class Checkup:
    """One examination of a store, and the number of logs and lines that it has read."""

    def __init__(self, home: Path, admin: LogAdmin, is_in_use: bool, progress: Callable[[int, int], None]) -> None:
        """`is_in_use` says that a daemon has the store."""
        self._home = home
        self._admin = admin
        self._is_in_use = is_in_use
        self._progress = progress
        # By session id: what the logs come to, and what the trash's log says.
        self._entries: dict[str, Entry] = {}
        self._trashed: dict[str, events.Trashed] = {}
        # By session id: its agent, and by type how many of that agent's records were not understood.
        self._unknown: dict[str, tuple[str, dict[str, int]]] = {}
        self.logs = 0
        self.lines = 0

    def findings(self) -> Iterator[Finding]:
        """What is wrong. Each may be repaired before the next is asked for."""
        yield from check_permissions(self._home)
        yield from check_free_space(self._home)
        for finding in self._admin.check():
            # What can be repaired there is what a running daemon has in hand.
            if not (self._is_in_use and finding.repair):
                yield finding
        logs = all_logs(self._admin)
        for log in logs:
            yield from self._check_log(log)
            self.logs += 1
            self._progress(self.logs, len(logs))
        yield from lost_sessions(self._admin, self._trashed.values())
        yield from self._check_index_file()
        # A daemon has the caches locked, and makes them anew if it meets a fault.
        if not self._is_in_use:
            yield from check_caches(self._home)

    def unknown_records(self) -> list[UnknownRecords]:
        """How many of each agent's records were not understood, by their type, in the logs that have been read."""
        totals: Counter[tuple[str, str]] = Counter()
        for agent, counts in self._unknown.values():
            for record_type, count in counts.items():
                totals[agent, record_type] += count
        most_first = sorted(totals.items(), key=lambda total: (-total[1], total[0]))
        return [{"agent": agent, "type": record_type, "count": count} for (agent, record_type), count in most_first]

    # Logs

    def _check_log(self, log: LogId) -> Iterator[Finding]:
        fault = self._fault_in(log)
        if isinstance(fault, Damaged):
            advice = "every intact line is kept, and the bad bytes are set aside"
            yield Finding(f"{log} is damaged: {fault}", advice, partial(self._repair, log))
        elif isinstance(fault, OSError):
            yield Finding(f"{log} cannot be read: {fault}", "check the disk, and import it from a backup")
        elif fault:
            yield Finding(f"{log} cannot be used: {fault}", "it is left as it is")

    def _fault_in(self, log: LogId) -> Exception | None:
        """Read a log. What looks like a torn end may be a daemon's write, so a fault counts only if it lasts."""
        for _ in range(_TRIES):
            version = self._admin.version(log)
            try:
                self._read(log)
            except NotFound:
                return None
            except StoreUnreachable:
                raise
            except (Unavailable, OSError) as error:
                if self._is_in_use:
                    time.sleep(_PAUSE_SECONDS)
                if version == self._admin.version(log):
                    return error
            else:
                return None
        return None

    def _read(self, log: LogId) -> None:
        session = Session(log.name)
        for line in recovery.checked_lines(self._admin.dump(log)):
            session.apply(line)
            if line.get("type") == "trashed" and isinstance(event := events.event_in(line), events.Trashed):
                self._trashed[event.id] = event
        self.lines += session.last_seq
        if log.area == "sessions":
            self._entries[log.name] = entry_of(session, None)
            if session.agent and session.unknown:
                self._unknown[log.name] = (session.agent, session.unknown)

    def _repair(self, log: LogId) -> str:
        try:
            done = self._admin.repair(log)
        except Foreign:
            return f"no line of it is a log's, so all of it is set aside in {self._admin.quarantine(log)}"
        self._read(log)
        return done

    # sessions.json

    def _check_index_file(self) -> Iterator[Finding]:
        path = index_file.path_in(self._home)
        advice = "it is written anew from the logs, as the daemon's next start would too"
        try:
            listed = {str(entry["id"]): entry for entry in jsontext.loads(path.read_bytes())}
        except FileNotFoundError:
            # A backup has none, nor any cache.
            if self._entries and not self._is_in_use and (self._home / "cache").exists():
                yield Finding(f"{path} is missing", advice, self._rewrite_index_file)
            return
        except (SessiondError, OSError, TypeError, KeyError):
            yield Finding(f"{path} is no list of entries", advice, self._rewrite_index_file)
            return
        # Beside a daemon it is always a moment behind, and other hosts go on while this one is stopped.
        if self._is_in_use or self._admin.is_shared:
            return

        gone = [session_id for session_id in listed if not _has_log(self._admin, session_id)]
        yield from self._signs_of_loss(listed, gone)
        if differing := self._count_differing(listed, gone):
            yield Finding(f"{path} disagrees with {differing} of the logs", advice, self._rewrite_index_file)

    def _signs_of_loss(self, listed: dict[str, Object], gone: list[str]) -> Iterator[Finding]:
        """The sessions and messages that sessions.json knows of, and the logs lack."""
        for session_id in gone:
            advice = "it is taken off the index; if you did not remove it, import it from a backup"
            yield Finding(f"the index lists {session_id}, whose log is gone", advice, self._rewrite_index_file)
        for session_id, entry in self._entries.items():
            listed_count = listed.get(session_id, {}).get("messageCount")
            if isinstance(listed_count, int) and listed_count > entry["messageCount"]:
                problem = f"{session_id} has {entry['messageCount']} messages, and the index had {listed_count}"
                advice = "the index is corrected; unless they were rewound, import a backup of it"
                yield Finding(problem, advice, self._rewrite_index_file)

    def _count_differing(self, listed: dict[str, Object], gone: list[str]) -> int:
        """How many entries differ, apart from those of gone or unreadable logs, which have their own findings."""
        count = 0
        for session_id in (listed.keys() | self._entries.keys()) - set(gone):
            is_unreadable = session_id not in self._entries and self._admin.version(session_log(session_id))
            if not is_unreadable and not _agree(listed.get(session_id), self._entries.get(session_id)):
                count += 1
        return count

    def _rewrite_index_file(self) -> None:
        entries = [jsontext.dumps(entry) for _, entry in sorted(self._entries.items())]
        index_file.write(index_file.path_in(self._home), entries)


def _agree(listed: Object | None, from_log: Entry | None) -> bool:
    """`next` depends on the daemon's settings, and an earlier release listed fewer fields."""
    if listed is None or from_log is None:
        return listed is from_log
    return all(listed.get(name, value) == value for name, value in from_log.items() if name != "next")
