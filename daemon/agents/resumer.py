"""Making a conversation ready for an agent to resume: finding its file, writing it back, or moving it to another."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import NamedTuple

from ...protocol import times
from ...protocol.agents import AGENTS, MOVE_TARGETS, Agent
from ...protocol.errors import Conflict, Invalid, Unavailable
from ...state.agents import handoff
from ...state.agents.coverage import Coverage
from ...state.agents.sync import record_source
from ...state.log import events
from ...state.log.messages import Message
from ...state.sessions import lifecycle
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...storage.agents.draft import Draft, match_originals
from ...storage.agents.feeds import Feed, FileFeed
from ...storage.agents.new_log import with_repository
from ...storage.agents.registry import SPECS
from ...storage.agents.staged import StagedTranscript
from ...storage.agents.writer import Conversation, Writer
from ...storage.imports.report import Unreadable
from ...storage.log.history import StoredHistory
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter
from .handoff import HandoffBuilder
from .sync import TranscriptSync

# It comes from a transcript, and goes into a file's name and a command line.
_SAFE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}")
_ADVICE_TO_MOVE = f"move it to an agent with --in {'|'.join(MOVE_TARGETS)}"


class ResumeOptions(NamedTuple):
    """What the user has asked for, and the environment in which the agent will run."""

    environ: Mapping[str, str]
    budget: int | None
    # The folder that was asked for, and the one to use if the session has none that exists.
    cwd: str | None
    fallback_cwd: str

    def folder_for(self, session: Session) -> str:
        """The folder to work in, as the agent will see it, which is with its links resolved."""
        if self.cwd:
            return self.cwd
        if session.cwd and os.path.isabs(session.cwd) and os.path.isdir(session.cwd):
            return os.path.realpath(session.cwd)
        return self.fallback_cwd


class Ready(NamedTuple):
    """A conversation that an agent can now resume."""

    session_id: str
    agent: Agent
    # What the agent calls it.
    name: str
    cwd: str
    path: Path | None = None
    # The messages of the file, if one was written.
    written: list[Message] | None = None
    # The agent's own file, if that was passed over because it lacks messages.
    stale_path: Path | None = None


class _Drafted(NamedTuple):
    """A transcript that is about to appear at `path`, and the event that records it."""

    event: events.WrittenOut
    path: Path


class Resumer:
    """The steps behind `sessions resume`."""

    def __init__(
        self, reader: SessionReader, writer: SessionWriter, sync: TranscriptSync, handoffs: HandoffBuilder
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._sync = sync
        self._handoffs = handoffs
        # Two calls at once would each find the agent's file gone.
        self._writing_back = asyncio.Lock()

    async def reopen(self, session: Session, source: events.Sourced, options: ResumeOptions) -> Ready:
        """Have a session's own agent resume it, from the agent's file or from one that is written back."""
        agent = AGENTS.get(source.agent)
        if agent and (key := _key_to_resume_by(agent, session, source)):
            await self._check_is_whole_there(session, agent, options)
            return Ready(session.id, agent, key, options.folder_for(session))
        if agent is None or not agent.is_move_target:
            raise Invalid(f"{agent.label if agent else source.agent} cannot reopen {session.id}; {_ADVICE_TO_MOVE}")
        if source.relation == "subagent":
            raise Invalid(f"{session.id} is a sub-agent's; resume its parent {session.parent_id}, or {_ADVICE_TO_MOVE}")
        cwd = session.cwd if session.cwd and os.path.isabs(session.cwd) else options.fallback_cwd
        if not _SAFE_ID.fullmatch(source.id) or options.cwd not in (None, cwd) or _has_folder_elsewhere(session):
            return await self.move(session, agent, options)

        async with self._writing_back:
            path = await asyncio.to_thread(_writer_of(agent).find_transcript, options.environ, source.id, cwd)
            if path is None:
                return await self._write_back(session, source, agent, cwd, options)
            if await self._is_behind_at(session, agent, SPECS[agent.name].place_in(path, source.id)):
                moved = await self.move(session, agent, options)
                return moved._replace(stale_path=path)
            return Ready(session.id, agent, source.id, cwd, path)

    async def move(self, session: Session, agent: Agent, options: ResumeOptions) -> Ready:
        """Go on in a new session. It is made before its file can be seen, so the follower finds nothing to add."""
        await self._sync.refresh(session)
        session = await self._reader.get(session.id)
        cwd = options.folder_for(session)
        messages = await self._handoffs.messages(session, options.budget, is_move=True)
        now = times.now()
        conversation = Conversation(
            SPECS[agent.name].new_conversation_id(now), cwd, session.settled_title, now, messages
        )
        async with self._drafting(conversation.id, agent, conversation, options) as drafted:
            change = _begin_moved_session(session, agent, conversation)
            change.record(drafted.event)
            await self._writer.create(change)
        return Ready(conversation.id, agent, conversation.id, cwd, drafted.path, messages)

    async def _write_back(
        self, session: Session, source: events.Sourced, agent: Agent, cwd: str, options: ResumeOptions
    ) -> Ready:
        messages = await self._handoffs.messages(session, options.budget, is_move=False)
        former_paths = tuple(Path(cursor.place) for cursor in reversed(session.cursors))
        conversation = Conversation(source.id, cwd, source.title, times.now(), messages, former_paths)
        async with self._drafting(session.id, agent, conversation, options) as drafted:
            await self._writer.record(session.id, drafted.event)
        return Ready(session.id, agent, source.id, cwd, drafted.path, messages)

    async def _is_behind_at(self, session: Session, agent: Agent, place: str) -> bool:
        async with self._sync.places() as places:
            feed = await places.feed_at(place)
            return feed is not None and await self._is_behind(session, agent, feed)

    async def _is_behind(self, session: Session, agent: Agent, feed: Feed) -> bool:
        """The session may have gone on in a copy of the agent's transcript, or through the agent's SDK."""

        def compare(history: StoredHistory) -> bool:
            with closing(StagedTranscript(SPECS[agent.name], feed)) as staged:
                return Coverage(feed.place, staged.items()).is_behind(history)

        try:
            return await self._reader.read(session.id, compare)
        except Unreadable:
            return True

    async def _check_is_whole_there(self, session: Session, agent: Agent, options: ResumeOptions) -> None:
        """Refuse to open a transcript that is behind, of an agent for which no other can be written."""
        home = agent.home(options.environ)
        own_places = [cursor.place for cursor in session.cursors if Path(cursor.place).is_relative_to(home)]
        if own_places and await self._is_behind_at(session, agent, own_places[-1]):
            raise Conflict(f"{agent.label}'s own copy of {session.id} lacks messages; {_ADVICE_TO_MOVE}")

    @asynccontextmanager
    async def _drafting(
        self, session_id: str, agent: Agent, conversation: Conversation, options: ResumeOptions
    ) -> AsyncGenerator[_Drafted]:
        """Write a transcript out of sight. The block stores the event, and then the file appears."""
        spec = SPECS[agent.name]
        conversation = conversation._replace(messages=await asyncio.to_thread(spec.acceptable, conversation.messages))

        def read_back(path: Path) -> events.WrittenOut:
            with closing(StagedTranscript(spec, self._feed_of(path))) as staged:
                return handoff.written_out(session_id, match_originals(staged.items(), conversation.messages))

        with closing(await asyncio.to_thread(_draft, agent, conversation, options.environ)) as draft:
            yield _Drafted(await asyncio.to_thread(read_back, draft.path), draft.destination)
            await asyncio.to_thread(draft.publish)
        await self._sync.take(self._feed_of(draft.destination), spec, is_followed=True)

    def _feed_of(self, path: Path) -> FileFeed:
        return FileFeed(self._sync.growing_source(path))


def _key_to_resume_by(agent: Agent, session: Session, source: events.Sourced) -> str | None:
    """The key, for an agent that resumes by one, if the session still has it and it cannot pass for an option."""
    key = source.key
    if session.host and not session.cursors:
        # The agent on this machine has another conversation under that key, or none.
        return None
    if SPECS[agent.name].resumes_by_key and key and key == session.key and key[0].isalnum():
        return key
    return None


def _has_folder_elsewhere(session: Session) -> bool:
    """Whether it was pulled from a machine with other folders, and has not been resumed here."""
    return bool(session.host and session.cwd and not session.cursors and not os.path.isdir(session.cwd))


def _writer_of(agent: Agent) -> Writer:
    writer = SPECS[agent.name].writer
    assert writer, "every move target has a writer"
    return writer


def _draft(agent: Agent, conversation: Conversation, environ: Mapping[str, str]) -> Draft:
    writer = _writer_of(agent)
    try:
        return Draft(writer.destination(environ, conversation), writer.records(environ, conversation))
    except OSError as error:
        raise Unavailable(f"cannot write a transcript for {agent.label}: {error}") from error


def _begin_moved_session(parent: Session, agent: Agent, conversation: Conversation) -> Change:
    change = Change(Session(conversation.id), conversation.now)
    header = events.Header(
        events.LOG_FORMAT,
        conversation.id,
        agent=agent.name,
        parent_id=parent.id,
        relation="move",
        parent_seq=parent.last_seq,
        cwd=conversation.cwd,
    )
    change.record(header)
    lifecycle.start(change, change.now)
    source = events.Sourced(agent.name, conversation.id, conversation.cwd, parent.id, "move", parent.settled_title)
    record_source(change, with_repository(source), (SPECS[agent.name].source_id(conversation.id),))
    return change
