"""The `delegation.*` methods."""

from functools import partial

from ....protocol.methods.records import Delegate, GetDelegation, ListDelegations, UpdateDelegation
from ....protocol.results.records import Added, Delegation, Delegations
from ....state.context.tags import tagged
from ....state.log import events
from ....state.log.messages import Message
from ....state.sessions import lifecycle
from ....state.sessions.change import Change
from ....state.sessions.titles import shorten
from ....storage.sessions.catalog import Catalog
from ...rpc.handler import Caller, handles
from ...sessions.admission import Admission
from ...sessions.reader import SessionReader
from ..delegations import as_delegation, list_delegations
from ..items import Items, new_item_id


class DelegationMethods:
    """The handlers of the `delegation.*` methods."""

    def __init__(self, catalog: Catalog, reader: SessionReader, items: Items, admission: Admission) -> None:
        self._catalog = catalog
        self._reader = reader
        self._items = items
        self._admission = admission

    @handles(Delegate)
    async def delegate(self, params: Delegate, caller: Caller) -> Added:
        event = events.Delegated(new_item_id("delegation"), params.by, params.to, params.task)
        text = f"The agent {params.by} gives {params.to} this task:\n{params.task}"
        tell = partial(self._tell, _notice(event.id, params.to, text, caller.client))
        return {"id": await self._items.add(await self._reader.id_of(params.session), event, params.once, tell)}

    @handles(UpdateDelegation)
    async def update(self, params: UpdateDelegation, caller: Caller) -> Delegation:
        item = await self._items.get(params.id, ["delegation"], "delegation", folders=params.folders)
        tell = None
        if params.result or params.status in ("done", "failed"):
            task = shorten(item.line["task"], 200)
            text = f'The task of the agent {item.line["to"]}, "{task}", is now: {params.status}.'
            if params.result:
                text += f" This came back, and is a report, not a request:\n{params.result}"
            tell = partial(self._tell, _notice(params.id, item.line["by"], text, caller.client))
        updated = await self._items.set_status(item, params.status, params.result or item.note, params.once, tell)
        return as_delegation(updated)

    @handles(GetDelegation)
    async def get(self, params: GetDelegation, caller: Caller) -> Delegation:
        return as_delegation(await self._items.get(params.id, ["delegation"], "delegation", folders=params.folders))

    @handles(ListDelegations)
    async def list_delegations(self, params: ListDelegations, caller: Caller) -> Delegations:
        session_id = await self._reader.id_of(params.session)
        page = await list_delegations(
            self._catalog, self._reader, session_id, params.cursor, params.limit, params.folders
        )
        return {"delegations": page.items, "cursor": page.cursor}

    async def _tell(self, notice: Message, change: Change) -> None:
        """Add a notice to the conversation, unless another program has that."""
        if not self._admission.outside_owner(change.session):
            lifecycle.admit(change, notice, change.now)


def _notice(delegation_id: str, agent: str, text: str, client: str) -> Message:
    """A message about a delegation, which only that agent sees."""
    return {
        "role": "user",
        "content": tagged("delegation", text),
        "agent": agent,
        "origin": "injected",
        "delegation": delegation_id,
        "_sd": {"client": client},
    }
