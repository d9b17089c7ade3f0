"""A PostgreSQL server, and three hosts that share it."""

import os
import signal
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psycopg

from support.actions import Script
from support.postgres import Server

from . import clocks, network, summarizer
from .hosts import Host
from .proxy import Proxy

_SETTINGS = """
store = "postgres"
postgres_url = "{url}?application_name={name}"
idle_after = "0.7s"
archive_after = "0.7s"
on_idle = {action}
on_archive = {action}
context_window = 4000
keep_messages = 4
summarizer = "command"
summarizer_command = ["{summarizer}"]

[[rule]]
key = "fresh:*"
after_archive = "new"
"""


class Deployment:
    """The server and the hosts. The first host reaches it through a proxy, and each of the others over a link."""

    def __init__(self, folder, cleanup):
        network.set_up()
        clocks.set_up()
        # With this default, a crash takes every commit that the daemons have not themselves made durable.
        server = Server(network.SERVER_ADDRESS, under=folder, synchronous_commit="off", shared_buffers="32MB")
        self.server = cleanup.enter_context(server)
        self.proxy = cleanup.enter_context(closing(Proxy((server.address, server.port))))
        self.action = Script(folder, "action")
        self.action.does("[ $(($$ % 29)) = 0 ] && exit 1")
        self._connection = None
        self._folder = folder
        self._cleanup = cleanup
        self._summarizer = summarizer.install(folder)

        proxy_url = server.url().replace(f"{server.address}:{server.port}", f"127.0.0.1:{self.proxy.port}")
        self.proxied_host = self._add_host("ash", proxy_url)
        self.linked_hosts = [
            self._add_host(name, server.url(), cleanup.enter_context(closing(network.Link(number))))
            for number, name in enumerate(("birch", "cedar"), 1)
        ]
        self.hosts = [self.proxied_host, *self.linked_hosts]

    def _add_host(self, name, url, link=None):
        settings = _SETTINGS.format(url=url, name=name, action=self.action.toml, summarizer=self._summarizer)
        host = Host(self._folder / name, settings, link)
        self._cleanup.callback(host.close)
        return host

    def start(self):
        """All at once, so that they race to make the schema."""
        for host in self.hosts:
            host.launch()
        for host in self.hosts:
            host.wait_until_serving()

    def query(self, statement, *values):
        """Ask the database itself. Asking a daemon would have it make the transitions that are due."""
        if self._connection is None:
            self._connection = psycopg.connect(self.server.socket_url(), autocommit=True)
        cursor = self._connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []

    def stop_server(self):
        self._connection = None
        self.server.stop()

    def crash_server(self):
        """Kill all of its processes. What they had not written out is lost."""
        self._connection = None
        process = self.server.process
        process.send_signal(signal.SIGSTOP)
        for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            with suppress(ProcessLookupError):
                os.kill(int(child), signal.SIGKILL)
        self.server.stop(signal.SIGKILL)


@contextmanager
def deployed(folder):
    with ExitStack() as cleanup:
        deployment = Deployment(folder, cleanup)
        try:
            deployment.start()
            yield deployment
        except Exception as error:
            for host in deployment.hosts:
                error.add_note("\n".join([f"The log of {host.name} ends:", *host.complaints()[-40:]]))
            raise
