import asyncio
import operator
from contextlib import nullcontext
from types import SimpleNamespace

from sessiond.daemon.runtime.folder_events import changes_in


def test_a_quiet_watch_takes_slow_steps_until_the_next_change(clock, monkeypatch, tmp_path):
    outcomes = iter(["timeout", {(1, "new file")}, "stop"])
    waits = []

    def watch(_debounce, step, timeout, _stop_event):
        waits.append((operator.index(step), operator.index(timeout)))
        clock.tick(11)
        return next(outcomes)

    async def all_changes():
        changes = changes_in([tmp_path], lambda: False, on_start=lambda: None, recursive=True)
        return [paths async for paths in changes]

    monkeypatch.setattr("watchfiles.main.RustNotify", lambda *_: nullcontext(SimpleNamespace(watch=watch)))

    assert asyncio.run(all_changes()) == [{"new file"}]
    assert waits == [(100, 10_000), (700, 0), (100, 10_000)]
