"""The methods that keep and recall what outlasts a session."""

from typing import Annotated

from msgspec import Meta

from ..limits import PROMPT_CHARACTERS
from ..results import memory as results
from ..results.records import Added
from .declaration import (
    NOT_BLANK,
    Count,
    Cursor,
    Folders,
    Id,
    Label,
    Limit,
    Name,
    PageSize,
    Params,
    PathText,
    Query,
    declared,
    doc,
)
from .search import Mode

Scope = Annotated[Label, doc("Whose memory it is, such as a project's or a user's.")]


@declared("memory.remember")
class Remember(Params[Added], frozen=True):
    """Keep something across sessions. What the scope already has is not kept twice."""

    scope: Scope
    content: Annotated[
        str,
        Meta(pattern=NOT_BLANK, max_length=PROMPT_CHARACTERS),
        doc("So that it can be understood alone. `memory_item_characters` limits it too."),
    ]
    session: Annotated[Name | None, doc("The session that it is from.")] = None
    seq: Annotated[Count | None, doc("The line of that session that it is from.")] = None
    folder: Annotated[PathText | None, doc("The folder of the project that it is for, which `folders` goes by.")] = None
    client: Annotated[Label | None, doc("Who tells it. The default is its program's name.")] = None
    folders: Folders = None


@declared("memory.recall")
class RecallMemory(Params[results.Recollection], frozen=True):
    """The items of a scope that match a query, best first."""

    scope: Scope
    query: Query
    any_word: Annotated[bool, doc("One word is enough, as suits a question.")] = False
    limit: Annotated[Limit | None, doc("The default is the setting `memory_recall_items`.")] = None
    folders: Folders = None
    mode: Annotated[Mode | None, doc("As in `search`. The default is `best` for a question, and else `words`.")] = None


@declared("memory.list")
class ListMemory(Params[results.MemoryItems], frozen=True):
    """Memory's items, latest first."""

    scope: Annotated[Label | None, doc("Only this scope's.")] = None
    limit: PageSize = 100
    cursor: Cursor = None
    folders: Folders = None


@declared("memory.forget")
class Forget(Params[Added], frozen=True):
    """Erase an item for good, and never learn it again from a session."""

    id: Id
    folders: Folders = None


@declared("memory.notes", local=True)
class ReadNotes(Params[results.Notes], frozen=True):
    """An agent's notes, which people edit by hand."""

    name: Annotated[Label, doc("The agent's.")]
