"""Appends beside openai-agents' SQLiteSession, and the command beside Python's own start."""

import asyncio
import os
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

from .bench import compare, daemon, report, timed
from .texts import kilobytes

WRITERS, EACH = 16, 300


def _write_and_sync(path, texts):
    with path.open("ab", buffering=0) as file:
        for text in texts:
            file.write(text.encode())
            os.fdatasync(file.fileno())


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

    for store in ("files", "sqlite"):
        with daemon(SESSIOND_STORE=store) as scratch, Client(scratch.store) as client:
            sessions = [SQLiteSession(f"k{n}", scratch.home / "peer.db") for n in range(WRITERS)]
            rounds = [
                (
                    timed(asyncio.run, all_of_theirs(sessions)),
                    timed(ours, client, f"marker{number}"),
                    timed(_in_threads, lambda n: _write_and_sync(scratch.home / f"raw{n}", texts[n::WRITERS])),
                )
                for number in range(5)
            ]
        peer, own, raw = ([len(texts) / seconds for seconds in side] for side in zip(*rounds, strict=True))
        report(f"16 writers until searchable, SQLiteSession and {store}", peer, own, "a second", 1)
        report(f"16 writers, raw write and fdatasync, and {store}", raw, own, "a second", 1)


def one_writer():
    async def rounds(peer, session):
        """In runs, since each side slows when its threads have gone to sleep."""
        for _ in range(20):
            for text in (texts := kilobytes(100)):
                start = time.perf_counter()
                await peer.add_items([user(text)])
                theirs.append(time.perf_counter() - start)
            ours.extend(timed(session.append, text) for text in texts)

    for store in ("files", "sqlite"):
        theirs, ours = [], []
        with daemon(SESSIOND_STORE=store) as scratch, Client(scratch.store) as client:
            asyncio.run(rounds(SQLiteSession("k", scratch.home / "peer.db"), client.session("k")))
        report(f"one writer's append, SQLiteSession and {store}", theirs, ours)


def command_line():
    with daemon() as scratch:
        for n in range(100):
            scratch.call("session.append", session=f"k{n}", messages=[user()])
        # An editable install slows every start of Python, which would flatter the ratio.
        venv.create(plain := scratch.home / "venv", symlinks=True)
        (next(plain.glob("lib/*/site-packages")) / "sessiond").symlink_to(ROOT)
        run = partial(subprocess.run, env=scratch.env, stdout=subprocess.DEVNULL, check=True)
        commands = (["-c", "pass"], [Path(sys.executable).with_name("sessions"), "list", "--json"])
        runs = (partial(run, [plain / "bin/python", *one]) for one in commands)
        compare("python -c pass, and sessions list --json", *runs, rounds=50)
