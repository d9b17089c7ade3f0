"""Putting a context together: the conversation or one agent's slice of it, its notes, and what memory has for it."""

import asyncio
from collections import OrderedDict
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from ...protocol.methods import context as context_methods
from ...protocol.results.memory import MemoryItem
from ...state import memory as remembering
from ...state.context.agent_view import Slice
from ...state.context.builder import Builder, Request
from ...state.context.providers import FORMATS
from ...state.context.recall import Recall, best
from ...state.log.messages import Message, is_prompt, text_of
from ...state.search.terms import question_terms
from ...state.sessions.session import Session
from ...state.tokens.counter import ESTIMATE, TokenCounter
from ...storage.log.history import StoredHistory
from ...storage.memory import agent_notes
from ..compaction.summaries import Summaries
from ..index.indexer import Search
from ..memory.learner import Memory
from ..sessions.loader import Sessions
from .tokenizers import Tokenizers

# Beyond any model's window. It bounds the memory that one reply can take.
_LARGEST_BUDGET = 10_000_000
_MOST_RECALLED = 200
# Of the budget, the most that each takes. A small budget has more of it for memory, or none would fit.
_NOTES_SHARE, _MEMORY_SHARES, _ENOUGH_MEMORY_TOKENS = 0.25, (0.15, 0.4), 300
_VERDICTS_SHARE = 0.15
_PROMPT_REACH = 500
_SLICES_KEPT = 64


class Built(NamedTuple):
    messages: list[Message]
    budget: int
    tokens: int


class _Extras(NamedTuple):
    ranked: list[int]
    # None if the session has no scope.
    memories: list[MemoryItem] | None
    notes_name: str
    notes: str


class Contexts:
    def __init__(
        self,
        sessions: Sessions,
        summaries: Summaries,
        search: Search,
        memory: Memory,
        tokenizers: Tokenizers,
        notes_folder: Path,
    ) -> None:
        self._sessions, self._summaries, self._search, self._memory = sessions, summaries, search, memory
        self._tokenizers, self.notes_folder = tokenizers, notes_folder
        self._slices: OrderedDict[tuple[str, str], tuple[object, Slice]] = OrderedDict()
        self._lock = Lock()

    def forget(self, session_id: str) -> None:
        with self._lock:
            for name in [name for name in self._slices if name[0] == session_id]:
                del self._slices[name]

    def _sliced(self, history: StoredHistory, agent: str | None) -> StoredHistory:
        """Only what is new since the last time is read."""
        if agent is None:
            return history
        session = history.session
        with self._lock:
            mark, known = self._slices.pop((session.id, agent), (None, Slice()))
        if known.through > session.last_seq or mark != _mark(session, known.through):
            known = Slice()
        known = known.extended(history, agent)
        with self._lock:
            self._slices[session.id, agent] = _mark(session, known.through), known
            if len(self._slices) > _SLICES_KEPT:
                self._slices.popitem(last=False)
        return history.seen_as(known.of(history, agent))

    async def _extras(self, session: Session, params: context_methods.BuildContext) -> _Extras:
        def last_prompt(history: StoredHistory) -> str:
            latest = islice(self._sliced(history, params.agent).backward(), _PROMPT_REACH)
            return next((text_of(one) for one in latest if is_prompt(one) or "delegation" in one), "")

        settings, memories = self._sessions.settings(session), None
        if scope := settings.memory_scope:
            await self._memory.settle(scope)
            terms = question_terms(params.query or await self._sessions.read(session.id, last_prompt))
            memories = (await self._memory.recall(scope, terms, any_term=True))[0]
        name = params.agent or session.agent or session.key or ""
        notes = (
            await asyncio.to_thread(agent_notes.read, self.notes_folder, name)
            if settings.agent_notes and name
            else None
        )
        return _Extras(
            await self._search.recall(session.id, params.query) if params.query else [], memories, name, notes or ""
        )

    async def build(self, session: Session, params: context_methods.BuildContext) -> Built:
        counter = await self._tokenizers.counter(self._sessions.defaults().tokenizer)
        return await self._sessions.read(
            session.id, partial(self._build, params, counter, await self._extras(session, params))
        )

    def _build(
        self, params: context_methods.BuildContext, counter: TokenCounter, extras: _Extras, history: StoredHistory
    ) -> Built:
        history, shape = self._sliced(history, params.agent), FORMATS[params.format]
        settings = self._sessions.settings(history.session)
        budget = min(settings.context_window if params.budget is None else params.budget, _LARGEST_BUDGET)
        request = Request(
            budget=max(0, budget - shape.overhead_tokens),
            counter=counter,
            scale=history.session.calibration.scale if counter is ESTIMATE else 1,
            summary_tokens=settings.summary_room,
            # From the trigger up, the room that a compaction leaves is the point of it.
            top_up=budget < settings.trigger_tokens,
            summarize=partial(self._summaries.for_context, history),
            prepare=shape.prepare,
        )
        builder = Builder(history, request)
        notes = remembering.notes_message(counter, extras.notes_name, extras.notes, int(builder.room * _NOTES_SHARE))
        # Memory's room is the same whatever it recalls, or the front of the context would move with each prompt.
        least, most = (int(builder.room * share) for share in _MEMORY_SHARES)
        room = min(max(least, min(most, _ENOUGH_MEMORY_TOKENS)), settings.memory_recall_characters)
        verdicts = remembering.verdicts_message(counter, history, int(builder.room * _VERDICTS_SHARE))
        memory = remembering.quoted(counter, extras.memories or (), room)
        kept_free = 0 if extras.memories is None else room - counter.messages(memory)
        builder.room -= counter.messages([*notes, *verdicts, *memory]) + kept_free
        recall = Recall(question_terms(params.query or ""), best(history, extras.ranked, _MOST_RECALLED))
        messages = builder.build(recall if extras.ranked else None)
        if kept_free and (not messages or messages[-1].get("_sd", {}).get("clipped")):
            builder.room += kept_free
            messages = builder.build(recall if extras.ranked else None)
        messages = remembering.placed(messages, notes, memory + verdicts)
        return Built(
            messages,
            budget,
            round(counter.messages(messages) * request.scale) + (shape.overhead_tokens if messages else 0),
        )


def _mark(session: Session, through: int) -> object:
    return session.abandoned_through(through), session.revision(through)
