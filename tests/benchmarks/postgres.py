"""The PostgreSQL store beside openai-agents' SQLAlchemySession on the same server, and across two hosts."""

import asyncio
import os
import random
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from agents.extensions.memory.sqlalchemy_session import SQLAlchemySession
from sqlalchemy.ext.asyncio import create_async_engine

from sessiond.client import Client
from sessiond.protocol.errors import Unavailable
from support.postgres import Server
from support.talk import assistant, user

from .bench import daemon, processor_seconds, report, timed
from .sizes import MANY
from .texts import kilobytes

WRITERS, EACH = 16, 150


@contextmanager
def _host(server, **options):
    with daemon(SESSIOND_STORE="postgres", SESSIOND_POSTGRES_URL=server.url(), **options) as scratch:
        yield scratch


@contextmanager
def _peer(server, count):
    """So many of their sessions, on one engine with a connection for each, and a way to run their calls."""
    engine = create_async_engine(server.url().replace("postgresql:", "postgresql+asyncpg:"), pool_size=count)
    with asyncio.Runner() as runner:
        sessions = [SQLAlchemySession(f"k{n}", engine=engine, create_tables=True) for n in range(count)]
        for session in sessions:
            runner.run(session.add_items([user()]))
        yield sessions, runner.run
        runner.run(engine.dispose())


def _server_seconds(server):
    """Of the processes that it has now."""
    pid = server.process.pid
    return sum(map(processor_seconds, [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]))


def _write_in_threads(client, texts):
    def write(n):
        session = client.session(f"k{n}")
        for text in texts[n::WRITERS]:
            session.append(text)

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS)))


def postgres_writers():
    texts = kilobytes(WRITERS * EACH)

    async def theirs(sessions):
        async def write(session, own):
            for text in own:
                await session.add_items([user(text)])

        await asyncio.gather(*(write(session, texts[n::WRITERS]) for n, session in enumerate(sessions)))

    with Server("127.0.0.1") as server, _host(server) as host, Client(host.store) as client:
        _write_in_threads(client, texts[: 4 * WRITERS])
        with _peer(server, WRITERS) as (sessions, run):
            rounds = [(timed(run, theirs(sessions)), timed(_write_in_threads, client, texts)) for _ in range(5)]
        peer, own = ([len(texts) / seconds for seconds in side] for side in zip(*rounds, strict=True))
        report("16 writers, SQLAlchemySession and postgres", peer, own, "a second", 1)


def postgres_one_writer():
    theirs, ours = [], []

    async def run_of_theirs(session, texts):
        for text in texts:
            start = time.perf_counter()
            await session.add_items([user(text)])
            theirs.append(time.perf_counter() - start)

    with Server("127.0.0.1") as server, _host(server) as host, Client(host.store) as client:
        with _peer(server, 1) as ((peer,), run):
            for _ in range(10):
                run(run_of_theirs(peer, texts := kilobytes(100)))
                ours.extend(timed(client.session("k").append, text) for text in texts)
        report("one writer's append, SQLAlchemySession and postgres", theirs, ours)


def postgres_two_hosts():
    with Server("127.0.0.1") as server, _host(server) as first, _host(server) as second:
        with Client(first.store) as writer, Client(second.store) as reader:
            writer.session("k").append("first")
            delays = []
            with reader.session("k").subscribe() as subscription:
                lines = iter(subscription)
                for text in kilobytes(300):
                    time.sleep(random.uniform(0, 0.05))
                    delays.append(timed(lambda: (writer.session("k").append(text), next(lines))))  # noqa: B023
        median, last_percentile = statistics.median(delays), statistics.quantiles(delays, n=100)[-1]
        figures = (
            f"median {median * 1000:.0f} ms, 99% {last_percentile * 1000:.0f} ms, most {max(delays) * 1000:.0f} ms"
        )
        print(f"from the start of an append on one host to a subscriber on another: {figures}")


