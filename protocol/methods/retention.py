"""The methods that delete sessions, bring them back, and copy and measure the store."""

from typing import Annotated

from msgspec import Meta

from . import results
from .declaring import Limit, Name, Params, declared, doc


@declared("session.delete", "its entry", repeatable=False)
class Delete(Params[results.Entry], frozen=True):
    """Move a session to the trash. Its key is free, and following does not bring it back."""

    session: Name


@declared("session.undelete", "its entry", repeatable=False)
class Undelete(Params[results.Entry], frozen=True):
    """Bring a session back from the trash, with its key if that is still free."""

    session: Annotated[Name, doc("Its id, or the key that it had.")]


@declared("trash.list", "`{sessions, cursor}`; each is an entry with `deletedAt`")
class ListTrash(Params[results.Trash], frozen=True):
    """The sessions in the trash, latest deleted first."""

    limit: Annotated[Limit, doc("The size of a page.")] = 100
    cursor: Annotated[str | None, doc("From the page before.")] = None


@declared(
    "store.purge",
    "`{purged, memories, left}`. `left` is what may still hold their text: `{sessions, backups, files}`",
    local=True,
    repeatable=False,
)
class Purge(Params[results.Purged], frozen=True):
    """Erase sessions for good, with all that was derived or learned from them."""

    sessions: Annotated[tuple[Name, ...], Meta(min_length=1, description="Ids or keys, in the trash or not.")]


@declared("store.cleanup", "`{trashed, erased, spared, bytes_before, bytes_after}`", local=True)
class Cleanup(Params[results.Cleaned], frozen=True):
    """Apply retention now."""

    dry_run: Annotated[bool, doc("Only say what it would do.")] = False
    delete_after: Annotated[str | None, doc("In place of the setting.")] = None
    empty_trash_after: Annotated[str | None, doc("In place of the setting.")] = None
    disk_budget: Annotated[str | None, doc("In place of the setting.")] = None


@declared("store.backup", "`{path, sessions, bytes, problems}`", local=True, repeatable=False)
class Backup(Params[results.BackedUp], frozen=True):
    """Copy the store as it is at this moment, while it goes on serving."""

    path: Annotated[str, Meta(min_length=1, description="Absolute: a new folder, or one to make it in.")]
    progress: Annotated[bool, doc("Send `progress` notifications, `{done, total}` in logs.")] = False


@declared("store.stats", "`{sessions, agents, days, disk}`. A day is `{start, sessions}`, and `disk` is in bytes")
class Stats(Params[results.Statistics], frozen=True):
    """Sessions by state, by agent and by the day of their last message, and what the store takes on disk."""

    days: Annotated[int, Meta(ge=1, le=366), doc("So many, the last of them today.")] = 30
    utc_offset: Annotated[int, Meta(ge=-1440, le=1440), doc("In minutes, for when a day begins.")] = 0
