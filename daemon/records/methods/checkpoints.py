"""The methods about checkpoints, in which an agent saves what it is doing."""

from collections.abc import Iterator

from ....protocol.errors import TooLarge
from ....protocol.jsontext import dumps
from ....protocol.limits import MIB, PAGE_BYTES
from ....protocol.methods.records import ListCheckpoints, SaveCheckpoint
from ....protocol.results.records import Checkpoint, Checkpoints, Saved
from ....state.log import events
from ....state.log.pages import take_page
from ....state.sessions.change import Change
from ....state.sessions.history import History
from ...rpc.handler import Caller, handles
from ...rpc.parameters import bad_cursor, cursor_number, format_cursor
from ...sessions.reader import SessionReader
from ...sessions.writer import SessionWriter


class CheckpointMethods:
    """The handlers of `session.checkpoint` and `session.checkpoints`."""

    def __init__(self, reader: SessionReader, writer: SessionWriter) -> None:
        self._reader = reader
        self._writer = writer

    @handles(SaveCheckpoint)
    async def save(self, params: SaveCheckpoint, caller: Caller) -> Saved:
        if len(dumps(params.state)) > MIB:
            raise TooLarge("state: a checkpoint may hold 1 MiB; keep what is large in a file, and name that")

        async def rule(change: Change) -> None:
            last = await self._reader.in_thread(last_checkpoint, self._reader.history(change.before))
            if last is None or not _is_same(last, params):
                previous_seq = change.session.checkpoint_seq
                change.record(events.Checkpointed(params.task, params.last_tool, params.state, previous_seq))

        updated = await self._writer.update(await self._reader.id_of(params.session), rule)
        return {"seq": updated.session.checkpoint_seq}

    @handles(ListCheckpoints)
    async def list_checkpoints(self, params: ListCheckpoints, caller: Caller) -> Checkpoints:
        def read_page(history: History) -> Checkpoints:
            checkpoints = _checkpoints(history) if params.cursor is None else _after_cursor(history, params.cursor)
            page, has_more = take_page(checkpoints, PAGE_BYTES, params.limit)
            return {"checkpoints": page, "cursor": format_cursor(page[-1]["seq"]) if has_more else None}

        return await self._reader.read(params.session, read_page)


def last_checkpoint(history: History) -> Checkpoint | None:
    return next(_checkpoints(history), None)


def _after_cursor(history: History, cursor: str) -> Iterator[Checkpoint]:
    """The checkpoints that are earlier than the one that ended a page."""
    seq = cursor_number(cursor)
    checkpoints = _checkpoints(history, seq)
    if not 0 < seq <= history.session.last_seq or next(checkpoints, None) is None:
        raise bad_cursor()
    return checkpoints


def _checkpoints(history: History, start: int | None = None) -> Iterator[Checkpoint]:
    """A session's checkpoints, back from the seq `start` or the latest. Each event names the seq of the one before."""
    seq = history.session.checkpoint_seq if start is None else start
    while (event := history.raw_line(seq)) and event.get("type") == "checkpoint":
        yield {
            "seq": seq,
            "at": event["timestamp"],
            "task": event.get("task"),
            "last_tool": event.get("last_tool"),
            "state": event.get("state"),
        }
        seq = min(event.get("previous", 0), seq - 1)


def _is_same(checkpoint: Checkpoint, params: SaveCheckpoint) -> bool:
    """They are compared as JSON, in which 1 is not true."""
    stored = [checkpoint["task"], checkpoint["last_tool"], checkpoint["state"]]
    return dumps(stored) == dumps([params.task, params.last_tool, params.state])
