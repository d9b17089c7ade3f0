"""Work of several calls, written once for both clients: a generator yields each call and is sent its result."""

from collections import deque
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar, cast

from ..protocol.errors import Invalid, NotFound, SessiondError
from ..protocol.results.sessions import Line

T = TypeVar("T")
Steps: TypeAlias = Generator[tuple[str, dict[str, Any]], Any, T]


class _Model(Protocol):
    def model_dump(self) -> dict[str, Any]: ...


# Text stands for what the user said. A model is one such as OpenAI's client returns.
Message: TypeAlias = str | Mapping[str, Any] | _Model


def run(steps: Steps[T], call: Callable[..., Any]) -> T:
    try:
        method, params = next(steps)
        while True:
            try:
                result = call(method, **params)
            except SessiondError as error:
                method, params = steps.throw(error)
            else:
                method, params = steps.send(result)
    except StopIteration as done:
        return done.value


async def run_async(steps: Steps[T], call: Callable[..., Awaitable[Any]]) -> T:
    try:
        method, params = next(steps)
        while True:
            try:
                result = await call(method, **params)
            except SessiondError as error:
                method, params = steps.throw(error)
            else:
                method, params = steps.send(result)
    except StopIteration as done:
        return done.value


def listed(given: Sequence[Message | Sequence[Message]]) -> list[Any]:
    groups = (cast("Sequence[Any]", one) if isinstance(one, list | tuple) else [one] for one in given)
    return [{"role": "user", "content": one} if isinstance(one, str) else one for group in groups for one in group]


def read(session: str, last: int | None, after: int | None, limit: int | None) -> Steps[list[Line]]:
    """However many pages it takes."""
    try:
        page = yield "session.read", {"session": session, "last": last, "after": after, "limit": limit}
    except NotFound:
        return []
    messages: list[Line] = page["messages"]
    if last is not None and page["more"]:
        return (yield from read(session, None, None, None))[-last:]
    while page["more"] and len(messages) != limit:
        rest = None if limit is None else limit - len(messages)
        page = yield "session.read", {"session": session, "after": messages[-1]["seq"], "limit": rest}
        messages += page["messages"]
    return messages


class Feed:
    """A subscription's place, which outlasts its connections. For one session it misses and repeats nothing."""

    def __init__(self, session: str | None, after: int | None, events: bool) -> None:
        if after is not None and after < 0:
            raise Invalid("after: expected a seq, 0 or more")
        self._name, self._events = session, events
        self._after: int | None = after
        self._id: str | None = None
        # Whether the session has given up the key that it is followed by, and where such sessions were left.
        self._has_lost_key = False
        self._left: dict[str, int] = {}
        self.is_behind: bool = False
        self.ready: deque[Any] = deque()

    def attach(self) -> Steps[None]:
        """On each new connection. It subscribes first and then reads what was missed."""
        if self._name is None:
            yield "events.subscribe", {}
            return
        if self._id is None and not (yield from self._find()):
            # The key has no session yet, so the first line of any may be that of its own.
            yield "events.subscribe", {}
            self._after = self._after or 0
            if not (yield from self._find()):
                return
        yield "events.unsubscribe", {}
        yield "events.subscribe", {"session": self._id}
        self.is_behind = True

    def _find(self) -> Steps[bool]:
        try:
            described = yield "session.describe", {"session": self._name}
        except NotFound:
            return False
        self._id = session_id = described["session"]["id"]
        self._after = self._left.pop(session_id, described["seq"] if self._after is None else self._after)
        return True

    def catch_up(self) -> Steps[None]:
        """By a page."""
        self.is_behind = False
        if self._id is None:
            yield from self.attach()
            return
        # Announcements that come meanwhile are of later lines, or of ones that the page has.
        page = yield "session.log", {"session": self._id, "after": self._after}
        self.is_behind |= page["more"]
        for line in page["lines"]:
            self._take(line)
        if self._has_lost_key and not self.is_behind:
            self._left[self._id] = self._after or 0
            self._id, self._after, self._has_lost_key, self.is_behind = None, 0, False, True

    def announced(self, _method: str, event: Any) -> None:
        line = event["line"]
        if self._name is None:
            self.ready.append(event)
        elif self._id is None:
            self.is_behind |= line.get("key") == self._name
        elif event["session"] == self._id:
            self._take(line)

    def _take(self, line: Line) -> None:
        after = self._after or 0
        if line["seq"] != after + 1:
            self.is_behind |= line["seq"] > after
            return
        self._after = line["seq"]
        if "role" not in line and line["type"] == "key" and self._name != self._id:
            self._has_lost_key, self.is_behind = line.get("key") != self._name, True
        if self._events or ("role" in line and not line.get("abandoned")):
            self.ready.append(line)
        elif line.get("type") == "amend":
            self.ready.append(line["message"] | {"seq": line["of"]})
