"""A scratch PostgreSQL server, and a database on it for each store of a test."""

import atexit
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

import psycopg
import pytest

MISSING = "PostgreSQL's server is not installed, so the postgres store is not tested; Debian's package is `postgresql`"


@cache
def programs():
    """The folder that has `initdb` and `postgres`, or None. Debian keeps them off the PATH."""
    on_path = [Path(found).resolve() for found in [shutil.which("initdb")] if found]
    of_debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return next((path.parent for path in (*on_path, *reversed(of_debian))), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """A server with a folder of its own. It listens on a socket in that folder, and on `address` if one is given.

    Over TCP it asks for `PASSWORD`. `wrapper` is a command to run it under, such as `ip netns exec NAME`.
    """

    PASSWORD = "quagga-7c1e"

    def __init__(self, address=None, wrapper=(), under="/tmp", **settings):
        if programs() is None:
            pytest.skip(MISSING)
        self.folder = Path(tempfile.mkdtemp(prefix="pg", dir=under))
        self.address = address
        self.port = free_port() if address else 5432
        self.process = None
        self._wrapper = list(wrapper)
        self._settings = {
            "listen_addresses": address or "",
            "port": self.port,
            "unix_socket_directories": self.folder,
            "dynamic_shared_memory_type": "mmap",
            **settings,
        }
        self._as_user = []
        if os.geteuid() == 0:
            # It refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._as_user = ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
        initdb = [programs() / "initdb", "-D", "data", "-U", "sessiond", "-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run([*self._as_user, *initdb], cwd=self.folder, env=self._env, check=True, capture_output=True)
        (self.folder / "data/pg_hba.conf").write_text("local all all trust\nhost all all all scram-sha-256\n")
        self.start()
        self.run(f"ALTER ROLE sessiond PASSWORD '{self.PASSWORD}'")

    @property
    def _env(self):
        return {"PATH": f"{os.defpath}:/usr/sbin:/sbin", "HOME": str(self.folder)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def start(self):
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        command = [*self._wrapper, *self._as_user, programs() / "postgres", "-D", "data", *options]
        for _ in range(3000):
            # After a crash, it refuses to start until the last one's children are gone.
            if self.process is None or self.process.poll() is not None:
                with (self.folder / "log").open("ab") as log:
                    self.process = subprocess.Popen(command, cwd=self.folder, env=self._env, stderr=log, stdout=log)
            try:
                self.run("SELECT 1")
                return
            except psycopg.OperationalError:
                time.sleep(0.02)
        raise AssertionError(self.said())

    def stop(self, how=signal.SIGINT):
        """SIGINT is a clean stop, and SIGQUIT one from which it recovers as from a crash."""
        self.process.send_signal(how)
        self.process.wait()

    def close(self):
        if self.process and self.process.poll() is None:
            self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder, ignore_errors=True)

    def spawn(self, *command, **options):
        """Start another program as the server's user, in its folder."""
        return subprocess.Popen([*self._as_user, *command], cwd=self.folder, env=self._env, **options)

    def said(self):
        return (self.folder / "log").read_text(errors="replace")

    def url(self, database="postgres"):
        """As a daemon is given it."""
        if self.address:
            return f"postgresql://sessiond:{self.PASSWORD}@{self.address}:{self.port}/{database}"
        return self.socket_url(database)

    def socket_url(self, database="postgres"):
        return f"postgresql://sessiond@/{database}?host={self.folder}&port={self.port}"

    def run(self, statement, *values, database="postgres"):
        with psycopg.connect(self.socket_url(database), autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else []


@cache
def shared_server():
    """The one server of this process's tests. None may stop it."""
    # Each test creates the schema, which on a disk takes a hundred syncs.
    has_room_in_memory = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 4 << 30
    server = Server(under="/dev/shm" if has_room_in_memory else "/tmp", max_wal_size="128MB")
    atexit.register(server.close)
    return server


# By a store's folder. Emptying a database is much quicker than making one, so they are used again.
_in_use = {}
_free = []


def database_of(home):
    if home not in _in_use:
        if not _free:
            _free.append(f"store_{len(set(_in_use.values()))}")
            shared_server().run(f"CREATE DATABASE {_free[-1]}")
        _in_use[home] = _free.pop()
    return _in_use[home]


def url_of(home):
    """The URL of the database of the store in that folder, until the test ends."""
    return shared_server().url(database_of(home))


def run_in(home, statement, *values):
    return shared_server().run(statement, *values, database=database_of(home))


def tables_of(home):
    """By name, all that is in each table of a store's database, as bytes. A store on another backend has none."""
    if home not in _in_use:
        return {}
    tables = {}
    for (name,) in run_in(home, "SELECT tablename FROM pg_tables WHERE schemaname = 'sessiond'"):
        values = [value for row in run_in(home, f"SELECT * FROM sessiond.{name}") for value in row]
        tables[name] = b"\n".join(value if isinstance(value, bytes) else str(value).encode() for value in values)
    return tables


def share(home, other_home):
    """Give the store in a second folder the database of the first."""
    _in_use[other_home] = database_of(home)


def settings_for(home, kind):
    """The start of a config.toml that chooses a kind of store."""
    url = f'postgres_url = "{url_of(home)}"\n' if kind == "postgres" else ""
    return f'store = "{kind}"\n{url}'


def empty_databases():
    databases = set(_in_use.values())
    _in_use.clear()
    for database in databases:
        shared_server().run("DROP SCHEMA IF EXISTS sessiond CASCADE", database=database)
        _free.append(database)
