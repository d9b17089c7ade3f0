"""The method that says what the timers and retention will do."""

from typing import Annotated

from msgspec import Meta, field

from ..limits import LIST_ITEMS
from ..results import forecast as results
from .declaration import Cursor, Fields, Params, ShortText, declared, doc
from .sessions import AgentFilter, BeforeFilter, CwdFilter, KeyFilter, SinceFilter, StatusFilter


@declared("session.forecast")
class Forecast(Params[results.Forecast], frozen=True):
    """The steps that are due within a time if nothing else happens, earliest first. It changes nothing."""

    within: Annotated[ShortText, doc("A duration, such as `24h`.")]
    settings: Annotated[
        Fields, doc("Give only the steps that would differ with these [on trial](lifecycle.md#what-comes-next).")
    ] = field(default_factory=dict)
    key: KeyFilter = None
    agent: AgentFilter = None
    status: StatusFilter = None
    cwd: CwdFilter = None
    since: SinceFilter = None
    before: BeforeFilter = None
    limit: Annotated[int, Meta(ge=1, le=LIST_ITEMS), doc("The size of a page.")] = 100
    cursor: Cursor = None
