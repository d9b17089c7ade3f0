"""What is known of a session's past, and of the store, without reading logs."""

import shutil
from itertools import pairwise

import pytest

from sessiond.protocol.errors import Invalid
from support.talk import chat, contents, user
from support.transcripts import ONE, claude_chat, put


def test_the_timeline_has_the_logs_transitions_and_compactions_also_after_a_rebuild(app):
    session = app.append("k", *chat(300))["id"]
    done = app.call("session.compact", session="k", keep_messages=2, summary_tokens=200)
    app.append("k", *chat(400))
    app.call("session.archive", session="k")
    timeline = app.call("session.timeline", session="k")
    assert [(one["to"], one["reason"], one["at"]) for one in timeline["transitions"]] == app.states(session)
    (compaction,) = timeline["compactions"]
    assert all(compaction[name] == done[name] for name in ("tokens_before", "tokens_after"))
    seqs, sizes = zip(*timeline["sizes"], strict=True)
    assert 32 <= len(seqs) <= 66 and max(b - a for a, b in pairwise(seqs)) <= seqs[-1] / 16
    assert [seq > compaction["seq"] for seq, a, b in zip(seqs[1:], sizes, sizes[1:], strict=False) if b < a] == [True]
    assert sizes[-1] == app.call("session.describe", session="k")["context"]["tokens"]
    assert app.call("session.timeline", session="k", limit=1)["transitions"] == timeline["transitions"][-1:]
    app.stop()
    shutil.rmtree(app.home / "cache")
    app.start()
    assert app.call("session.timeline", session="k") == timeline


def test_reading_back_from_a_seq(app):
    app.append("k", *(user(str(n)) for n in range(3, 10)))
    app.call("session.rewind", session="k", keep=[[3, 5], [7, 9]])
    pages = [contents(app.read("k", last=2, before=before)) for before in (99, 8, 4, 3, 0)]
    assert pages == [["8", "9"], ["5", "7"], ["3"], [], []]
    with pytest.raises(Invalid, match="before"):
        app.read("k", before=5)


def test_statistics_count_by_state_agent_and_local_day(clock, app, home):
    clock.move_to("2026-04-10T23:30:00Z")
    app.append("late", user())
    app.take_in(put(home / "t.jsonl", claude_chat("Hi")))
    clock.move_to("2026-04-11T00:10:00Z")
    app.append("early", user())
    stats = app.call("store.stats", days=2)
    assert stats["sessions"] == {"active": 1, "compacting": 0, "idle": 1, "archived": 1}
    assert stats["days"] == [{"start": f"2026-04-{day}T00:00:00Z", "sessions": 1} for day in (10, 11)]
    assert app.call("store.stats", days=1, utc_offset=60)["days"] == [{"start": "2026-04-10T23:00:00Z", "sessions": 2}]
    assert stats["agents"] == {"claude": 1}
    assert [entry["id"] for entry in app.call("session.list", agent="claude")["sessions"]] == [ONE]
    assert stats["disk"]["logs"] > 0 and stats["disk"]["trash"] == 0
    if app.kind == "files":
        assert stats["disk"]["archive"] == app.path(ONE).stat().st_blocks * 512
