"""Making a new session's log of an agent's transcript."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...protocol.jsontext import Object
from ...protocol.limits import TITLE_CHARACTERS
from ...protocol.project import checkout_of
from ...protocol.rules import Policy
from ...protocol.times import parse_time
from ...state.agents.sync import Reconciler, record_source
from ...state.log import events
from ...state.sessions import lifecycle
from ...state.sessions.change import Change
from ...state.sessions.labels import latest_branches
from ...state.sessions.titles import one_line, shorten
from .staged import Outline, StagedTranscript


class Origin(NamedTuple):
    """What is known of a conversation, and the ids of the messages that it has from its parent."""

    source: events.Sourced
    inherited_ids: Collection[str]


class NewLog(Iterable[Object]):
    """The lines of a new session, given up as they are made. They can be gone through once, which builds `change`."""

    def __init__(self, change: Change, staged: StagedTranscript, origin: Origin, policy: Policy) -> None:
        self._change = change
        self._staged = staged
        self._origin = origin
        self._policy = policy
        self._reconciler = Reconciler(staged.reading, lines=(), fetch=lambda _: None)

    @property
    def added(self) -> int:
        """How many messages it has had so far."""
        return len(self._reconciler.added)

    def __iter__(self) -> Iterator[Object]:
        change, staged, source = self._change, self._staged, self._origin.source
        began = staged.first_message_time or source.created
        header = events.Header(events.LOG_FORMAT, change.session.id, agent=source.agent, parent_id=source.parent_id)
        change.record(header, min(parse_time(began), change.now) if began else change.now)
        for _ in self._reconciler.reconcile(change, staged.items(), self._origin.inherited_ids):
            yield from change.take()
        if change.session.status == "new":
            lifecycle.start(change, change.session.started_at)
        record_source(change, source, staged.source_ids)
        record_cursor(change, staged, self._reconciler)
        lifecycle.catch_up(change, self._policy)
        yield from change.take()


def record_cursor(change: Change, staged: StagedTranscript, reconciler: Reconciler) -> None:
    """Record how far the feed has been read, and from which seq the next reading is to be compared."""
    after = change.session.last_seq if reconciler.compare_after is None else reconciler.compare_after
    bookmark = staged.bookmark and replace(staged.bookmark, after=after)
    if reconciler.awaits_next_prompt(change.session):
        # Only a read from the start can tell.
        bookmark = None
    change.record(events.Cursor(staged.feed.place, staged.feed.stamp, bookmark, staged.spec.reader_version))


def stored_title(title: str) -> str:
    """An agent's title as a session has it."""
    return shorten(one_line(title), TITLE_CHARACTERS)


def updated_source(outline: Outline, before: events.Sourced | None) -> events.Sourced:
    """What was known of a conversation, with what this reading adds. The parent stays as it was. It blocks."""
    metadata = outline.metadata
    agent = outline.spec.info.name
    before = before or events.Sourced(agent, metadata.id or "")
    source = replace(
        before,
        agent=before.agent if outline.spec.has_shared_format else agent,
        cwd=metadata.later_cwd or before.cwd or metadata.cwd or None,
        title=stored_title(metadata.title or "") or before.title,
        key=metadata.key or before.key,
        created=before.created or metadata.created,
        branches=latest_branches([*before.branches, *metadata.branches]),
    )
    # A worktree may have been removed since.
    is_located = before.repository and source.cwd == before.cwd
    return source if is_located else with_repository(source)


def with_repository(source: events.Sourced) -> events.Sourced:
    """The source with the repository that its folder is in now, on this machine. It blocks."""
    checkout = checkout_of(source.cwd, Path.home()) if source.cwd else None
    if checkout is None:
        return replace(source, repository=None, worktree=None)
    return replace(source, repository=checkout.repository, worktree=checkout.worktree)
