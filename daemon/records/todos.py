"""The entries of agents' own todo lists, as tasks. They are derived from the agents' calls, and are no events."""

from typing import NamedTuple, get_args

from ...protocol import times
from ...protocol.methods.records import ListRecords
from ...protocol.results.records import Record, TaskStatus
from ...state.todo_steps import ID_PREFIX
from ...storage.records import Position
from ...storage.search.fulltext import FullTextIndex
from ...storage.search.todos import ListedTodo, TodoFilter
from ...storage.sessions.catalog import Catalog
from ..index.indexer import Indexer
from ..sessions.folders import FolderFilter
from ..sessions.reader import SessionReader
from .items import parse_cursor


class FoundTodos(NamedTuple):
    """Some entries, each with its place among the records, and whether the index was still being rebuilt."""

    tasks: list[tuple[Position, Record]]
    is_partial: bool


class AgentTodos:
    """The finder of todo entries, for the handlers of records."""

    def __init__(self, catalog: Catalog, reader: SessionReader, indexer: Indexer[FullTextIndex]) -> None:
        self._catalog = catalog
        self._reader = reader
        self._indexer = indexer

    async def latest(self, params: ListRecords) -> FoundTodos:
        """The entries for a page of `record.list`, and one more if there are more."""
        if params.kind != "task" or not params.todos or params.thread is not None or params.tag is not None:
            return FoundTodos([], is_partial=False)
        session_id = await self._reader.id_of(params.session) if params.session else None
        among = await FolderFilter(self._catalog, params.folders).session_ids(session_id)
        if among is None and session_id:
            among = [session_id]
        only = TodoFilter(_statuses_meant(params.status), among)
        below = parse_cursor(params.cursor)
        found = await self._indexer.query(lambda index: index.todos.latest(only, below, params.limit + 1), session_id)
        return FoundTodos([(todo.position, _as_task(todo)) for todo in found.result], found.is_partial)

    async def find(self, task_id: str, reach: FolderFilter) -> Record | None:
        if not task_id.startswith(ID_PREFIX):
            return None
        todo, _is_partial = await self._indexer.query(lambda index: index.todos.with_id(task_id))
        return _as_task(todo) if todo and await reach.allows(todo.session) else None


def _statuses_meant(status: str | None) -> list[str]:
    if status == "open":
        return [each for each in get_args(TaskStatus) if each != "done"]
    return [status] if status else list(get_args(TaskStatus))


def _as_task(todo: ListedTodo) -> Record:
    return {
        "id": todo.id,
        "session": todo.session,
        "seq": todo.seq,
        "at": times.format_time(todo.at),
        "kind": "task",
        "content": todo.text,
        "confidence": None,
        "parent_id": None,
        "thread": None,
        "tags": [],
        "status": todo.status,
        "note": None,
        "supersedes": None,
        "superseded_by": None,
        "todo_of": todo.agent,
    }
