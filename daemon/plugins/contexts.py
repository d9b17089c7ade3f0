"""`plugin.context`."""

from dataclasses import replace
from functools import partial

from ...protocol.methods.context import BuildContext
from ...protocol.methods.plugins import LayOutContext
from ...protocol.results.plugins import PluginContext
from ...protocol.settings import Settings
from ...state import plugins
from ...state.sessions.change import Change
from ...state.sessions.plugin_turns import FINISHED, INTERRUPTED
from ...state.sessions.resets import since_reset
from ...state.sessions.session import Session
from ...state.sessions.settings import specific_value
from ...state.tokens.counter import ESTIMATE
from ..context.builder import ContextBuilder
from ..records.briefs import Briefs
from ..rpc.handler import Caller, handles
from ..runtime.config import LiveConfig
from ..sessions.reader import SessionReader
from ..sessions.writer import SessionWriter

_BRIEF_SHARE = 0.25
_LARGEST_BRIEF_TOKENS = 4000
# A smaller brief would be little more than its heading.
_SMALLEST_BRIEF_TOKENS = 250


class LayoutMethod:
    """The handler of `plugin.context`."""

    def __init__(
        self, reader: SessionReader, writer: SessionWriter, config: LiveConfig, builder: ContextBuilder, briefs: Briefs
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._config = config
        self._builder = builder
        self._briefs = briefs

    @handles(LayOutContext)
    async def lay_out(self, params: LayOutContext, caller: Caller) -> PluginContext:
        session = since_reset(await self._reader.get(params.session))
        turn = await self._reader.in_thread(plugins.last_turn, self._reader.history(session))
        budget = plugins.window_of(session, self._config.policy, params.budget)

        brief = None
        brief_tokens = min(int(budget * _BRIEF_SHARE), _LARGEST_BRIEF_TOKENS)
        was_interrupted = params.with_brief and await self._note_interruption(session, turn)
        # A heartbeat is not asked to take up work that the user may have stopped.
        if was_interrupted and not turn.is_before_heartbeat and brief_tokens >= _SMALLEST_BRIEF_TOKENS:
            brief = (await self._briefs.write(session.id, brief_tokens, partial(_before_prompt, turn))).text
            budget -= ESTIMATE.text(brief)

        view = _before_prompt(turn, session)
        request = BuildContext(session.id, budget)
        built = await self._builder.build_view(view, self._settings_of(session, budget), request)
        layout = await self._reader.in_thread(partial(plugins.layout_of, built.messages), self._reader.history(view))
        return {"layout": layout, "brief": brief}

    async def _note_interruption(self, session: Session, turn: plugins.LastTurn) -> bool:
        """Whether the turn was interrupted. If so, it has a checkpoint that says where."""
        if turn.looks_finished:
            return False
        noted = await self._reader.in_thread(partial(plugins.noted_outcome, turn=turn), self._reader.history(session))

        def rule(change: Change) -> None:
            change.record(turn.checkpoint(INTERRUPTED, change.session))

        if noted is None:
            await self._writer.update(session.id, rule)
        return noted != FINISHED

    def _settings_of(self, session: Session, budget: int) -> Settings:
        settings = self._config.settings_of(session)
        # Strangers may chat with the agent, so memory that all sessions share is not for it.
        memory_scope = specific_value(session, self._config.policy, "memory_scope")
        return replace(settings, context_window=budget, memory_scope=memory_scope)


def _before_prompt(turn: plugins.LastTurn, session: Session) -> Session:
    return plugins.up_to(since_reset(session), turn.through)
