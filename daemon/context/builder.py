"""Putting a context together: the conversation, the agent's notes, and what recall and memory have for it."""

import asyncio
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ...protocol.errors import TooLarge
from ...protocol.methods.context import BuildContext
from ...protocol.results.memory import MemoryItem
from ...protocol.settings import Settings
from ...state.context.builder import Builder, Request
from ...state.context.extras import insert_extras, memory_message, notes_message, verdicts_message
from ...state.context.providers.formats import FORMATS
from ...state.context.recall import Recall, read_ranked
from ...state.log.messages import Message, is_prompt, text_of
from ...state.search.terms import question_terms
from ...state.sessions.resets import since_reset
from ...state.sessions.session import Session
from ...state.tokens.counter import CAUTIOUS, ESTIMATE, TokenCounter
from ...storage.log.history import StoredHistory
from ...storage.memory import agent_notes
from ..compaction.summaries import Summaries
from ..memory.learner import Learner
from ..memory.recall import MemoryRecall
from ..runtime.config import LiveConfig
from ..search.recall import SessionRecall
from ..sessions.reader import SessionReader
from .agent_views import AgentViews
from .tokenizers import Tokenizers

# Beyond any model's window. It bounds the memory that one reply can take.
_LARGEST_BUDGET = 10_000_000
_MOST_RECALLED = 200
# How far back to look for the prompt that memory is asked about.
_PROMPT_REACH = 500
# Of the budget, the most that each takes.
_NOTES_SHARE = 0.25
_VERDICTS_SHARE = 0.15
_MEMORY_SHARE = 0.15
# A small budget gives memory a larger share, up to so many tokens, or no item would fit.
_SMALL_MEMORY_SHARE = 0.4
_ENOUGH_MEMORY_TOKENS = 300


class BuiltContext(NamedTuple):
    """A context's messages in our own shape, the budget that it was built for, and the tokens that it takes."""

    messages: list[Message]
    budget: int
    tokens: int


class _Inputs(NamedTuple):
    """What a context draws on beside the log. It is gathered first, since the building itself runs in a thread."""

    counter: TokenCounter
    # The seqs that bear on the query, best first.
    ranked_seqs: list[int]
    # None if the session has no memory scope.
    memories: list[MemoryItem] | None
    agent_name: str
    notes: str


