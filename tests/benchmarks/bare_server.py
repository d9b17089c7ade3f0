"""The least that any Python daemon must do for a durable, searchable append, to measure beside ours.

It parses a request, writes it to its log and to a journal, shares one sync among those that came together, and replies.
A thread gives the texts to FTS5 in batches, as they are. It checks nothing, and has no sessions, timers or tokens.
"""

import asyncio
import json
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import orjson

JOURNAL_BYTES, ROWS_AT_ONCE = 1 << 23, 256


class Server:
    def __init__(self):
        self.journal, self.offset = os.open("journal", os.O_WRONLY | os.O_CREAT), 0
        os.write(self.journal, bytes(JOURNAL_BYTES))
        os.fsync(self.journal)
        self.log_of = cache(lambda key: os.open(key, os.O_WRONLY | os.O_CREAT | os.O_APPEND))
        self.index, self.thread = sqlite3.connect("index", check_same_thread=False), ThreadPoolExecutor(1)
        self.index.executescript("PRAGMA synchronous = OFF; CREATE VIRTUAL TABLE words USING fts5(text, content='')")
        self.unsynced, self.unindexed = [], []

    async def serve(self, reader, writer):
        while line := await reader.readline():
            request = orjson.loads(line)
            if "text" not in request:
                await asyncio.wrap_future(self.index_all())
                writer.write(b"{}\n")
                continue
            os.write(self.log_of(request["key"]), line)
            if not self.unsynced:
                asyncio.get_running_loop().call_soon(self.sync)
            self.unsynced.append((line, writer))
            self.unindexed.append(request["text"])
            if len(self.unindexed) >= ROWS_AT_ONCE:
                self.index_all()

    def sync(self):
        group, self.unsynced = self.unsynced, []
        self.offset += os.pwrite(self.journal, b"".join(line for line, _ in group), self.offset % JOURNAL_BYTES)
        os.fdatasync(self.journal)
        for _, writer in group:
            writer.write(b"{}\n")

    def index_all(self):
        texts, self.unindexed = self.unindexed or [""], []
        return self.thread.submit(self.insert, texts)

    def insert(self, texts):
        with self.index:
            self.index.execute(f"INSERT INTO words VALUES {', '.join(['(?)'] * len(texts))}", texts)


class BareClient:
    def __init__(self, folder, key):
        self.key, self.socket = key, socket.socket(socket.AF_UNIX)
        self.socket.connect(f"{folder}/socket")

    def call(self, **request):
        self.socket.sendall(json.dumps(request).encode() + b"\n")
        return json.loads(self.socket.recv(1000))

    def append(self, text):
        self.call(key=self.key, text=text)

    def wait_until_searchable(self):
        self.call()


@contextmanager
def bare_server(client_count):
    """Run one, and give its clients."""
    command = [sys.executable, "-P", Path(__file__)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as child,
    ):
        try:
            child.stdout.readline()
            yield [BareClient(folder, f"k{number}") for number in range(client_count)]
        finally:
            child.kill()


async def main():
    server = await asyncio.start_unix_server(Server().serve, "socket")
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
