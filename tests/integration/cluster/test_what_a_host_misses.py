"""What one host has not seen or has not finished, because another was quicker, does no harm."""

import asyncio
import json

import pytest

from sessiond.daemon.cluster import shared_feed
from support.postgres import run_in
from support.talk import assistant, user


@pytest.fixture(autouse=True)
def slow_feed(monkeypatch):
    """No host looks at the table of changes by itself."""
    monkeypatch.setattr(shared_feed, "_QUIET_SECONDS", 3600)
    monkeypatch.setattr(shared_feed, "_SUBSCRIBED_SECONDS", 3600)


def test_a_file_that_both_hosts_import_at_once_is_one_session(app, other, home):
    path = home / "chat.json"
    path.write_text(json.dumps([user(), assistant()]))

    async def import_on_both():
        await asyncio.gather(*(host.ask("session.import", path=str(path)) for host in (app, other)))

    app.run(import_on_both())
    assert len(app.entries()) == 1


def test_a_backup_has_a_log_that_another_host_took_out_of_the_catalog(app, other, home):
    app.append("k", user())
    assert len(other.entries()) == 1
    # As after a host has found the log unusable, or has died in the middle of an undelete.
    run_in(app.home, "DELETE FROM sessiond.sessions")
    assert other.call("store.backup", path=str(home / "backup"))["sessions"] == 1
