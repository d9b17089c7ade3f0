"""A `Session` for the OpenAI Agents SDK."""

import json
from contextlib import suppress
from itertools import takewhile
from typing import Any

from ...protocol.errors import NotFound
from ..asynchronous import AsyncClient
from ..extras import needing
from . import openai_items
from .shared_client import default_client

with needing("openai-agents"):
    from agents.items import TResponseInputItem
    from agents.memory import SessionABC, SessionSettings
    from agents.memory.session import await_session_mutation
    from agents.run_config import CallModelData, ModelInputData


__all__ = ["SessiondSession"]

# The Runner adds the new input to the history, and then each call and result of the run.
_HISTORY_SHARE = 0.875
# For text that the daemon has not counted. It errs high.
_BYTES_A_TOKEN = 2.5
# How far before a cut the reasoning of one response is looked for.
_LONGEST_RESPONSE = 32


class SessiondSession(SessionABC):
    """Use it in place of `SQLiteSession`: `Runner.run(agent, "Hello", session=SessiondSession("billing"))`.

    Args:
        session_id: The session's key, or the id of one that exists.
        budget: In tokens. With it, `get_items` gives a summary and the recent items, which leave an eighth of it free.
        session_settings: As for `SQLiteSession`.
        client: The default is one for the store that the commands use.
    """

    def __init__(
        self,
        session_id: str,
        *,
        budget: int | None = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
        client: AsyncClient | None = None,
    ) -> None:
        self.session_id, self.budget = session_id, budget
        self.session_settings: SessionSettings | None = SessionSettings().resolve(session_settings)
        self._session = (client or default_client()).session(session_id)
        self._is_closed = False

    def close(self) -> None:
        """As with `SQLiteSession`, it cannot be used afterwards. Nothing is lost if it is never called."""
        self._is_closed = True

    def _check_is_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("SessiondSession is closed")

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The items, or the last `limit` of them. With a budget and no `limit` given, the compacted context."""
        self._check_is_open()
        own = self.session_settings.limit if self.session_settings else None
        # After a failed write the Runner asks for the last items, and compares them with what it wrote.
        is_exact = limit not in (None, own) and (limit or 0) > 0
        limit = own if limit is None else limit
        if limit == 0:
            return []
        last = limit if limit is not None and limit > 0 else None
        if self.budget is None or is_exact:
            items = [item for message in await self._session.read(last=last) for item in openai_items.items_of(message)]
        else:
            items = await self._context(int(self.budget * _HISTORY_SHARE))
        return items[-last:] if last else items

    async def _context(self, budget: int) -> list[Any]:
        try:
            messages = (await self._session.context(budget))["messages"]
        except NotFound:
            return []
        # A call with no result may be waiting for approval, so none is made up for it.
        messages = [message for message in messages if "seq" in message or message["role"] != "tool"]
        # A context has each result directly after its call, where the API wants a response's items together.
        recent = sorted(takewhile(lambda message: "seq" in message, reversed(messages)), key=lambda one: one["seq"])
        front = openai_items.items_in_context(messages[: len(messages) - len(recent)], False)
        return front + openai_items.items_in_context(recent, bool(recent) and await self._follows_reasoning(recent[0]))

    async def _follows_reasoning(self, message: dict[str, Any]) -> bool:
        if message["role"] != "assistant":
            return False
        around = await self._session.call("session.read", around=message["seq"], limit=_LONGEST_RESPONSE)
        earlier = (one for one in reversed(around["messages"]) if one["seq"] < message["seq"])
        return any(map(openai_items.is_reasoning, takewhile(lambda one: one["role"] == "assistant", earlier)))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        self._check_is_open()
        given: list[Any] = items
        if messages := [openai_items.message_of(item) for item in given if item is not None]:
            await await_session_mutation(self._session.append(messages))

    async def pop_item(self) -> TResponseInputItem | None:
        """Take back the last item. It stays in the log."""
        self._check_is_open()
        return await await_session_mutation(self._pop())

    async def _pop(self) -> TResponseInputItem | None:
        with suppress(NotFound):
            for message in (await self._session.rewind(last=1))["messages"]:
                # A message that another client appended can make several items.
                *rest, last = openai_items.items_of(message)
                if rest:
                    await self._session.append(list(map(openai_items.message_of, rest)))
                return last
        return None

    async def clear_session(self) -> None:
        """Take back every item. They stay in the log."""
        self._check_is_open()
        with suppress(NotFound):
            await await_session_mutation(self._session.rewind(after=0))

    async def fit(self, data: CallModelData[Any]) -> ModelInputData:
        """For `RunConfig(call_model_input_filter=session.fit)`: keeps each call of a long run within the budget too.

        The input becomes the session's context, so it undoes what another filter or callback has left out.
        """
        given, stored = data.model_data, await self._session.read(last=1)
        if self.budget is None or not stored:
            return given
        last = openai_items.gist(openai_items.items_of(stored[0])[-1])
        unsaved = list(takewhile(lambda item: openai_items.gist(item) != last, reversed(given.input)))[::-1]
        if len(unsaved) == len(given.input):
            return given
        besides = (given.instructions or "") + json.dumps(unsaved, ensure_ascii=False)
        history = await self._context(max(0, self.budget - int(len(besides.encode(errors="replace")) / _BYTES_A_TOKEN)))
        return ModelInputData(history + unsaved, given.instructions)
