import os
import shutil
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import freezegun
import pytest
import tiktoken
from hypothesis import HealthCheck, settings

from sessiond.daemon.sessions import timers
from sessiond.protocol import times
from sessiond.protocol.locations import STORES
from sessiond.storage.log.backends import LOCAL_BACKENDS
from support import postgres
from support.dashboard import Dashboard
from support.embedded import START, Embedded, shorten_watcher_step
from support.scratch import Scratch
from support.talk import shared

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# By default, threads go on seeing the real time. Here only pytest's own stopwatch does.
freezegun.configure(default_ignore_list=["_pytest.timing"])


def pytest_generate_tests(metafunc):
    """Run each test that uses `app` on every backend, unless a mark keeps it to some.

    Run one that is marked `both_transports` over the socket and over HTTP.
    """
    if "store_kind" in metafunc.fixturenames:
        is_files_only = any(metafunc.definition.get_closest_marker(mark) for mark in ("files_layout", "one_backend"))
        kinds = LOCAL_BACKENDS if metafunc.definition.get_closest_marker("local_store") else STORES
        metafunc.parametrize("store_kind", ["files"] if is_files_only else list(kinds))
    if metafunc.definition.get_closest_marker("both_transports") and "served" in metafunc.fixturenames:
        metafunc.parametrize("served", ["socket", "http"], indirect=True)


@pytest.fixture(autouse=True)
def home(monkeypatch):
    """No test sees the real home. The path is short, since a socket's may be only 107 bytes."""
    path = Path(tempfile.mkdtemp(prefix="sd")).resolve()
    for name in [name for name in os.environ if name.startswith(("SESSIOND_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(path))
    yield path
    postgres.empty_databases()
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(autouse=True)
def local_zone():
    """Local time is UTC, until this is called with another value of `TZ`."""
    with pytest.MonkeyPatch.context() as patch:

        def move_to(zone):
            patch.setenv("TZ", zone)
            time.tzset()

        move_to("UTC")
        yield move_to
    time.tzset()


@pytest.fixture
def o200k(monkeypatch):
    """A real tokenizer's count. Its vocabulary is not fetched."""
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(shared("data/tiktoken")))
    encoding = tiktoken.get_encoding("o200k_base")
    return lambda text: len(encoding.encode_ordinary(text))


@pytest.fixture(autouse=True)
def patient_timers(monkeypatch):
    """On a busy machine, the transitions that are due can take longer than a request waits for them."""
    monkeypatch.setattr(timers, "_SETTLE_SECONDS", 20)


@pytest.fixture
def clock(monkeypatch):
    """A frozen clock. A daemon on PostgreSQL goes by it too, and not by the server's."""
    times.follow_clock(None)
    monkeypatch.setattr(times, "follow_clock", lambda _instant: None)
    with freezegun.freeze_time(START, real_asyncio=True) as frozen:
        yield frozen


@pytest.fixture
def app(home, store_kind, monkeypatch):
    """A daemon in this process, on each backend in turn."""
    shorten_watcher_step(monkeypatch)
    with Embedded(home / "store", store_kind) as embedded:
        yield embedded


@pytest.fixture
def wait(clock, app):
    """A function that moves the frozen clock, and lets the timers fire."""

    def advance(**duration):
        clock.tick(timedelta(**duration))
        app.settle()

    return advance


@pytest.fixture
def other(home, monkeypatch):
    """A second daemon in this process, to compare with or import from. It has the default settings, so uses files."""
    shorten_watcher_step(monkeypatch)
    with Embedded(home / "other") as embedded:
        yield embedded


@pytest.fixture
def scratch(home):
    """The real commands, with no daemon started yet."""
    made = Scratch(home)
    yield made
    made.close()


@pytest.fixture
def daemon(scratch):
    scratch.start()
    return scratch


@pytest.fixture
def served(daemon, monkeypatch, request):
    """A real daemon, which is the one that a client in this process finds."""
    for name in ("SESSIOND_HOME", "SESSIOND_AUTOSTART"):
        monkeypatch.setenv(name, daemon.env[name])
    if getattr(request, "param", "socket") == "http":
        web = request.getfixturevalue("web")
        monkeypatch.setenv("SESSIOND_HOME", str(daemon.home / "unused"))
        monkeypatch.setenv("SESSIOND_URL", web.origin)
        monkeypatch.setenv("SESSIOND_TOKEN", web.token)
    return daemon


@pytest.fixture
def web(daemon):
    dashboard = Dashboard(daemon, "--no-browser")
    yield dashboard
    output = dashboard.close()
    assert "Traceback" not in output, output