class ContextBuilder:
    """The service that gathers a context's inputs, and has `state.context` fit them into the budget."""

    def __init__(
        self,
        reader: SessionReader,
        config: LiveConfig,
        summaries: Summaries,
        recall: SessionRecall,
        memory: MemoryRecall,
        learner: Learner,
        tokenizers: Tokenizers,
        views: AgentViews,
        notes_folder: Path,
    ) -> None:
        self._reader = reader
        self._config = config
        self._summaries = summaries
        self._recall = recall
        self._memory = memory
        self._learner = learner
        self._tokenizers = tokenizers
        self._views = views
        self._notes_folder = notes_folder

    async def build(self, session: Session, params: BuildContext) -> BuiltContext:
        settings = self._config.settings_of(session)
        inputs = await self._inputs(session, settings, params)

        def build_from(history: StoredHistory) -> BuiltContext:
            return self._build(params, settings, inputs, history.seen_as(since_reset(history.session)))

        return await self._reader.read(session.id, build_from)

    async def build_view(self, view: Session, settings: Settings, params: BuildContext) -> BuiltContext:
        """Build the context of a session from which the caller has hidden some, with settings of the caller's."""
        inputs = await self._inputs(view, settings, params)
        return await self._reader.in_thread(partial(self._build, params, settings, inputs), self._reader.history(view))

    async def _inputs(self, session: Session, settings: Settings, params: BuildContext) -> _Inputs:
        agent_name = params.agent or session.agent or session.key or ""
        return _Inputs(
            counter=await self._tokenizers.counter(self._config.defaults.tokenizer),
            memories=await self._memories(session, params, settings.memory_scope) if settings.memory_scope else None,
            ranked_seqs=await self._ranked_seqs(session, params.query) if params.query else [],
            agent_name=agent_name,
            notes=await self._notes(agent_name) if settings.agent_notes and agent_name else "",
        )

    async def _ranked_seqs(self, session: Session, query: str) -> list[int]:
        answer = await self._recall.ranked_seqs(session.id, query)
        return answer.result

    async def _memories(self, session: Session, params: BuildContext, scope: str) -> list[MemoryItem]:
        await self._learner.settle(scope)
        question = params.query or await self._reader.read(session.id, partial(self._last_prompt, params.agent))
        recalled = await self._memory.bearing_on(scope, question)
        return recalled["items"]

    def _last_prompt(self, agent: str | None, history: StoredHistory) -> str:
        for message in islice(self._views.as_seen_by(agent, history).backward(), _PROMPT_REACH):
            if is_prompt(message) or "delegation" in message:
                return text_of(message)
        return ""

    async def _notes(self, agent_name: str) -> str:
        return await asyncio.to_thread(agent_notes.read, self._notes_folder, agent_name) or ""

    def _build(self, params: BuildContext, settings: Settings, inputs: _Inputs, history: StoredHistory) -> BuiltContext:
        history = self._views.as_seen_by(params.agent, history)
        message_format = FORMATS[params.format]
        budget = min(settings.context_window if params.budget is None else params.budget, _LARGEST_BUDGET)
        calibration = history.session.calibration
        is_calibrated = inputs.counter is ESTIMATE and calibration.has_evidence
        if is_calibrated:
            # The scale compares the provider's count with the rough one, so it is safe only on a count as high.
            inputs = inputs._replace(counter=CAUTIOUS)
        request = Request(
            budget=max(0, budget - message_format.overhead_tokens),
            counter=inputs.counter,
            scale=calibration.scale if is_calibrated else 1,
            summary_tokens=settings.summary_token_limit,
            # From the trigger up, the room that a compaction leaves is the point of it.
            top_up=budget < settings.trigger_tokens,
            summarize=partial(self._summaries.for_context, history),
            prepare=message_format.prepare,
        )
        recall = None
        if inputs.ranked_seqs:
            recall = Recall(
                question_terms(params.query or ""), read_ranked(history, inputs.ranked_seqs, _MOST_RECALLED)
            )
        builder = Builder(history, request)
        messages = _fit(builder, history, inputs, recall, settings)
        if builder.lacks_question(messages):
            # The question comes before all that is only added to help with it.
            builder = Builder(history, request)
            messages = builder.build()
            if builder.lacks_question(messages):
                raise TooLarge(
                    f"a budget of {budget} leaves {round(builder.room * request.scale)} tokens beside the system and"
                    f" pinned messages of {history.session.id}, too few for its latest request; raise the budget"
                )
        messages = message_format.reconcile(messages, history)
        overhead = message_format.overhead_tokens if messages else 0
        return BuiltContext(messages, budget, round(inputs.counter.messages(messages) * request.scale) + overhead)


def _fit(
    builder: Builder, history: StoredHistory, inputs: _Inputs, recall: Recall | None, settings: Settings
) -> list[Message]:
    """Give the notes, the verdicts on flags and memory their shares, and the conversation the rest."""
    counter = inputs.counter
    notes = notes_message(counter, inputs.agent_name, inputs.notes, int(builder.room * _NOTES_SHARE))
    verdicts = verdicts_message(counter, history, int(builder.room * _VERDICTS_SHARE))
    memory_room = _memory_room(builder.room, settings)
    memory = memory_message(counter, inputs.memories or (), memory_room)
    # Memory's room is the same whatever it recalls, or the front of the context would move with each prompt.
    kept_free = 0 if inputs.memories is None else memory_room - counter.messages(memory)
    builder.room -= counter.messages([*notes, *verdicts, *memory]) + kept_free

    conversation = builder.build(recall)
    is_starved = not conversation or conversation[-1].get("_sd", {}).get("clipped")
    if kept_free and is_starved:
        builder.room += kept_free
        conversation = builder.build(recall)
    return insert_extras(conversation, notes, memory + verdicts)


def _memory_room(room: int, settings: Settings) -> int:
    usual = int(room * _MEMORY_SHARE)
    in_small_budget = min(int(room * _SMALL_MEMORY_SHARE), _ENOUGH_MEMORY_TOKENS)
    return min(max(usual, in_small_budget), settings.memory_recall_characters)
