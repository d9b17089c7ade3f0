"""What the methods of `methods.pulls` take and return.

Unlike other results, these pass from one machine to another. So every part has a limit, which msgspec checks.
"""

from typing import Annotated, Literal, TypeAlias, TypedDict

from msgspec import Meta

from .limits import LIST_ITEMS, NAME_CHARACTERS
from .results.sessions import Entry

MOST_SOURCES = 100
MOST_ANCESTORS = 50

SessionId: TypeAlias = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+\Z", max_length=80)]
Digest: TypeAlias = Annotated[str, Meta(max_length=64)]
Number: TypeAlias = Annotated[int, Meta(ge=0, le=2**62)]
Bucket: TypeAlias = Annotated[str, Meta(max_length=2)]
BucketDigests: TypeAlias = Annotated[dict[Bucket, Digest], Meta(max_length=256)]
Versions: TypeAlias = Annotated[dict[SessionId, Digest], Meta(max_length=LIST_ITEMS)]
VersionsByBucket: TypeAlias = Annotated[dict[Bucket, Versions], Meta(max_length=256)]
Sources: TypeAlias = Annotated[list[Annotated[str, Meta(max_length=NAME_CHARACTERS)]], Meta(max_length=MOST_SOURCES)]
Numbers: TypeAlias = Annotated[list[Number], Meta(max_length=LIST_ITEMS)]


class Digests(TypedDict):
    """What earlier pulls have seen of a host's store, in brief.

    Sessions are in 256 buckets, by a hash of their id. A bucket's digest covers its sessions' versions.
    """

    digests: BucketDigests


class Listing(TypedDict):
    """The buckets that have changed.

    Each has its sessions' versions, by id. `unreadable` has the ids of logs that cannot be used.
    """

    buckets: VersionsByBucket
    unreadable: Annotated[list[SessionId], Meta(max_length=LIST_ITEMS)]


class Changed(TypedDict):
    """The sessions that are not as the last pull saw them."""

    sessions: list[str]


class Offer(TypedDict):
    """A session that can be pulled.

    `sources` are the ids by which its copies are known. `started` puts sessions in order.
    """

    id: SessionId
    version: Digest
    sources: Sources
    started: int
    parent: Annotated[str, Meta(max_length=NAME_CHARACTERS)] | None
    is_subagent: bool


class Offers(TypedDict):
    """The sessions that were asked for, less any that are gone."""

    offers: list[Offer]


class Want(TypedDict):
    """What a store has of a session already.

    That is so many `messages`, and the events up to the seq `after`, whose line has the fingerprint `tip`.
    """

    id: str
    messages: int
    after: int
    tip: str


class Wants(TypedDict):
    """What to ask for.

    A session that was deleted here is left out.
    """

    wants: list[Want]


class Ancestor(TypedDict):
    """A session that the lines of another refer to.

    `layout` has the lengths of its log's runs of events and of messages, by turns. It is empty if no seq needs it.
    """

    id: SessionId
    sources: Sources
    layout: Numbers


class Abridgement(TypedDict):
    """Which lines of an export a pull can do without.

    They are the first messages, which have this `layout` and `digest`, and the events up to `after`, but for those
    in `events`. The export ends at `through`, whose line has the fingerprint `tip`.
    """

    layout: Numbers
    digest: Digest
    after: Number
    events: Numbers
    through: Number
    tip: Digest
    ancestors: Annotated[list[Ancestor], Meta(max_length=MOST_ANCESTORS)]


PullOutcome: TypeAlias = Literal["created", "extended", "unchanged", "deleted", "needs_whole"]


class Stored(TypedDict):
    """What became of a pulled session.

    With `deleted` it was deleted here, and stays so. With `needs_whole`, the lines that were left out are not here.
    """

    outcome: PullOutcome
    session: Entry | None
    added: int
    notes: list[str]
