"""Contexts in the providers' formats, built with no daemon."""

from sessiond.daemon.sessions.admission import normalize_batch
from sessiond.state.context.builder import Builder, Request
from sessiond.state.context.providers.formats import FORMATS
from sessiond.state.tokens.counter import ESTIMATE
from support.history import MemoryHistory


def text(content, **fields):
    return {"type": "text", "text": content, **fields}


def rendered(format_name, *given, budget=1_000_000):
    """The context of a conversation that is appended as it is given."""
    history = MemoryHistory(*normalize_batch(given))
    shape = FORMATS[format_name]
    request = Request(
        budget=budget,
        counter=ESTIMATE,
        scale=1,
        summary_tokens=50,
        top_up=False,
        summarize=lambda seq, limit: "What came before.",
        prepare=shape.prepare,
    )
    return shape.render(shape.reconcile(Builder(history, request).build(), history))
