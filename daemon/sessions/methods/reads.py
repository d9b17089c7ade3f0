"""The methods that read a log, a bounded page at a time."""

from collections.abc import Iterable
from functools import partial
from typing import cast

from ....protocol.errors import Invalid, NotFound
from ....protocol.jsontext import Object
from ....protocol.limits import MIB, PAGE_BYTES
from ....protocol.methods.sessions import Log, Read
from ....protocol.results.sessions import Lines, Messages
from ....state.log.message_filter import MessageFilter
from ....state.log.messages import Message, as_lines
from ....state.log.pages import take_page
from ....storage.log.history import StoredHistory
from ...rpc.handler import Caller, Serialized, handles
from ..reader import SessionReader
from ..tails import MOST_MESSAGES, Tails

_LOG_PAGE_BYTES = 4 * MIB
_ON_EACH_SIDE = 3


class ReadMethods:
    """The handlers of `session.read` and `session.log`."""

    def __init__(self, reader: SessionReader, tails: Tails) -> None:
        self._reader = reader
        self._tails = tails

    @handles(Read)
    async def read(self, params: Read, caller: Caller) -> Messages:
        _check_combination(params)
        is_unfiltered_end = params.before is None and not params.role and params.tools
        if is_unfiltered_end and params.last is not None and params.last <= MOST_MESSAGES:
            session = await self._reader.get(params.session)
            messages = self._tails.last(self._reader.history(session), params.last)
            if messages is not None:
                return _serialized_page(messages)
        return await self._reader.read(params.session, partial(_read, params))

    @handles(Log)
    async def read_log(self, params: Log, caller: Caller) -> Lines:
        return await self._reader.read(params.session, partial(_read_log, params))


def _check_combination(params: Read) -> None:
    if params.last is not None and (params.after is not None or params.limit is not None):
        raise Invalid("last: give either this, or after and limit")
    if params.around is not None and (params.after is not None or params.last is not None):
        raise Invalid("around: give it with limit only")
    if params.before is not None and params.last is None:
        raise Invalid("before: give it with last")
    if params.branch and params.around is None:
        raise Invalid("branch: give it with around")


def _filter_of(params: Read) -> MessageFilter:
    roles = [params.role] if isinstance(params.role, str) else params.role or ()
    return MessageFilter(roles, params.tools)


def _page(messages: list[Message], more: bool) -> Messages:
    return {"messages": as_lines(messages), "more": more}


def _serialized_page(messages: Iterable[bytes]) -> Messages:
    """A whole page, of messages that are JSON already."""
    return cast("Messages", Serialized(b'{"messages":[%b],"more":false}' % b",".join(messages)))


def _read(params: Read, history: StoredHistory) -> Messages:
    only = _filter_of(params)
    if params.around is not None:
        read_around = _around_on_branch if params.branch else _around
        each_side = _ON_EACH_SIDE if params.limit is None else params.limit
        return read_around(history, history.current_seq(params.around), each_side, only)
    if params.last is not None:
        return _last(history, params.last, params.before, only)
    messages, more = take_page(only.apply(history.forward(params.after or 0)), PAGE_BYTES, params.limit)
    return _page(messages, more)


def _around(history: StoredHistory, seq: int, each_side: int, only: MessageFilter) -> Messages:
    """The filter is for the neighbours."""
    if not 0 < seq <= history.session.last_seq:
        raise NotFound(f"around: {history.session.id} has seq 1 to {history.session.last_seq}")
    earlier, more_earlier = take_page(only.apply(history.backward(seq - 1)), PAGE_BYTES // 2, each_side)
    later, more_later = take_page(only.apply(history.forward(seq)), PAGE_BYTES // 2, each_side)
    return _page([*reversed(earlier), *history.pick([seq]), *later], more_earlier or more_later)


def _around_on_branch(history: StoredHistory, seq: int, each_side: int, only: MessageFilter) -> Messages:
    page = _around(history.on_branch_of(seq), seq, each_side, only)
    for message in page["messages"]:
        if history.session.is_abandoned(message["seq"]):
            message["abandoned"] = True
    return page


def _last(history: StoredHistory, count: int, before: int | None, only: MessageFilter) -> Messages:
    through = None if before is None else max(0, before - 1)
    latest_first, has_earlier = take_page(only.apply(history.backward(through)), PAGE_BYTES, count)
    is_cut_short = has_earlier and len(latest_first) < count
    return _page(latest_first[::-1], is_cut_short)


def _read_log(params: Log, history: StoredHistory) -> Lines:
    lines, more = take_page(history.lines(params.after, params.through), _LOG_PAGE_BYTES)
    wanted: list[Object] = []
    for line in lines:
        if "role" in line and params.only != "events":
            wanted.append(_annotated(history, line))
        elif "role" not in line and params.only != "messages":
            wanted.append(line)
    return {"lines": wanted, "after": lines[-1]["seq"] if lines else params.after, "more": more}


def _annotated(history: StoredHistory, message: Object) -> Object:
    """A message with what the rest of the log says of it: its first version, and whether it was taken back."""
    seq = message["seq"]
    if seq in history.session.amended:
        message["_sd"] = message.get("_sd", {}) | {"original": history.raw_line(seq)}
    if history.session.is_abandoned(seq):
        message["abandoned"] = True
    return message
