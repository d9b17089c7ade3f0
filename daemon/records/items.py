"""What the methods about records, delegations and assemblies have in common."""

import secrets
from collections.abc import Callable, Sequence

from ...protocol.errors import Invalid, NotFound
from ...protocol.jsontext import Object
from ...protocol.limits import PAGE_BYTES
from ...state.log import events
from ...state.log.pages import bounded
from ...state.sessions.change import Change
from ...storage.records import Item, Wanted
from ..rpc.handler import Call
from ..sessions.admission import done_before

FIRST_PAGE = (2**62, "", 0)


def new_item_id(noun: str) -> str:
    return f"{noun}-{secrets.token_hex(6)}"


async def add_once(call: Call, session_id: str, once: str | None, rule: Callable[[Change], None]) -> str:
    """The id on the last line that the rule writes, or wrote when the request first came."""
    async with call.sessions.changing(session_id) as change:
        if not (seq := done_before(call.sessions, session_id, once)):
            rule(change)
            change.sign(once)
            name = change.lines[-1]["id"]
        else:
            name = None
    return name or await call.sessions.read(
        session_id, lambda history: (history.raw_line(seq or 0) or {}).get("id", "")
    )


async def item_with(call: Call, field: str, name: str, kinds: Sequence[str], noun: str) -> Item:
    found = (await call.sessions.ready()).ledger.with_id(name)
    if not found or found[0].kind not in kinds:
        raise (Invalid(f"{field}: {name} is no {noun}") if found else NotFound(f'{field}: there is no {noun} "{name}"'))
    return found[0]


async def set_status(
    call: Call,
    item: Item,
    status: str,
    note: str | None,
    once: str | None,
    first: Callable[[Change], None] | None = None,
) -> Item:
    """Of each copy of it too, or a flag that was imported twice could never be closed."""
    name = item.line["id"]
    for copy in (await call.sessions.ready()).ledger.with_id(name):

        def rule(change: Change, copy: Item = copy) -> None:
            steps = (
                step.seq
                for step in call.sessions.catalog.ledger.under(name)
                if step.kind == "record_status" and step.session == copy.session
            )
            if first:
                first(change)
            change.record(events.StatusSet(name, copy.kind, copy.seq, max(steps, default=copy.seq), status, note))

        await add_once(call, copy.session, once, rule)
    return await item_with(call, "id", name, [item.kind], item.kind)


def below(cursor: str | None) -> tuple[int, str, int]:
    if cursor is None:
        return FIRST_PAGE
    try:
        at, session, seq = cursor.split(":")
        if len(at) < 19 > len(seq):
            return int(at), session, int(seq)
    except ValueError:
        pass
    raise Invalid("cursor: it is not one that this method gave")


def paged(found: Sequence[tuple[tuple[int, str, int], Object]], limit: int) -> tuple[list[Object], str | None]:
    """`found` has each with its order, and one more than the limit if there are more."""
    page, more = bounded((described for _, described in found), PAGE_BYTES, limit)
    return page, ":".join(map(str, found[len(page) - 1][0])) if more else None


async def page_of(
    call: Call, wanted: Wanted, cursor: str | None, limit: int, describe: Callable[[Item], Object]
) -> tuple[list[Object], str | None]:
    wanted = wanted._replace(session=wanted.session and await call.sessions.id_of(wanted.session))
    items = (await call.sessions.ready()).ledger.latest(wanted, below(cursor), limit + 1)
    return paged([(item.order, describe(item)) for item in items], limit)
