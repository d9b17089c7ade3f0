"""What a handler is, and what it is given.

A feature's handlers are methods of a class, each marked with `@handles`. `daemon/app.py` makes the class with what it
needs, and gives it to the dispatcher.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

from ...protocol.methods.declaration import Params
from .output import Output, notifications

Progress = Callable[[int, int], None]
Self = TypeVar("Self")
P = TypeVar("P", bound=Params[Any])
R = TypeVar("R")


class Caller(Protocol):
    """The connection that a request came over."""

    # The name of the program at the other end.
    client: str
    # While it is subscribed or attached, it is kept open although the client has finished sending.
    is_subscribed: bool
    attached: set[str]

    def has_left(self) -> bool:
        """Whether the client has gone, or the daemon is stopping. Any thread may ask."""
        ...

    def notify(self, output: Output) -> None:
        """Send notifications, without waiting."""
        ...


class Serialized(NamedTuple):
    """A small result that a handler has as JSON already, and gives in place of the value."""

    data: bytes


Handler = Callable[[P, Caller], Awaitable[R]]
_HandlerMethod = Callable[[Self, P, Caller], Awaitable[R]]


def handles(declared: type[Params[R]]) -> Callable[[_HandlerMethod[Self, P, R]], _HandlerMethod[Self, P, R]]:
    """Mark a method as the handler of a socket method. The type checker holds it to the declared result."""

    def mark(method: _HandlerMethod[Self, P, R]) -> _HandlerMethod[Self, P, R]:
        assert method.__annotations__["params"] is declared, f"{method.__qualname__} takes another method's parameters"
        vars(method)["handles"] = declared
        return method

    return mark


def handlers_of(feature: object) -> Iterator[tuple[type[Params[Any]], Handler[Any, Any]]]:
    """An object's handlers, each with the parameters that it is for."""
    for name, method in inspect.getmembers(type(feature), inspect.isfunction):
        if declared := vars(method).get("handles"):
            yield declared, getattr(feature, name)


def progress_to(caller: Caller, is_wanted: bool) -> Progress:
    """A function that sends the caller `progress` notifications, if it has asked for them."""

    def report(done: int, total: int) -> None:
        if is_wanted:
            caller.notify(notifications("progress", [{"done": done, "total": total}]))

    return report
