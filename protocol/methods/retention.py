"""The methods that delete sessions and bring them back."""

from typing import Annotated

from msgspec import Meta

from ..limits import LIST_ITEMS
from ..results import retention as results
from ..results.sessions import Entry
from .declaration import Cursor, Id, Name, PageSize, Params, ShortText, declared, doc


@declared("session.delete", repeatable=False)
class Delete(Params[Entry], frozen=True):
    """Move a session and its sub-agents to the trash. Its key is free, and following does not bring it back."""

    session: Name


@declared("session.undelete", repeatable=False)
class Undelete(Params[Entry], frozen=True):
    """Bring a session back from the trash, with the sub-agents that went with it, and its key if that is free."""

    session: Annotated[Name, doc("Its id, or the key that it had.")]


@declared("trash.list")
class ListTrash(Params[results.Trash], frozen=True):
    """The sessions in the trash, latest deleted first."""

    limit: PageSize = 100
    cursor: Cursor = None


@declared("store.purge", local=True, repeatable=False)
class Purge(Params[results.Purged], frozen=True):
    """Erase sessions for good, with their sub-agents and all that was derived or learned from them."""

    sessions: Annotated[
        tuple[Name, ...], Meta(min_length=1, max_length=LIST_ITEMS, description="Ids or keys, in the trash or not.")
    ]


@declared("store.cleanup", local=True)
class Cleanup(Params[results.Cleaned], frozen=True):
    """Apply retention now."""

    dry_run: Annotated[bool, doc("Only say what it would do.")] = False
    delete_after: Annotated[ShortText | None, doc("In place of the setting. A rule's value holds if it is longer.")] = (
        None
    )
    empty_trash_after: Annotated[ShortText | None, doc("In place of the setting.")] = None
    disk_budget: Annotated[ShortText | None, doc("In place of the setting.")] = None
    erase_only: Annotated[
        Annotated[tuple[Id, ...], Meta(max_length=LIST_ITEMS)] | None,
        doc("Erase no session but these, such as those that a dry run named."),
    ] = None
