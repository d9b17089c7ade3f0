"""The threads that stand in for the daemon at the far end of a socket pair, and carry each request over HTTP.

So the clients wait for a remote daemon exactly as they do for a local one. Their timeouts, cancellation, resends and
subscriptions are the same code, and never block in the HTTP library.
"""

import json
import os
import socket
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress

from ....protocol.errors import SessiondError, Unavailable
from ..address import Server
from .channel import Channel
from .responses import Refused


def request_line(method: str, params: bytes) -> bytes:
    """Make what a relay takes: the method's name, a space, and its parameters as JSON."""
    return b"".join([method.encode(), b" ", params, b"\n"])


class Relay:
    """One connection's relay. It answers in the socket's JSON-RPC, and has one subscription at a time.

    When the server cannot be reached, or is lost, it notes why in `failure` and hangs up.
    """

    def __init__(self, server: Server, pipe: socket.socket) -> None:
        self._server = server
        self._pipe = pipe
        self._pid = os.getpid()
        # Replies and notifications come from different threads, and must not mix.
        self._write_lock = threading.Lock()
        # The pipe must not be closed while it is shut down, or another socket might have its descriptor by then.
        self._closing_lock = threading.RLock()
        self._calls = Channel(server)
        self._subscription: Channel | None = None
        self.failure: SessiondError | None = None

    def start(self) -> None:
        threading.Thread(target=self._answer_requests, name="sessiond relay", daemon=True).start()

    def stop(self) -> None:
        """Hang up, and give up what is under way. Any thread may call it, and it never blocks."""
        if os.getpid() != self._pid:
            # A forked child has none of the threads, and the sockets are still its parent's.
            return
        with self._closing_lock, suppress(OSError):
            self._pipe.shutdown(socket.SHUT_RDWR)
        self._calls.cut()
        self._unsubscribe()

    def _answer_requests(self) -> None:
        try:
            with self._noting_failure(), closing(self._calls), self._pipe.makefile("rb") as requests:
                for line in requests:
                    # A request that was given up halfway is not sent.
                    if line.endswith(b"\n"):
                        self._answer(line)
                    # An idle connection must not keep its last request in memory.
                    del line
        finally:
            self.stop()
            with self._write_lock, self._closing_lock:
                self._pipe.close()

    def _answer(self, line: bytes) -> None:
        method, _, params = line.partition(b" ")
        try:
            if method == b"events.subscribe":
                self._subscribe(params)
            elif method == b"events.unsubscribe":
                self._unsubscribe()
                self._reply(b"{}")
            else:
                self._reply(self._calls.call(method.decode(), params))
        except Refused as refusal:
            error = {"message": str(refusal), "data": {"kind": refusal.kind}}
            self._write(json.dumps({"error": error}).encode())

    def _subscribe(self, params: bytes) -> None:
        self._unsubscribe()
        self._subscription = channel = Channel(self._server)
        events = channel.subscribe(params)
        self._reply(next(events))
        forwarder = threading.Thread(target=self._forward, args=(channel, events), name="sessiond stream", daemon=True)
        forwarder.start()

    def _unsubscribe(self) -> None:
        channel, self._subscription = self._subscription, None
        if channel:
            channel.cut()

    def _forward(self, channel: Channel, events: Iterator[bytes]) -> None:
        """Pass on a subscription's notifications. If its stream is lost, so is the connection."""
        try:
            for event in events:
                self._write(b'{"method":"event","params":', event, b"}")
        except SessiondError as error:
            if channel is self._subscription:
                self.failure = self.failure or error
        except OSError:
            pass  # The client has hung up.
        finally:
            if channel is self._subscription:
                self.stop()

    @contextmanager
    def _noting_failure(self) -> Generator[None]:
        try:
            yield
        except SessiondError as error:
            self.failure = self.failure or error
        except OSError:
            pass  # The client has hung up.
        except Exception as error:
            # Its text may quote a header, so only its type is told.
            self.failure = Unavailable(f"a request to {self._server.url} failed with {type(error).__name__}")

    def _reply(self, result: bytes) -> None:
        self._write(b'{"result":', result, b"}")

    def _write(self, *parts: bytes) -> None:
        with self._write_lock:
            self._pipe.sendall(b"".join([*parts, b"\n"]))
