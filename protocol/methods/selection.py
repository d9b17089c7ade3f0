"""The methods by which many sessions are changed: they are listed, and then each is changed unless it is spared."""

from typing import Annotated

from ..results import selection as results
from ..results.selection import Verb
from .declaration import Cursor, Id, PageSize, Params, ShortText, declared, doc
from .sessions import AgentFilter, BeforeFilter, CwdFilter, KeyFilter, SinceFilter, StatusFilter


@declared("selection.list")
class ListSelection(Params[results.Choices], frozen=True):
    """What a verb would do to the sessions that a [selector](selecting.md) chooses. It needs at least one filter."""

    verb: Annotated[Verb, doc("What is to be done to them.")]
    key: KeyFilter = None
    agent: AgentFilter = None
    status: StatusFilter = None
    cwd: CwdFilter = None
    since: SinceFilter = None
    before: BeforeFilter = None
    limit: PageSize = 100
    cursor: Cursor = None


@declared("selection.apply", repeatable=False)
class ApplySelection(Params[results.Applied], frozen=True):
    """Change one session that `selection.list` gave, unless it is to be spared by now, or has been used since."""

    verb: Annotated[Verb, doc("As in the list.")]
    session: Annotated[Id, doc("Its id.")]
    stamp: Annotated[ShortText, doc("As it was listed.")]
    status: Annotated[
        StatusFilter, doc("As in the list. `delete` takes sessions in these states, and archived ones.")
    ] = None
