"""Methods that bound what a model sees."""

from functools import partial

from ...protocol import methods
from ...protocol.jsontext import Object
from ...protocol.settings import check_request
from ...state.context import Builder, Request
from ...state.providers import FORMATS
from ...state.recalled import Recall
from ...state.terms import question_terms
from ...state.tokens import ESTIMATE
from ...storage.history import StoredHistory
from .calls import Call, handles
from .searching import best

# Beyond any model's window. It bounds the memory that one reply can take.
_LARGEST_BUDGET = 10_000_000
_MOST_RECALLED = 200


@handles(methods.Compact)
async def compact(call: Call, params: methods.Compact) -> Object:
    check_request(params.settings, "compaction")
    given = {name: value for name, value in params.settings.items() if value is not None}
    return await call.services.compactor.compact(await call.sessions.id_of(params.session), given)


@handles(methods.BuildContext)
async def build_context(call: Call, params: methods.BuildContext) -> Object:
    shape, session_id = FORMATS[params.format], (await call.sessions.get(params.session)).id
    ranked = await call.services.search.recall(session_id, params.query) if params.query else []
    meter = await call.services.tokenizers.meter(call.sessions.defaults().tokenizer)

    def build(history: StoredHistory) -> Object:
        settings = call.sessions.settings(history.session)
        budget = min(settings.context_window if params.budget is None else params.budget, _LARGEST_BUDGET)
        request = Request(
            budget=max(0, budget - shape.overhead_tokens),
            meter=meter,
            scale=history.session.calibration.scale if meter is ESTIMATE else 1,
            summary_tokens=settings.summary_room,
            # From the trigger up, the room that a compaction leaves is the point of it.
            top_up=budget < settings.trigger_tokens,
            summarize=partial(call.services.summaries.for_context, history),
            prepare=shape.prepare,
        )
        recall = Recall(question_terms(params.query or ""), best(history, ranked, _MOST_RECALLED))
        messages = Builder(history, request).build(recall if ranked else None)
        tokens = round(meter.messages(messages) * request.scale) + (shape.overhead_tokens if messages else 0)
        return shape.render(messages) | {"tokens": tokens}

    return await call.sessions.read(session_id, build)
