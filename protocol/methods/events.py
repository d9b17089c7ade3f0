"""The methods that subscribe to changes."""

from typing import Annotated

from msgspec import Meta

from ..limits import TEXT_CHARACTERS
from ..results import events as results
from ..results.sessions import Nothing
from .declaration import Name, Params, declared, doc


@declared("events.subscribe", own_connection=True)
class Subscribe(Params[results.Subscribed], frozen=True):
    """From now on, send each new log line as an `event` notification, `{session, line}`."""

    session: Annotated[Name | None, doc("One session's id or key. The default is all sessions.")] = None
    lines: Annotated[
        bool, doc("If false, send only `change`, `{session}`, and also when one is imported or deleted.")
    ] = True
    resumable: Annotated[bool, doc("For all sessions: also give a `position`, from which to catch up later.")] = False
    position: Annotated[
        Annotated[str, Meta(min_length=1, max_length=TEXT_CHARACTERS)] | None,
        doc("An earlier subscription's. `written` then has the sessions that were written since."),
    ] = None


@declared("events.unsubscribe", own_connection=True)
class Unsubscribe(Params[Nothing], frozen=True):
    """End this connection's subscriptions."""
