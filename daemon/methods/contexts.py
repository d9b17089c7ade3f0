"""Methods that bound what a model sees."""

from functools import partial

from ...protocol import methods
from ...protocol.jsontext import Object
from ...protocol.settings import check_request
from ...state.context import Builder
from ...state.exchanges import cost
from ...state.providers import FORMATS
from ...storage.history import StoredHistory
from .calls import Call, handles

# Beyond any model's window. It bounds the memory that one reply can take.
_LARGEST_BUDGET = 10_000_000


@handles(methods.Compact)
async def compact(call: Call, params: methods.Compact) -> Object:
    check_request(params.settings, "compaction")
    given = {name: value for name, value in params.settings.items() if value is not None}
    return await call.services.compactor.compact(await call.sessions.id_of(params.session), given)


@handles(methods.BuildContext)
async def build_context(call: Call, params: methods.BuildContext) -> Object:
    shape = FORMATS[params.format]

    def build(history: StoredHistory) -> Object:
        settings = call.sessions.settings(history.session)
        budget = min(settings.context_window if params.budget is None else params.budget, _LARGEST_BUDGET)
        summarize = partial(call.services.summaries.built_in, history)
        room = max(0, budget - shape.overhead_tokens)
        messages = Builder(history, room, settings.summary_tokens or budget, summarize, shape.prepare).build()
        return shape.render(messages) | {"tokens": cost(messages) + (shape.overhead_tokens if messages else 0)}

    return await call.sessions.read(params.session, build)
