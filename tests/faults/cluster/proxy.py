"""A TCP proxy in front of PostgreSQL, which loses a connection at the moment of a commit."""

import re
import select
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

# When the connection is lost: before the server has the commit, after it has committed, or while the commit is held up.
MOMENTS = ("before", "after", "delayed")
# How a write commits: as a statement by itself, or by the COMMIT of a transaction.
FORMS = ("statement", "transaction")

# The end of every reply after which no transaction is open: the message ReadyForQuery, with the status "idle".
_READY = b"Z\0\0\0\5I"
_APPEND = re.compile(rb"sessiond\.append\w*\(")
_COMMIT = b"COMMIT\0"
_DELAY_SECONDS = 0.5


@dataclass
class Cut:
    """An order to lose one connection, at the next commit of a transaction in which `aim` matches something."""

    moment: str
    form: str
    aim: re.Pattern
    # What it matched.
    victims: list = field(default_factory=list)
    is_done: bool = False


class Proxy:
    """The listener, on loopback. It passes everything on, until it is given a `Cut`."""

    def __init__(self, server_address):
        self._server_address = server_address
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._cut = None
        self._lock = threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def order(self, cut):
        self._cut = cut

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(self._server_address) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._relay(client, server)

    def _relay(self, client, server):
        # What the client has sent since the server last had no transaction open.
        transaction = b""
        while True:
            readable, _, _ = select.select([client, server], [], [])
            if server in readable:
                reply = _receive(server)
                client.sendall(reply)
                if reply.endswith(_READY):
                    transaction = b""
                continue
            request = _receive(client)
            transaction += request
            if cut := self._take_cut(transaction):
                return _carry_out(cut, request, client, server)
            server.sendall(request)

    def _take_cut(self, transaction):
        with self._lock:
            cut = self._cut
            if cut is None or _form_of_commit(transaction) != cut.form:
                return None
            cut.victims = [victim.decode() for victim in cut.aim.findall(transaction)]
            if not cut.victims:
                return None
            self._cut = None
            return cut


def _receive(end):
    if data := end.recv(1 << 20):
        return data
    raise ConnectionResetError


def _form_of_commit(transaction):
    """How these requests commit a write, or None if they do not yet. A statement ends with the message Sync."""
    if b"BEGIN" in transaction:
        return "transaction" if _COMMIT in transaction else None
    is_whole = transaction.endswith(b"S\0\0\0\4")
    return "statement" if is_whole and _APPEND.search(transaction) else None


def _carry_out(cut, commit, client, server):
    try:
        if cut.moment == "delayed":
            client.shutdown(socket.SHUT_RDWR)
            time.sleep(_DELAY_SECONDS)
        if cut.moment != "before":
            server.sendall(commit)
            reply = b""
            while not reply.endswith(_READY):
                reply += _receive(server)
            has_committed = b"stored" in reply or _COMMIT in reply
            if cut.moment == "after" and not has_committed:
                # It lost a race with another host, so there was no commit to miss.
                cut.victims = []
    finally:
        cut.is_done = True
