"""Appends beside openai-agents' SQLiteSession and a bare server, and the command beside Python's own start."""

import asyncio
import subprocess
import sys
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from agents import SQLiteSession

from sessiond.client import Client
from support.project import ROOT
from support.talk import user

from .bare_server import bare_server
from .bench import compare, daemon, report, timed
from .texts import kilobytes

WRITERS, EACH = 16, 300
# What the command needs of the standard library.
LIBRARY = "argparse, json, pathlib, socket, typing"


def _in_threads(write):
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS)))


def many_writers():
    texts = kilobytes(WRITERS * EACH)

    async def theirs(session, own):
        for text in own:
            await session.add_items([user(text)])

    async def all_of_theirs(sessions):
        await asyncio.gather(*(theirs(session, texts[n::WRITERS]) for n, session in enumerate(sessions)))

    def ours(client, word):
        def write(n):
            session = client.session(f"k{n}")
            for text in texts[n::WRITERS]:
                session.append(text)
            session.append(word)

        _in_threads(write)
        assert len(client.search(word)["hits"]) == WRITERS

    def least(clients):
        _in_threads(lambda n: [clients[n].append(text) for text in texts[n::WRITERS]])
        clients[0].wait_until_searchable()

    for store in ("files", "sqlite"):
        with daemon(SESSIOND_STORE=store) as scratch, Client(scratch.store) as client, bare_server(WRITERS) as clients:
            sessions = [SQLiteSession(f"k{n}", scratch.home / "peer.db") for n in range(WRITERS)]
            rounds = [
                (
                    timed(asyncio.run, all_of_theirs(sessions)),
                    timed(ours, client, f"marker{number}"),
                    timed(least, clients),
                )
                for number in range(5)
            ]
        peer, own, bare = ([len(texts) / seconds for seconds in side] for side in zip(*rounds, strict=True))
        report(f"16 writers until searchable, SQLiteSession and {store}", peer, own, "a second", 1)
        report("the same, SQLiteSession and a bare server", peer, bare, "a second", 1)


def one_writer():
    async def rounds(peer, session, bare_client):
        """In runs, since each side slows when its threads have gone to sleep."""
        for _ in range(20):
            for text in (texts := kilobytes(100)):
                start = time.perf_counter()
                await peer.add_items([user(text)])
                theirs.append(time.perf_counter() - start)
            bare.extend(timed(bare_client.append, text) for text in texts)
            ours.extend(timed(session.append, text) for text in texts)

    for store in ("files", "sqlite"):
        theirs, ours, bare = [], [], []
        with daemon(SESSIOND_STORE=store) as scratch, Client(scratch.store) as client, bare_server(1) as clients:
            asyncio.run(rounds(SQLiteSession("k", scratch.home / "peer.db"), client.session("k"), *clients))
        report(f"one writer's append, SQLiteSession and {store}", theirs, ours)
        report("the same, SQLiteSession and a bare server", theirs, bare)


def command_line():
    with daemon() as scratch:
        for n in range(100):
            scratch.call("session.append", session=f"k{n}", messages=[user()])
        # An editable install slows every start of Python, which would flatter the ratio.
        venv.create(plain := scratch.home / "venv", symlinks=True)
        (next(plain.glob("lib/*/site-packages")) / "sessiond").symlink_to(ROOT)
        run = partial(subprocess.run, env=scratch.env, stdout=subprocess.DEVNULL, check=True)
        listing = [Path(sys.executable).with_name("sessions"), "list", "--json"]
        commands = (["-c", "pass"], listing, ["-c", f"import {LIBRARY}"])
        bare, ours, imports = (partial(run, [plain / "bin/python", *one]) for one in commands)
        compare("python -c pass, and sessions list --json", bare, ours, rounds=50)
        compare(f"python -c pass, and only importing {LIBRARY}", bare, imports, rounds=50)
