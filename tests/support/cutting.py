"""A socket in front of the daemon's that can lose a reply, as a daemon does that dies once it has written."""

import json
import socket
import threading
from contextlib import suppress


class LosingProxy:
    def __init__(self, scratch):
        self.home, self._scratch = scratch.home / "proxy", scratch
        self.home.mkdir()
        # The methods whose next reply is lost.
        self.losing = []
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self.home / "sessiond.sock"))
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, client):
        with client, client.makefile("rb") as requests:
            for line in requests:
                (reply,) = self._scratch.exchange(line)
                if (method := json.loads(line)["method"]) in self.losing:
                    self.losing.remove(method)
                    return
                client.sendall(json.dumps(reply).encode() + b"\n")

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
