"""The steps of `sessions pull`, in order. The command calls some on this machine's daemon, and some on the other's."""

from typing import Annotated

from msgspec import Meta

from ..pulls import (
    Abridgement,
    BucketDigests,
    Changed,
    Digest,
    Digests,
    Listing,
    Offer,
    Offers,
    SessionId,
    Stored,
    VersionsByBucket,
    Wants,
)
from .declaration import Count, Label, Params, PathText, at_most, declared, doc

MOST_OFFERS = 1000

Host = Annotated[Label, doc("What the other machine is called here.")]


@declared("pull.digests", local=True)
class GetDigests(Params[Digests], frozen=True):
    """Here: what earlier [pulls](pulling.md) have seen of a host. The `pull` methods are the steps of that command."""

    host: Host


@declared("pull.list", local=True)
class ListChanged(Params[Listing], frozen=True):
    """There: the sessions in the buckets whose digests are no longer these."""

    digests: Annotated[BucketDigests, doc("From `pull.digests`.")]


@declared("pull.compare", local=True)
class Compare(Params[Changed], frozen=True):
    """Here: which of those sessions have changed. What is known of any that a bucket no longer has is dropped."""

    host: Host
    buckets: Annotated[VersionsByBucket, doc("Some or all of those from `pull.list`.")]


@declared("pull.offer", local=True)
class MakeOffers(Params[Offers], frozen=True):
    """There: what is needed to find these sessions' copies in another store."""

    sessions: Annotated[list[SessionId], at_most(MOST_OFFERS), doc("From `pull.compare`.")]


@declared("pull.plan", local=True)
class Plan(Params[Wants], frozen=True):
    """Here: how much this store has of each."""

    host: Host
    offers: Annotated[list[Offer], at_most(MOST_OFFERS), doc("From `pull.offer`.")]


@declared("pull.abridge", local=True)
class Abridge(Params[Abridgement], frozen=True):
    """There: what to leave out of a session's export. The parameters are a `Want`. With only the id, nothing is."""

    id: Annotated[SessionId, doc("The session's.")]
    messages: Annotated[Count, doc("How many messages the other store has.")] = 0
    after: Annotated[Count, doc("The seq up to which it has the events.")] = 0
    tip: Annotated[Digest, doc("The fingerprint of that line.")] = ""


@declared("pull.store", local=True)
class Store(Params[Stored], frozen=True):
    """Here: take in one session's export, whole or not at all."""

    host: Host
    offer: Annotated[Offer, doc("From `pull.offer`.")]
    abridgement: Annotated[Abridgement, doc("From `pull.abridge`.")]
    path: Annotated[PathText, Meta(min_length=1, description="Absolute. The export's other lines, as JSON Lines.")]
