"""The client for threads."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

from ..protocol.results.events import Event
from ..protocol.results.sessions import Appended, Line
from . import steps
from .attachment import Attachment
from .calls import Blocks, ClientCalls, Message, SessionCalls, flatten_messages
from .feeds import Feed, SessionFeed, StoreFeed
from .subscription import Subscription
from .transport.address import find_address
from .transport.pool import Pool


class Client(ClientCalls, Blocks):
    """A client with every socket method, as in `client.session_list(limit=5)`. Threads may share one.

    It connects when it is first used, and starts a daemon if there is none and `autostart` is on.

    Args:
        home: A store's folder, as for `SESSIOND_HOME`. The default is the one that the commands use.
        profile: As for `SESSIOND_PROFILE`.
        url: The address of a remote daemon's `sessions web`. The default is `SESSIOND_URL`, unless `home` or `profile`
            is given. A remote client starts no daemon, and lacks the methods that are declared local.
        token: That server's token. The default is `SESSIOND_TOKEN`.
        patience: For how many seconds a call waits for a daemon that has gone away.
        timeout: How many seconds a whole call may take, until it raises `TimedOut`. The default is `SESSIOND_TIMEOUT`.
            Without either, a call takes as long as its work does, and raises that only if the daemon is hung.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        profile: str | None = None,
        url: str | None = None,
        token: str | None = None,
        patience: float = 30,
        timeout: float | None = None,
    ) -> None:
        self._pool = Pool(find_address(home, profile, url, token), patience, timeout)

    def session(self, name: str) -> "Session":
        """Return a handle on the session with this key or id. It need not exist until it is appended to."""
        return Session(self, name)

    def call(self, method: str, /, **params: Any) -> Any:
        """Call any method by its name on the socket."""
        return self._pool.call(method, **params)

    def subscribe(self) -> Subscription[Event]:
        """Subscribe to each new line of every session. Each comes once and in order, also across restarts."""
        return _subscribe(self._pool, StoreFeed())

    def close(self) -> None:
        """Close the idle connections. The client can still be used."""
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Session(SessionCalls, Blocks):
    """A handle on one session, by key or id. `Client.session` makes it."""

    def __init__(self, client: Client, name: str) -> None:
        self.client = client
        self.name = name

    def call(self, method: str, /, **params: Any) -> Any:
        """Call any method that takes a `session`."""
        return self.client.call(method, session=self.name, **params)

    def append(
        self,
        *messages: Message | Sequence[Message],
        expected_seq: int | None = None,
        settings: Mapping[str, Any] | None = None,
        brief_of: str | None = None,
        wake: bool | None = None,
    ) -> Appended:
        """Store messages, or lists of them, all or nothing. A string is something that the user said.

        With `wake=False` the session stays as it is, and no timer moves. That is the default in its own actions.
        """
        return self.call(
            "session.append",
            messages=flatten_messages(messages),
            expected_seq=expected_seq,
            settings=settings,
            brief_of=brief_of,
            wake=wake,
        )

    def read(self, *, last: int | None = None, after: int | None = None, limit: int | None = None) -> list[Line]:
        """Return messages, oldest first: all, the `last` ones, or `limit` `after` a seq.

        A session that has not begun has none.
        """
        return steps.run(steps.read(self.name, last, after, limit), self.client.call)

    def subscribe(self, *, after: int | None = None, events: bool = False) -> Subscription[Line]:
        """Subscribe to messages from now on, or `after` a seq. With `events`, to every line.

        Each comes once and in order, also across restarts.
        """
        return _subscribe(self.client._pool, SessionFeed(self.name, after, events))  # pyright: ignore[reportPrivateUsage]

    def attach(self, *, every: float = 60) -> Attachment:
        """Return an attachment, for `with`. If the block raises or the process dies, the session is interrupted.

        The working state that is set on the attachment is checkpointed `every` so many seconds if it has changed.
        """
        return Attachment(self.client._pool, self.name, every)  # pyright: ignore[reportPrivateUsage]

    def __repr__(self) -> str:
        return f"Session({self.name!r})"


def _subscribe(pool: Pool, feed: Feed) -> Subscription[Any]:
    return Subscription[Any](pool.timeout, feed).begin(pool.open_with_retries())
