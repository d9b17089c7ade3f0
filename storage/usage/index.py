"""The usage index: every request to a model that the logs tell of, and their sums for each quarter of an hour."""

from collections.abc import Collection, Iterator

from ...protocol.jsontext import Object, dump_text
from ...protocol.times import parse_time
from ...state.log.spans import covers
from ...state.sessions.session import Session
from ...state.usage.prices import QUARTER_HOUR
from ...state.usage.requests import UNKNOWN_MODEL, Findings, find_requests
from ..index.base import Index, Step
from ..log.history import StoredHistory
from .schema import ANY_ORIGIN, SCHEMA, SHOULD_COUNT

# A row's digest and origin, which its copies share.
_Identity = tuple[int, int]


class UsageIndex(Index):
    """The writing of the index. `tally.py` reads it."""

    schema = SCHEMA
    version = 1

    @staticmethod
    def prepare(lines: list[Object]) -> Findings:
        return find_requests(lines)

    def read_step(self, history: StoredHistory, log_version: str) -> Step | None:
        """The log of a session that has used nothing is not read."""
        session = history.session
        if any(session.usage) or session.relation == "fork" or self._has_requests(session.id):
            return super().read_step(history, log_version)
        self._put_log(session)
        self.note_revised(history, log_version)
        return None

    def add(self, history: StoredHistory, findings: Findings, /) -> None:
        session = history.session
        log_id = self._put_log(session)
        outdated_spans = [(seq, seq) for seq in findings.amended_seqs]
        if findings.has_superseded:
            outdated_spans += session.superseded
        changed: set[_Identity] = set()
        for first, last in outdated_spans:
            changed |= self._delete("log = ? AND seq BETWEEN ? AND ?", log_id, first, last)
        changed |= self._insert(session, log_id, findings)
        self._recount(changed)

    def remove(self, name: str) -> None:
        changed = self._delete("log = (SELECT id FROM logs WHERE name = ?)", name)
        self.cache.run("DELETE FROM logs WHERE name = ?", name)
        self._recount(changed | self._identities_near(name))

    def _has_requests(self, name: str) -> bool:
        return bool(self.cache.run("SELECT 1 FROM logs CROSS JOIN requests ON log = id WHERE name = ? LIMIT 1", name))

    def _put_log(self, session: Session) -> int:
        """Write what the index has of a session, and give its number here."""
        created = session.source and session.source.created
        # A fork's first message is as old as its parent's, but its file is younger.
        began = parse_time(created) if created else session.started_at
        descent = (session.parent_id, session.relation, began)
        labels = (session.agent, session.host, session.project)
        before = self.cache.run("SELECT id, parent, relation, began FROM logs WHERE name = ?", session.id)
        known_id = before[0][0] if before else None
        self.cache.run("REPLACE INTO logs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", known_id, session.id, *descent, *labels)
        ((log_id,),) = self.cache.run("SELECT id FROM logs WHERE name = ?", session.id)
        if not before or before[0][1:] != descent:
            self._recount(self._identities_near(session.id))
        return log_id

    def _insert(self, session: Session, log_id: int, findings: Findings) -> set[_Identity]:
        """The new rows do not count until `_recount` has seen them."""
        identities: set[_Identity] = set()
        rows: list[tuple[object, ...]] = []
        for seq, part, model in self._places_and_models(session, log_id, findings):
            request = findings.requests[seq][part]
            # A program's ids and times need be unique only within a session, which an export's copy began with too.
            origin = ANY_ORIGIN if session.source or request.is_inherited else session.started_at
            identity = (request.digest, origin)
            identities.add(identity)
            place = (log_id, seq, part, request.at, request.at // QUARTER_HOUR)
            rows.append((*place, model, request.counts.prompt, *request.counts, *identity, request.is_inherited, False))
        self.cache.insert("INSERT INTO requests", rows)
        return identities

    def _places_and_models(self, session: Session, log_id: int, findings: Findings) -> Iterator[tuple[int, int, str]]:
        """The seq, position and model of each request that could ever count."""
        query = "SELECT model FROM requests WHERE log = ? AND part = 0 ORDER BY seq DESC LIMIT 1"
        latest = self.cache.run(query, log_id)
        latest_model: str = latest[0][0] if latest else session.model or UNKNOWN_MODEL
        for seq, requests in findings.requests.items():
            if requests[0].model is not None:
                latest_model = requests[0].model
            # A sub-agent's copy of its parent's turns can have other ids and times, and so cannot be recognized.
            is_subagents_copy = requests[0].is_inherited and session.relation != "fork"
            if is_subagents_copy or covers(session.superseded, seq):
                continue
            for part, request in enumerate(requests):
                yield seq, part, latest_model if request.model is None else request.model

    def _delete(self, condition: str, *values: object) -> set[_Identity]:
        identities = set(self.cache.run(f"SELECT digest, origin FROM requests WHERE {condition}", *values))
        self.cache.run(f"DELETE FROM requests WHERE {condition}", *values)
        return identities

    def _identities_near(self, name: str) -> set[_Identity]:
        """Those of a log's own rows and of its forks' copies, on which its coming, going and descent bear."""
        query = """
            SELECT digest, origin FROM logs CROSS JOIN requests ON log = id WHERE name = ?1
            UNION ALL
            SELECT digest, origin FROM logs CROSS JOIN requests ON log = id
            WHERE parent = ?1 AND relation = 'fork' AND is_inherited
        """
        return set(self.cache.run(query, name))

    def _recount(self, identities: Collection[_Identity]) -> None:
        """Decide again which of the rows count that could be copies of these."""
        if not identities:
            return
        statement = f"""
            UPDATE requests SET is_counted = NOT is_counted
            WHERE (digest, origin) IN (SELECT value, ?2 FROM json_each(?1)) AND is_counted != {SHOULD_COUNT}
        """
        for origin in {ANY_ORIGIN, *(origin for _, origin in identities)}:
            digests = [digest for digest, own_origin in identities if origin in (own_origin, ANY_ORIGIN)]
            self.cache.run(statement, dump_text(digests), origin)
