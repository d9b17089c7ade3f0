"""Work on the whole store asks the database once for many sessions, and not once for each."""

import pytest

from sessiond.storage.log.postgres.database import Connection
from support.talk import user
from support.transcripts import claude, claude_path, put

COUNT = 60


@pytest.fixture
def statements(monkeypatch):
    """All that is sent to the database."""
    sent = []
    run = Connection.run

    def noting(connection, statement, *values):
        sent.append((statement, values))
        return run(connection, statement, *values)

    monkeypatch.setattr(Connection, "run", noting)
    return sent


def count_of(statements, *texts):
    """How many have any of these texts. Background work sends others meanwhile."""
    return sum(any(text in str(each) for text in texts) for each in statements)


def test_listing_the_trash(app, statements):
    for number in range(COUNT):
        app.append(f"k{number}", user())
        app.call("session.delete", session=f"k{number}")
    statements.clear()
    assert len(app.call("trash.list", limit=COUNT)["sessions"]) == COUNT
    assert count_of(statements, "'system', 'trash'") < COUNT / 4


def test_planning_retention(app, statements):
    for number in range(COUNT):
        app.append(f"k{number}", user())
        app.call("session.archive", session=f"k{number}")
    statements.clear()
    assert len(app.call("store.cleanup", disk_budget="1KB", dry_run=True)["erased"]) > COUNT / 2
    assert count_of(statements, "tombstones", "parent =") < COUNT / 4


def test_scanning_followed_files_that_are_unchanged(app, home, statements):
    for number in range(COUNT):
        session_id = f"00000000-0000-4000-8000-{number:012}"
        path = put(claude_path(home, session_id), [claude("user", f"a{number}", None, "Hello", session=session_id)])
    app.call("follow.add", paths=[str(path.parent)])
    statements.clear()
    app.call("follow.add", paths=[str(path.parent)])
    assert len(app.entries()) == COUNT
    assert count_of(statements, "cursors", "tombstones") < COUNT / 4
