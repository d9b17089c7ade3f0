"""A `Session` for the OpenAI Agents SDK."""

import json
from contextlib import suppress
from itertools import takewhile
from typing import Any

from ...protocol.errors import Conflict, NotFound
from ..asynchronous import AsyncClient
from ..extras import needing
from . import openai_items
from .shared_client import client_for

with needing("openai-agents"):
    from agents.items import TResponseInputItem
    from agents.memory import SessionABC, SessionSettings
    from agents.memory.session import await_session_mutation
    from agents.run_config import CallModelData, ModelInputData


__all__ = ["SessiondSession"]

# The Runner adds the new input to the history, and then each call and result of the run.
_HISTORY_SHARE = 0.875
# For text that the daemon has not counted. It errs high.
_BYTES_PER_TOKEN = 2.5
# How far before a cut the reasoning of one response is looked for.
_LONGEST_RESPONSE = 32


class SessiondSession(SessionABC):
    """A session that sessiond stores, to use in place of `SQLiteSession`.

    For example: `Runner.run(agent, "Hello", session=SessiondSession("billing"))`.

    Args:
        session_id: The session's key, or the id of one that exists.
        budget: In tokens. With it, `get_items` gives a summary and the recent items, which leave an eighth of it free.
        session_settings: As for `SQLiteSession`.
        client: The default is one for the store that the commands use.
        timeout: As for `AsyncClient`, if no `client` is given.
    """

    def __init__(
        self,
        session_id: str,
        *,
        budget: int | None = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
        client: AsyncClient | None = None,
        timeout: float | None = None,
    ) -> None:
        self.session_id = session_id
        self.budget = budget
        self.session_settings: SessionSettings | None = SessionSettings().resolve(session_settings)
        self._client = client_for(client, timeout)
        self._session = self._client.session(session_id)
        self._is_closed = False

    def close(self) -> None:
        """Refuse any further use, as `SQLiteSession` does. Nothing is lost if this is never called."""
        self._is_closed = True

    def _check_is_open(self) -> None:
        if self._is_closed:
            raise RuntimeError("SessiondSession is closed")

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """Return the items, or the last `limit`. With a budget and no `limit` given, the compacted context."""
        self._check_is_open()
        default_limit = self.session_settings.limit if self.session_settings else None
        if limit is None:
            limit = default_limit
        if limit == 0:
            return []
        # A negative limit means all.
        last = limit if limit is not None and limit > 0 else None
        # After a failed write the Runner asks for the last items, and compares them with what it wrote.
        must_be_exact = last is not None and last != default_limit
        if self.budget is None or must_be_exact:
            messages = await self._session.read(last=last)
            items = [item for message in messages for item in openai_items.items_of(message)]
        else:
            items = await self._context_items(int(self.budget * _HISTORY_SHARE))
        return items[-last:] if last else items

    async def _context_items(self, budget: int) -> list[Any]:
        try:
            context = await self._session.context(budget)
        except NotFound:
            return []
        # A message with no seq was made for the context. A call with no result may be waiting for approval, so the
        # result that was made up for it is dropped.
        messages = [message for message in context["messages"] if "seq" in message or message["role"] != "tool"]
        # The recent messages are those after the last that was made, such as a summary.
        recent = list(takewhile(lambda message: "seq" in message, reversed(messages)))
        front = messages[: len(messages) - len(recent)]
        # A context has each result directly after its call, where the API wants a response's items together.
        recent.sort(key=lambda message: message["seq"])

        items = openai_items.items_in_context(front, reasoning_is_missing=False)
        for stretch in _stretches(recent):
            items += openai_items.items_in_context(stretch, await self._follows_reasoning(stretch[0]))
        return items

    async def _follows_reasoning(self, message: dict[str, Any]) -> bool:
        """Tell whether the log has reasoning before this message, within the same response."""
        if message["role"] != "assistant":
            return False
        around = await self._session.call("session.read", around=message["seq"], limit=_LONGEST_RESPONSE)
        earlier = [neighbour for neighbour in around["messages"] if neighbour["seq"] < message["seq"]]
        for neighbour in reversed(earlier):
            if neighbour["role"] != "assistant":
                return False
            if openai_items.is_reasoning(neighbour):
                return True
        return False

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        self._check_is_open()
        given: list[Any] = items
        messages = [openai_items.message_of(item) for item in given if item is not None]
        if messages:
            await await_session_mutation(self._session.append(messages))

    async def pop_item(self) -> TResponseInputItem | None:
        """Take back the last item. It stays in the log."""
        self._check_is_open()
        return await await_session_mutation(self._pop())

    async def _pop(self) -> TResponseInputItem | None:
        with suppress(NotFound):
            rewound = await self._session.rewind(last=1)
            for message in rewound["messages"]:
                # A message that another client appended can make several items.
                *rest, last = openai_items.items_of(message)
                if rest:
                    await self._session.append(list(map(openai_items.message_of, rest)))
                return last
        return None

    async def clear_session(self) -> None:
        """Move the conversation to the trash. The next item begins a new one."""
        self._check_is_open()
        with suppress(NotFound):
            await await_session_mutation(self._clear())

    async def _clear(self) -> None:
        description = await self._session.describe()
        entry = description["session"]
        if not description["appendable"]:
            raise Conflict(f"{entry['id']} is another program's conversation; `sessions delete` deletes it")
        if entry["id"] != self.session_id:
            await self._session.delete()
        elif entry["messageCount"]:
            # An id, unlike a key, cannot pass to a new session. So this one is emptied, and the trash gets a copy.
            copy = await self._session.fork()
            await self._client.session_delete(copy["id"])
            await self._session.rewind(after=0)

    async def fit(self, data: CallModelData[Any]) -> ModelInputData:
        """Keep each model call of a long run within the budget, as `RunConfig(call_model_input_filter=session.fit)`.

        The input becomes the session's context, so it undoes what another filter or callback has left out.
        """
        given = data.model_data
        stored = await self._session.read(last=1)
        if self.budget is None or not stored:
            return given
        unsaved = _items_after(stored[0], given.input)
        if unsaved is None:
            return given
        uncounted_text = (given.instructions or "") + json.dumps(unsaved, ensure_ascii=False)
        uncounted_tokens = int(len(uncounted_text.encode(errors="replace")) / _BYTES_PER_TOKEN)
        history = await self._context_items(max(0, self.budget - uncounted_tokens))
        return ModelInputData(history + unsaved, given.instructions)


def _stretches(messages: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Split the messages before each response whose start may be left out, as after a prompt that is kept by itself."""
    stretches: list[list[dict[str, Any]]] = []
    previous = None
    for message in messages:
        begins_response = previous is not None and previous["role"] != "assistant" and message["role"] == "assistant"
        if previous is None or (begins_response and message["seq"] != previous["seq"] + 1):
            stretches.append([])
        stretches[-1].append(message)
        previous = message
    return stretches


def _items_after(message: dict[str, Any], items: list[TResponseInputItem]) -> list[TResponseInputItem] | None:
    """Return the items that come after a stored message's. None if the message is not among them."""
    last_stored = openai_items.bare_message_of(openai_items.items_of(message)[-1])
    for index in reversed(range(len(items))):
        if openai_items.bare_message_of(items[index]) == last_stored:
            return items[index + 1 :]
    return None
