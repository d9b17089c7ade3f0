"""The filters by which several methods choose sessions, as the catalog takes them."""

from typing import Protocol

from ...protocol.globs import KeyGlob
from ...protocol.results.sessions import Status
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


def statuses_of(status: Status | list[Status] | None) -> list[str]:
    return [status] if isinstance(status, str) else list(status or ())
