"""The methods that look after the daemon and the store as a whole."""

from typing import Annotated

from msgspec import Meta

from ..results import admin as results
from .declaration import Name, Params, PathText, declared, doc


@declared("store.backup", local=True, repeatable=False)
class Backup(Params[results.BackedUp], frozen=True):
    """Copy the store as it is at this moment, while it goes on serving."""

    path: Annotated[PathText, Meta(min_length=1, description="Absolute: a new folder, or one to make it in.")]
    progress: Annotated[bool, doc("Send `progress` notifications, `{done, total}` in logs.")] = False


@declared("store.stats")
class Stats(Params[results.Statistics], frozen=True):
    """Sessions by state, by agent and by the days on which they had messages, and what the store takes on disk."""

    days: Annotated[int, Meta(ge=1, le=366), doc("So many, the last of them today.")] = 30
    utc_offset: Annotated[int, Meta(ge=-1440, le=1440), doc("In minutes, for when a day begins.")] = 0
    time_zone: Annotated[
        PathText | None, doc("Such as `Europe/Berlin`, in place of `utc_offset`, to follow daylight saving time.")
    ] = None


@declared("daemon.status")
class DaemonStatus(Params[results.DaemonStatus], frozen=True):
    """The daemon, its sessions by state, and anything that needs attention.

    It does not wait for a rebuild. While `rebuild` is not null, the counts are of what has been read so far.
    `unusable_logs` has the ids of the sessions that could be neither read nor repaired.
    """


@declared("daemon.metrics")
class Metrics(Params[results.Metrics], frozen=True):
    """The figures behind [`/metrics`](serving.md#metrics). Counts are since the daemon's start.

    It does not wait for a rebuild or for the store. What it cannot get meanwhile is null.
    """


@declared("daemon.ping")
class Ping(Params[results.Pong], frozen=True):
    """Show that the daemon is alive. A client that waits long for a reply sends it over another connection."""

    disk: Annotated[bool, doc("Also try the store's disk, and wait up to a second for it.")] = False


@declared("daemon.version")
class DaemonVersion(Params[results.DaemonVersion], frozen=True):
    """The daemon's version, at once. One that has no such method is 0.1.0."""


@declared("daemon.config")
class DaemonConfig(Params[results.DaemonConfig], frozen=True):
    """Each setting in force, and where it came from."""

    session: Annotated[Name | None, doc("Show this session's, or a new one's under this key.")] = None


@declared("daemon.reindex", local=True)
class Reindex(Params[results.Reindexed], frozen=True):
    """Take in logs that were copied into the store, changed or removed while the daemon ran."""


@declared("daemon.stop", local=True, repeatable=False)
class Stop(Params[results.Stopping], frozen=True):
    """Finish the requests under way, and exit."""
