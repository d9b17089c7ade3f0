"""The filters by which several methods choose sessions, as the catalog takes them."""

from typing import Protocol

from ...protocol import days
from ...protocol.errors import Invalid
from ...protocol.globs import KeyGlob
from ...protocol.methods.sessions import List
from ...protocol.results.sessions import Status
from ...storage.sessions.activity import Period
from ...storage.sessions.queries import END_OF_TIME, SessionFilter
from ..rpc.parameters import moment, parse_session_cursor


class Selector(Protocol):
    """The parameters of a method that chooses sessions as `session.list` does."""

    @property
    def key(self) -> str | None: ...
    @property
    def agent(self) -> str | None: ...
    @property
    def status(self) -> Status | list[Status] | None: ...
    @property
    def cwd(self) -> str | None: ...
    @property
    def since(self) -> str | None: ...
    @property
    def before(self) -> str | None: ...


def session_filter(selector: Selector, cursor: str | None = None) -> SessionFilter:
    """The sessions that a selector chooses, from a page's cursor on."""
    before = END_OF_TIME if selector.before is None else moment("before", selector.before)
    return SessionFilter(
        key=None if selector.key is None else KeyGlob(selector.key),
        agent=selector.agent,
        statuses=statuses_of(selector.status),
        cwd=selector.cwd,
        since=-END_OF_TIME if selector.since is None else moment("since", selector.since),
        below=min((before, ""), parse_session_cursor(cursor)),
    )


def period_of(params: List) -> Period | None:
    """The day that a list is for, or the time between its `since` and `before` if it has both."""
    if params.on is None:
        if params.since is None or params.before is None:
            return None
        return Period(moment("since", params.since), moment("before", params.before))
    if params.since is not None or params.before is not None:
        raise Invalid("on: give either this, or since and before")
    try:
        return Period(*days.parse_day(params.on))
    except ValueError as error:
        raise Invalid(f"on: {error}") from None


def statuses_of(status: Status | list[Status] | None) -> list[str]:
    return [status] if isinstance(status, str) else list(status or ())
