"""Making a conversation ready for an agent to resume: finding its file, writing it back, or moving it to another."""

import asyncio
import os
import re
import uuid
from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...protocol import times
from ...protocol.agents import AGENTS, MOVE_TARGETS, Agent
from ...protocol.errors import Invalid, TooLarge, Unavailable
from ...protocol.jsontext import Object
from ...state.agents import handoff
from ...state.agents.sync import describe
from ...state.compaction.summary import OUR_TAGS
from ...state.context.builder import Builder, Request
from ...state.log import events
from ...state.log.messages import Message, seq_of
from ...state.sessions import lifecycle
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...state.tokens.counter import ESTIMATE
from ...storage.agents.draft import Draft, match_originals
from ...storage.agents.feeds import FileFeed
from ...storage.agents.registry import SPECS
from ...storage.agents.staged import StagedTranscript
from ...storage.agents.writer import Conversation, Writer
from ...storage.log.history import StoredHistory
from ..compaction.summaries import Summaries
from ..sessions.lineage import lineage
from ..sessions.loader import Sessions
from .sync import TranscriptSync

# It comes from a transcript, and goes into a file's name and a command line.
_SAFE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}")
# What the logs before a move keep of the budget, however much was said after it.
_EARLIER_SHARE = 0.3


class Wish(NamedTuple):
    environ: Mapping[str, str]
    budget: int | None
    # The folder that was asked for, and the one to use if the session has none that exists.
    cwd: str | None
    fallback_cwd: str


