"""Choosing the messages of a transcript that is written for an agent, within a budget."""

from functools import partial

from ...protocol import times
from ...protocol.agents import AGENTS
from ...protocol.errors import Invalid, TooLarge
from ...state.agents import handoff
from ...state.context.builder import Builder, Request
from ...state.log.messages import Message
from ...state.sessions.session import Session
from ...storage.log.history import StoredHistory
from ..compaction.summaries import Summaries
from ..runtime.config import LiveConfig
from ..sessions.lineage import lineage
from ..sessions.reader import SessionReader

# What the logs before a move keep of the budget, however much was said after it.
_EARLIER_SHARE = 0.3


class HandoffBuilder:
    """A context of each log that a conversation has been in, put together as one."""

    def __init__(self, reader: SessionReader, config: LiveConfig, summaries: Summaries) -> None:
        self._reader = reader
        self._config = config
        self._summaries = summaries

    async def messages(self, session: Session, budget: int | None, is_move: bool) -> list[Message]:
        if budget is None:
            # The agent's own prompt and tools need room too, and so does what is yet to be said.
            budget = self._config.settings_of(session).context_window // 2
        histories = await lineage(self._reader, session.id)
        opening = [_preface(session, histories)] if is_move else []
        messages = await self._fit(histories, budget - handoff.COUNTER.messages(opening), is_move)

        has_conversation = any(message["role"] == "assistant" or "origin" not in message for message in messages)
        if has_conversation:
            return list(handoff.finalize(opening + messages, times.now()))
        if session.message_count or session.relation == "move":
            raise TooLarge(f"nothing of {session.id} fits in {budget} tokens; raise the budget")
        raise Invalid(f"{session.id} has no messages to resume")

    async def _fit(self, histories: list[StoredHistory], tokens_left: int, is_move: bool) -> list[Message]:
        """The latest log is served first, and leaves a share for those before it."""
        messages: list[Message] = []
        for number, history in reversed(list(enumerate(histories))):
            earlier_tokens = sum(_size_of(earlier.session) for earlier in histories[:number])
            reserved = min(earlier_tokens, int(tokens_left * _EARLIER_SHARE))
            share = max(0, tokens_left - reserved)
            part = await self._reader.in_thread(partial(self._context, share, is_move), history)
            tokens_left -= history.session.calibrated(handoff.COUNTER.messages(part))
            messages[:0] = handoff.mark_session(history.session, part)
        return messages

    def _context(self, budget: int, is_move: bool, history: StoredHistory) -> list[Message]:
        session = handoff.without_noise(history)
        if not is_move:
            # Our compactions never change what a session's own agent has.
            session.compaction = None
        history = history.seen_as(session)
        request = Request(
            budget=budget,
            counter=handoff.COUNTER,
            scale=session.calibration.scale,
            summary_tokens=self._config.settings_of(session).summary_token_limit,
            top_up=False,
            summarize=partial(self._summaries.for_context, history),
            prepare=handoff.prepare,
        )
        return Builder(history, request).build()


def _preface(session: Session, histories: list[StoredHistory]) -> Message:
    agent = AGENTS.get(session.agent or "")
    return handoff.preface([history.session for history in histories], agent.label if agent else None)


def _size_of(session: Session) -> int:
    return session.calibrated(session.conversation_tokens)