def postgres_costs():
    """What an append of 1 KB takes of the server, of its own host and of a second one, and on the server's disk."""
    texts = kilobytes(WRITERS * 600)
    sizes = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables WHERE schemaname = 'sessiond'"
    with Server("127.0.0.1") as server, _host(server) as host, _host(server) as other, Client(host.store) as client:

        def used():
            for each in (host, other):
                each.call("search", query="zzyzx")
            ((wal,),) = server.run("SELECT pg_current_wal_lsn() - '0/0'")
            seconds = [_server_seconds(server), *(processor_seconds(each.process.pid) for each in (host, other))]
            return [*(each * 1e6 for each in seconds), float(wal)], dict(server.run(sizes))

        _write_in_threads(client, texts[: 20 * WRITERS])
        before, sizes_before = used()
        _write_in_threads(client, texts)
        after, sizes_after = used()
        each = [(late - early) / len(texts) for early, late in zip(before, after, strict=True)]
        print(
            "each append: {:.0f} µs of the server, {:.0f} µs of its host, {:.0f} µs of another, {:.0f} B of WAL".format(
                *each
            )
        )
        grown = {name: (size - sizes_before[name]) // len(texts) for name, size in sizes_after.items()}
        print(f"and in bytes of each table: { {name: size for name, size in grown.items() if size} }")
        ((connections,),) = server.run("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'sessiond'")
        print(f"connections of the two hosts: {connections}")

        time.sleep(5)
        before, _ = used()
        time.sleep(30)
        after, _ = used()
        print(f"two idle hosts take {(after[0] - before[0]) / 30e4:.2f}% of a processor of the server")


# Copies of the one session that is there, each with an id and a key of its own.
_COPIES = """
    CREATE TEMPORARY TABLE copies AS
    SELECT id AS old, 'session-' || left(md5(n::text), 24) AS new, 'k' || n AS new_key, n
    FROM sessiond.sessions, generate_series(1, {count}) AS n;
    CREATE FUNCTION pg_temp.renamed(data text, copy copies) RETURNS text LANGUAGE sql
    AS $$ SELECT replace(replace(data, copy.old, copy.new), 'original', copy.new_key) $$;
    CREATE FUNCTION pg_temp.renamed(data bytea, copy copies) RETURNS bytea LANGUAGE sql
    AS $$ SELECT convert_to(pg_temp.renamed(convert_from(data, 'UTF8'), copy), 'UTF8') $$;

    INSERT INTO sessiond.logs (area, name, version, last_seq, bytes)
    SELECT area, new, version, last_seq, bytes FROM copies JOIN sessiond.logs ON name = old;
    INSERT INTO sessiond.pieces
    SELECT copy.number, first_seq, pieces.last_seq, false, pg_temp.renamed(data, copies) FROM copies
    JOIN sessiond.logs AS source ON source.name = old JOIN sessiond.pieces ON log = source.number
    JOIN sessiond.logs AS copy ON copy.area = 'sessions' AND copy.name = new;
    INSERT INTO sessiond.sessions SELECT copy.* FROM copies, sessiond.sessions, jsonb_populate_record(
        sessions,
        jsonb_build_object(
            'id', new, 'key', new_key, 'entry', pg_temp.renamed(entry, copies), 'state', pg_temp.renamed(state, copies)
        )
    ) AS copy;
    INSERT INTO sessiond.schedule
    SELECT new, due_at, since, pg_temp.renamed(outlook, copies) FROM copies, sessiond.schedule;
    ANALYZE
"""


def _serve_first_requests(server, key):
    """Seconds from the start of a daemon with an empty folder, until it has answered each of them."""
    times = []

    def start(scratch):
        began = time.perf_counter()
        scratch.process = scratch.spawn("sessiond", stderr=subprocess.DEVNULL)
        for method, params in (("append", {"messages": [user()]}), ("read", {}), ("context.build", {})):
            while True:
                with suppress(Unavailable):
                    scratch.call(method if "." in method else f"session.{method}", session=key, **params)
                    break
                time.sleep(0.002)
        times.append(time.perf_counter() - began)
        scratch.kill()

    with _host(server, prepare=start):
        return times[0]


def postgres_new_host():
    with Server("127.0.0.1") as small, Server("127.0.0.1") as large:
        for server, count in ((small, 100), (large, MANY)):
            with _host(server) as host:
                question, answer = kilobytes(2)
                host.call("session.append", session="original", messages=[user(question[:300]), assistant(answer)])
            server.run(_COPIES.format(count=count - 1))
        os.sync()
        rounds = [[_serve_first_requests(server, f"k{n + 1}") for server in (small, large)] for n in range(5)]
        where = f"at 100 and at {MANY:,} sessions"
        report(f"a new daemon's start, an append, a read and a context, {where}", *zip(*rounds, strict=True))
        ((size,),) = large.run("SELECT pg_database_size(current_database())")
        print(f"each session of 1.3 KB takes {size // MANY:,} bytes")

        with _host(large) as host:
            began = time.perf_counter()
            while host.call("search", query="zzyzx")["partial"]:
                time.sleep(1)
            print(f"its search is whole after {time.perf_counter() - began:.0f} s")