class Resumer:
    def __init__(self, sessions: Sessions, sync: TranscriptSync, summaries: Summaries) -> None:
        self._sessions, self._sync, self._summaries = sessions, sync, summaries
        # Two calls at once would each find the agent's file gone.
        self._writing_back = asyncio.Lock()

    async def reopen(self, session: Session, source: events.Sourced, wish: Wish) -> Object:
        agent = AGENTS.get(source.agent)
        others = f"move it to an agent with --in {'|'.join(MOVE_TARGETS)}"
        if (
            agent
            and SPECS[agent.name].resumes_by_key
            and (key := source.key)
            and key == session.key
            and key[0].isalnum()
        ):
            return _answer(session, agent, key, wish.cwd or _existing(session.cwd) or wish.fallback_cwd)
        if agent is None or not agent.is_move_target:
            raise Invalid(f"{agent.label if agent else source.agent} cannot reopen {session.id}; {others}")
        if source.relation == "subagent":
            raise Invalid(f"{session.id} is a sub-agent's; resume its parent {session.parent_id}, or {others}")
        cwd = session.cwd if session.cwd and os.path.isabs(session.cwd) else wish.fallback_cwd
        if not _SAFE_ID.fullmatch(source.id) or wish.cwd not in (None, cwd):
            return await self.move(session, agent, wish)
        async with self._writing_back:
            if path := await asyncio.to_thread(_writer_of(agent).find_transcript, wish.environ, source.id):
                if session.binding and await self._is_behind(session, agent, path):
                    return await self.move(session, agent, wish)
                return _answer(session, agent, source.id, cwd, path)
            messages = await self._messages(session, wish.budget, is_move=False)
            former = tuple(Path(cursor.place) for cursor in reversed(session.cursors))
            conversation = Conversation(source.id, cwd, source.title, times.now(), messages, former)
            async with (
                self._writing(session.id, agent, conversation, wish) as (written, path),
                self._sessions.changing(session.id) as change,
            ):
                change.record(written)
        return _answer(change.session, agent, source.id, cwd, path) | _written(messages)

    async def _is_behind(self, session: Session, agent: Agent, path: Path) -> bool:
        """The turns of an SDK session that was resumed from here never reach the file that it began."""

        def lacks_the_last(history: StoredHistory) -> bool:
            last = next((message["id"] for message in history.backward() if "id" in message), None)
            with closing(StagedTranscript(SPECS[agent.name], FileFeed(self._sync.source(path)))) as staged:
                return last is not None and last not in staged.message_ids

        return await self._sessions.read(session.id, lacks_the_last)

    async def move(self, session: Session, agent: Agent, wish: Wish) -> Object:
        """The new session is made before the file can be seen, so the follower finds it with nothing to add."""
        await self._sync.refresh(session)
        session = await self._sessions.get(session.id)
        cwd = wish.cwd or _existing(session.cwd) or wish.fallback_cwd
        messages = await self._messages(session, wish.budget, is_move=True)
        conversation = Conversation(str(uuid.uuid4()), cwd, session.title, times.now(), messages)
        change = Change(Session(conversation.id), conversation.now)
        async with self._writing(conversation.id, agent, conversation, wish) as (written, path):
            change.record(
                events.Header(
                    events.LOG_FORMAT, conversation.id, None, agent.name, session.id, "move", session.last_seq, cwd
                )
            )
            lifecycle.start(change, change.now)
            source = events.Sourced(agent.name, conversation.id, cwd, session.id, "move", session.title)
            describe(change, source, (SPECS[agent.name].source_id(conversation.id),))
            change.record(written)
            await self._sessions.create(change, change.lines)
        moved = await self._sessions.get(conversation.id)
        return _answer(moved, agent, conversation.id, cwd, path) | _written(messages)

    @asynccontextmanager
    async def _writing(
        self, session_id: str, agent: Agent, conversation: Conversation, wish: Wish
    ) -> AsyncGenerator[tuple[events.WrittenOut, Path]]:
        """The block records the event. Then the file appears."""
        writer, spec = _writer_of(agent), SPECS[agent.name]

        def draft() -> Draft:
            try:
                return Draft(writer.destination(wish.environ, conversation), writer.records(wish.environ, conversation))
            except OSError as error:
                raise Unavailable(f"cannot write a transcript for {agent.label}: {error}") from error

        def read_back(path: Path) -> events.WrittenOut:
            with closing(StagedTranscript(spec, FileFeed(self._sync.source(path)))) as staged:
                return handoff.written_out(session_id, match_originals(staged.items(), conversation.messages))

        with closing(await asyncio.to_thread(draft)) as made:
            yield await asyncio.to_thread(read_back, made.path), made.destination
            await asyncio.to_thread(made.publish)
        await self._sync.take(FileFeed(self._sync.source(made.destination)), spec, is_followed=True)

    async def _messages(self, session: Session, budget: int | None, is_move: bool) -> list[Message]:
        histories = await lineage(self._sessions, session.id)
        # The agent's own prompt and tools need room too, and so does what is yet to be said.
        left = budget = self._sessions.settings(session).context_window // 2 if budget is None else budget
        whence = AGENTS.get(session.agent or "")
        opening = [handoff.preface([one.session for one in histories], whence and whence.label)] * is_move
        left -= ESTIMATE.messages(opening)
        messages: list[Message] = []
        while histories:
            history = histories.pop()
            earlier = sum(one.session.calibrated(one.session.total_tokens) for one in histories)
            share = max(0, left - min(earlier, int(left * _EARLIER_SHARE)))
            part = await self._sessions.off_loop(partial(self._context, share, is_move), history)
            left -= history.session.calibrated(ESTIMATE.messages(part))
            messages[:0] = handoff.marked(history.session, part)
        if not any(one["role"] == "assistant" or "origin" not in one for one in messages):
            if session.message_count or session.relation == "move":
                raise TooLarge(f"nothing of {session.id} fits in {budget} tokens; raise the budget")
            raise Invalid(f"{session.id} has no messages to resume")
        return list(handoff.finished(opening + messages, times.now()))

    def _context(self, budget: int, is_move: bool, history: StoredHistory) -> list[Message]:
        session = handoff.without_noise(history)
        if not is_move:
            # Our compactions never change what a session's own agent has.
            session.compaction = None
        history, settings = history.seen_as(session), self._sessions.settings(session)
        request = Request(
            budget=budget,
            counter=ESTIMATE,
            scale=session.calibration.scale,
            summary_tokens=settings.summary_room,
            top_up=False,
            summarize=partial(self._summaries.for_context, history),
            prepare=handoff.prepare,
        )
        return Builder(history, request).build()


def _writer_of(agent: Agent) -> Writer:
    writer = SPECS[agent.name].writer
    assert writer, "every move target has a writer"
    return writer


def _existing(folder: str | None) -> str | None:
    """As the agent will see it, which is with its links resolved."""
    return os.path.realpath(folder) if folder and os.path.isabs(folder) and os.path.isdir(folder) else None


def _answer(session: Session, agent: Agent, name: str, cwd: str, path: Path | None = None) -> Object:
    return {
        "session": session.entry(),
        "agent": agent.name,
        "commands": SPECS[agent.name].resume_commands(name, path),
        "cwd": cwd,
        "path": path and str(path),
        "written": None,
    }


def _written(messages: list[Message]) -> Object:
    summarized = any(not seq_of(one) and str(one["content"]).startswith(OUR_TAGS[0]) for one in messages)
    return {"written": {"messages": len(messages), "tokens": ESTIMATE.messages(messages), "summarized": summarized}}
