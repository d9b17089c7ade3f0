"""Making a new log of an imported conversation."""

from collections.abc import Iterable, Iterator

from ...protocol.jsontext import Object
from ..log import events
from ..log.messages import seq_of
from ..sessions import lifecycle
from ..sessions.change import Change
from ..sessions.rewind import LiveHeadlines
from .items import add_event, add_message, not_in_future, pop_original
from .metadata import SessionMetadata, Shape
from .sizes import MessageSizes


def new_log(
    change: Change, items: Iterable[Object], metadata: SessionMetadata, imported: events.Imported
) -> Iterator[Object]:
    """Yield the log's lines as they are made. The last few stay in `change`."""
    make_log = _copy_log if metadata.shape is Shape.LOG else _convert
    return make_log(change, items, metadata, imported)


def _copy_log(
    change: Change, items: Iterable[Object], metadata: SessionMetadata, imported: events.Imported
) -> Iterator[Object]:
    session = change.session
    for item in items:
        _copy_line(change, item)
        yield from change.take()
    if session.status == "new":
        lifecycle.start(change, session.active_at)
    if session.id != metadata.id:
        change.record(imported)


def _copy_line(change: Change, item: Object) -> None:
    """Copy a line of one of our logs under its own seq, with a `gap` event for each seq that is missing."""
    item.pop("abandoned", None)
    # An amended message is stored in its first version, since the event that amends it follows.
    line = pop_original(item) or item
    if line["seq"] == 1:
        line["id"] = change.session.id
    while change.session.last_seq < line["seq"] - 1:
        change.record(events.Gap())
    change.write(not_in_future(line, change.now))


def _convert(
    change: Change, items: Iterable[Object], metadata: SessionMetadata, imported: events.Imported
) -> Iterator[Object]:
    started_at = change.now if metadata.started_at is None else min(metadata.started_at, change.now)
    header = events.Header(events.LOG_FORMAT, change.session.id, metadata.key, metadata.agent, metadata.parent_id)
    change.record(header, started_at)
    change.record(imported)
    sizes = MessageSizes()
    abandoned: set[int] = set()
    headlines = LiveHeadlines()
    for item in items:
        if "role" in item:
            message = add_message(change, item, default_time=metadata.last_message_at)
            if metadata.shape is Shape.TREE:
                sizes.note(message)
            if item.get("abandoned"):
                abandoned.add(seq_of(message))
            elif metadata.shape is Shape.TREE:
                headlines.add(message)
        else:
            add_event(change, item)
        yield from change.take()
    if abandoned:
        change.record(headlines.added_to(sizes.rewind(change, abandoned), change.session))
    if metadata.title:
        change.record(events.Titled(metadata.title))
    if metadata.summary:
        change.record(events.Summarized(metadata.summary))
