"""The steps of one pull. Each session is stored as it arrives, so a pull that is cut off keeps what it has."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ...protocol.errors import DaemonStopping, SessiondError
from ...protocol.methods.pulls import MOST_OFFERS
from ...protocol.pulls import Offer, Stored, Want
from ..transport.connection import Connection, Disconnected
from ..transport.timeouts import TimedOut
from .remote import Broken, RemoteStore

T = TypeVar("T")
_BUCKETS_AT_ONCE = 32
_EXPORTS_AT_ONCE = 200


@dataclass
class PullReport:
    """What a pull has done so far."""

    # The entries of the sessions that were created or extended, each with its `outcome` and how much was `added`.
    sessions: list[dict[str, Any]] = field(default_factory=list[dict[str, Any]])
    # How many were passed over, since they were deleted here.
    deleted: int = 0
    notes: list[str] = field(default_factory=list[str])
    problems: list[str] = field(default_factory=list[str])


class Pull:
    """One pull from a host into this machine's store."""

    def __init__(self, daemon: Connection, remote: RemoteStore, host: str, report: PullReport) -> None:
        self._daemon = daemon
        self._remote = remote
        self._host = host
        self._report = report

    def run(self, is_full: bool, advance: Callable[[int, int], None]) -> None:
        """A full pull compares every session anew, whatever earlier pulls have seen."""
        offers: list[Offer] = []
        for session_ids in _batches(self._changed_ids(is_full), MOST_OFFERS):
            offers += self._remote.offers(session_ids)
        done = 0
        for batch in _batches(_parents_first(offers), _EXPORTS_AT_ONCE):
            self._bring(batch, is_full)
            done += len(batch)
            advance(done, len(offers))

    def _changed_ids(self, is_full: bool) -> list[str]:
        digests: dict[str, str] = {} if is_full else self._daemon.call("pull.digests", host=self._host)["digests"]
        listing = self._remote.listing(digests)
        for session_id in listing["unreadable"]:
            self._note_failure(session_id, f"its log cannot be read; run `sessions doctor` on {self._host}")
        if is_full:
            return [session_id for versions in listing["buckets"].values() for session_id in versions]
        changed_ids: list[str] = []
        for buckets in _batches(list(listing["buckets"].items()), _BUCKETS_AT_ONCE):
            changed_ids += self._daemon.call("pull.compare", host=self._host, buckets=dict(buckets))["sessions"]
        return changed_ids

    def _bring(self, offers: Sequence[Offer], is_full: bool) -> None:
        wants: list[Want] = self._daemon.call("pull.plan", host=self._host, offers=offers)["wants"]
        self._report.deleted += len(offers) - len(wants)
        if is_full:
            wants = [{**want, "after": 0} for want in wants]
        offers_by_id = {offer["id"]: offer for offer in offers}
        while wants:
            wants = self._fetch(wants, offers_by_id)

    def _fetch(self, wants: list[Want], offers_by_id: dict[str, Offer]) -> list[Want]:
        """Store what can be stored. Returns what to ask for again: whole exports, and the children of those."""
        self._remote.ask_for_exports(wants)
        again: dict[str, Want] = {}
        for want in wants:
            offer = offers_by_id[want["id"]]
            must_wait = offer["parent"] in again
            stored = self._receive(offer, must_wait)
            if must_wait:
                again[offer["id"]] = want
            elif stored and stored["outcome"] != "needs_whole":
                self._note(stored)
            elif stored and (want["messages"] or want["after"]):
                again[offer["id"]] = {**want, "messages": 0, "after": 0}
            elif stored:
                self._note_failure(offer["id"], f"{self._host} has left out lines that were asked for")
        return list(again.values())

    def _receive(self, offer: Offer, is_discarded: bool) -> Stored | None:
        """Read the next export, and have the daemon store it. None if it is discarded, or has failed."""
        try:
            with tempfile.NamedTemporaryFile(prefix="sessiond-pull-") as file:
                abridgement = self._remote.read_export(file)
                if is_discarded:
                    return None
                file.flush()
                params = {"host": self._host, "offer": offer, "abridgement": abridgement, "path": file.name}
                return self._daemon.call("pull.store", **params)
        except (Broken, Disconnected, DaemonStopping, TimedOut):
            raise
        except SessiondError as error:
            self._note_failure(offer["id"], str(error))
            return None

    def _note(self, stored: Stored) -> None:
        self._report.notes += stored["notes"]
        if stored["outcome"] == "deleted":
            self._report.deleted += 1
        elif stored["session"] and stored["outcome"] != "unchanged":
            self._report.sessions.append({**stored["session"], "outcome": stored["outcome"], "added": stored["added"]})

    def _note_failure(self, session_id: str, cause: str) -> None:
        self._report.problems.append(f"{session_id} is not pulled: {cause}")


def _batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _parents_first(offers: list[Offer]) -> list[Offer]:
    """Otherwise the oldest come first, so a key is freed before it is taken again, and originals before copies."""
    by_age = sorted(offers, key=lambda offer: (offer["started"], len(offer["sources"])))
    waiting = {offer["id"]: offer for offer in by_age}
    ordered: list[Offer] = []
    for offer in by_age:
        lineage: list[Offer] = []
        next_id = offer["id"]
        while next_id and (relative := waiting.pop(next_id, None)):
            lineage.append(relative)
            next_id = relative["parent"]
        ordered += reversed(lineage)
    return ordered
