import os
import shutil
import tempfile
from pathlib import Path

import freezegun
import pytest
import tiktoken
from hypothesis import HealthCheck, settings

from support.dashboard import Dashboard
from support.embedded import START, Embedded
from support.scratch import Scratch
from support.talk import shared

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# By default, threads go on seeing the real time.
freezegun.configure(default_ignore_list=[])


@pytest.fixture(autouse=True)
def home(monkeypatch):
    """No test sees the real home. The path is short, since a socket's may be only 107 bytes."""
    path = Path(tempfile.mkdtemp(prefix="sd")).resolve()
    for name in [name for name in os.environ if name.startswith(("SESSIOND_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(path))
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def o200k(monkeypatch):
    """A real tokenizer's count. Its vocabulary is not fetched."""
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(shared("data/tiktoken")))
    encoding = tiktoken.get_encoding("o200k_base")
    return lambda text: len(encoding.encode_ordinary(text))


@pytest.fixture
def clock():
    with freezegun.freeze_time(START, real_asyncio=True) as frozen:
        yield frozen


@pytest.fixture
def app(home):
    with Embedded(home / "store") as embedded:
        yield embedded


@pytest.fixture
def other(home):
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
def served(daemon, monkeypatch):
    """A real daemon, which is the one that a client in this process finds."""
    for name in ("SESSIOND_HOME", "SESSIOND_AUTOSTART"):
        monkeypatch.setenv(name, daemon.env[name])
    return daemon


@pytest.fixture(params=["files", "sqlite"])
def either(request, home):
    """As `app`, on each kind of store."""
    (home / "store").mkdir(0o700)
    (home / "store/config.toml").write_text(f'store = "{request.param}"\n')
    with Embedded(home / "store") as embedded:
        yield embedded


@pytest.fixture
def web(daemon):
    dashboard = Dashboard(daemon, "--no-browser")
    yield dashboard
    assert "Traceback" not in (said := dashboard.close()), said
