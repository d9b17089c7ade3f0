"""The end of a pull that is pulled from. It only reads."""

import asyncio
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import partial

from ...protocol.errors import NotFound
from ...protocol.limits import LIST_ITEMS, NAME_CHARACTERS
from ...protocol.methods.pulls import Abridge, ListChanged, MakeOffers
from ...protocol.pulls import MOST_ANCESTORS, MOST_SOURCES, Abridgement, Ancestor, Listing, Offer, Offers
from ...state.pulls.abridging import abridge
from ...state.pulls.buckets import bucket_digests, bucket_of, version_of
from ...state.pulls.digests import first_versions
from ...state.pulls.layout import layout_of
from ...state.pulls.translation import NAMING_ANCESTORS
from ...state.sessions.session import Session
from ...storage.agents.registry import SPECS
from ...storage.log.history import StoredHistory
from ...storage.sessions.catalog import Catalog
from ..retention.tombstones import hashed
from ..rpc.handler import Caller, handles
from ..sessions.reader import SessionReader
from .copies import COPY_PREFIX

_VERSIONS_AT_ONCE = 1000


class OfferMethods:
    """The handlers of `pull.list`, `pull.offer` and `pull.abridge`."""

    def __init__(self, catalog: Catalog, reader: SessionReader, troubled_ids: Iterable[str]) -> None:
        """`troubled_ids` always has the sessions whose logs were found damaged, whether repaired or not."""
        self._catalog = catalog
        self._reader = reader
        self._troubled_ids = troubled_ids

    @handles(ListChanged)
    async def list_changed(self, params: ListChanged, caller: Caller) -> Listing:
        log_versions: dict[str, str] = {}
        last_id = ""
        while page := await self._catalog.versions_after(last_id, _VERSIONS_AT_ONCE):
            log_versions |= page
            last_id = max(page)
            await asyncio.sleep(0)
        buckets = await asyncio.to_thread(_changed_buckets, log_versions, params.digests)
        return {"buckets": buckets, "unreadable": self._unreadable(log_versions)}

    def _unreadable(self, cataloged_ids: Container[str]) -> list[str]:
        return [session_id for session_id in self._troubled_ids if session_id not in cataloged_ids]

    @handles(MakeOffers)
    async def offer(self, params: MakeOffers, caller: Caller) -> Offers:
        offers: list[Offer] = []
        for session_id in params.sessions:
            if snapshot := await self._catalog.get(session_id):
                offers.append(_offer_of(snapshot.session, snapshot.head.version))
            await asyncio.sleep(0)
        return {"offers": offers}

    @handles(Abridge)
    async def abridge(self, params: Abridge, caller: Caller) -> Abridgement:
        if not await self._reader.exists(params.id):
            raise await self._reader.not_found(params.id)
        session, abridgement, names_ancestors = await self._reader.read(params.id, partial(_abridge, params))
        if names_ancestors:
            abridgement["ancestors"] = await self._ancestors_of(session)
        return abridgement

    async def _ancestors_of(self, session: Session) -> list[Ancestor]:
        """Its parent, and the sessions before that from which the conversation was moved."""
        ancestors: list[Ancestor] = []
        child = session
        with suppress(NotFound):
            while child.parent_id and len(ancestors) < MOST_ANCESTORS and await self._reader.exists(child.parent_id):
                parent = await self._reader.get(child.parent_id)
                layout = [] if child.parent_seq is None else await self._reader.read(parent.id, _layout_to_translate_by)
                ancestors.append({"id": parent.id, "sources": _sources_of(parent), "layout": layout})
                if child.relation != "move" or parent.relation != "move":
                    break
                child = parent
        return ancestors


def _changed_buckets(log_versions: dict[str, str], known_digests: dict[str, str]) -> dict[str, dict[str, str]]:
    """By bucket: its sessions' versions. One that has lost all its sessions is given too."""
    hashed_ids = {session_id: hashed(session_id) for session_id in log_versions}
    versions = {session_id: version_of(session_id, version) for session_id, version in log_versions.items()}
    digests = bucket_digests((hashed_ids[session_id], version) for session_id, version in versions.items())
    changed: dict[str, dict[str, str]] = {
        bucket: {} for bucket in digests | known_digests if digests.get(bucket) != known_digests.get(bucket)
    }
    for session_id, version in versions.items():
        bucket = bucket_of(hashed_ids[session_id])
        if bucket in changed:
            changed[bucket][session_id] = version
    return changed


def _offer_of(session: Session, log_version: str) -> Offer:
    return {
        "id": session.id,
        "version": version_of(session.id, log_version),
        "sources": _sources_of(session),
        "started": session.started_at,
        "parent": session.parent_id,
        "is_subagent": session.relation == "subagent",
    }


def _sources_of(session: Session) -> list[str]:
    """The sessions that it is a copy of, and its agent's id for it. Other source ids are shared by mere lookalikes."""
    sources = [source_id for source_id in session.sources if source_id.startswith(COPY_PREFIX)]
    if session.source and (spec := SPECS.get(session.source.agent)):
        sources.append(spec.source_id(session.source.id))
    return [source_id for source_id in sources if len(source_id) <= NAME_CHARACTERS][:MOST_SOURCES]


def _abridge(params: Abridge, history: StoredHistory) -> tuple[Session, Abridgement, bool]:
    """Also says whether any line that is to be sent may name an ancestor."""
    session = history.session
    abridgement = abridge(history, params.messages, params.after, params.tip)
    new_types = (line.get("type") for line in history.raw_lines(abridgement["after"]))
    return session, abridgement, bool(session.parent_id) and any(kind in NAMING_ANCESTORS for kind in new_types)


def _layout_to_translate_by(history: StoredHistory) -> list[int]:
    """It is empty where counting messages would mislead, since a correction has written some of them again."""
    if history.session.superseded:
        return []
    layout = layout_of(message["seq"] for message in first_versions(history))
    return layout if len(layout) <= LIST_ITEMS else []
