"""The sessions that this daemon has used last, as they were then. Another host may have changed any of them since."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass

from ....state.sessions.session import Session
from ...sessions.rows import Snapshot, snapshot_at

_MOST_SESSIONS = 1024
# The database may have shortened a longer name, and so may order it otherwise.
_WHOLE_CHARACTERS = 250


@dataclass(slots=True)
class Known:
    """A session at one version of its log."""

    snapshot: Snapshot
    # None of the names of its lines sorts after this one. None if that is not known.
    greatest_name: str | None
    # Whether another host had written it the last time that the database was asked.
    is_contended: bool = False

    def copy_of_snapshot(self) -> Snapshot:
        return Snapshot(copy(self.snapshot.session), self.snapshot.head)


class RecentSessions:
    """By them, a run of appends to a session takes one trip to the database each. It is for the event loop."""

    def __init__(self) -> None:
        # By id, the latest last.
        self._known: dict[str, Known] = {}
        self._id_by_key: dict[str, str] = {}

    def get(self, session_id: str) -> Known | None:
        return self._known.get(session_id)

    def at(self, session_id: str, version: str) -> Known | None:
        known = self._known.get(session_id)
        return known if known and known.snapshot.head.version == version else None

    def id_of(self, name: str) -> str | None:
        return name if name in self._known else self._id_by_key.get(name)

    def put(self, session: Session, version: str, greatest_name: str | None, is_contended: bool = False) -> None:
        self.drop(session.id)
        self._known[session.id] = Known(snapshot_at(copy(session), version), greatest_name, is_contended)
        if session.key:
            self._id_by_key[session.key] = session.id
        if len(self._known) > _MOST_SESSIONS:
            self.drop(next(iter(self._known)))

    def put_appended(self, session: Session, version: str, before: Known | None, new_names: Iterable[str]) -> None:
        if before is None or before.greatest_name is None:
            self.put(session, version, None)
        else:
            self.put(session, version, max([before.greatest_name, *new_names]), before.is_contended)

    def drop(self, session_id: str) -> None:
        known = self._known.pop(session_id, None)
        key = known and known.snapshot.session.key
        if key and self._id_by_key.get(key) == session_id:
            del self._id_by_key[key]

    def surely_lacks(self, session: Session, name: str) -> bool:
        """Whether a session, as far as that state has it, is known to have no line of this name."""
        known = self._known.get(session.id)
        if known is None or known.greatest_name is None or len(name) > _WHOLE_CHARACTERS:
            return False
        is_same_state = known.snapshot.session.started_at == session.started_at
        return is_same_state and known.snapshot.head.seq >= session.last_seq and name > known.greatest_name
