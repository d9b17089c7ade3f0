import sqlite3

import pytest

from sessiond.protocol.errors import Invalid
from sessiond.storage import sqlite_support
from support.embedded import Embedded


def test_a_daemon_on_an_older_sqlite_says_so_and_touches_nothing(home, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(Invalid, match=r"SQLite 3\.34\.1, and 3\.35 or later is needed"), Embedded(home / "store"):
        pass
    assert not (home / "store").exists()


def test_a_missing_feature_is_named(monkeypatch):
    monkeypatch.setitem(sqlite_support._PROBES, "FTS5", "CREATE VIRTUAL TABLE probe USING absent(text)")
    with pytest.raises(Invalid, match="built without FTS5"):
        sqlite_support.check_sqlite()
