"""The heap is trimmed once requests and background work are over."""

import asyncio
import time

from sessiond.daemon.runtime.heap import HeapTrimmer


class Timer:
    def __init__(self):
        self.pending = []

    def after(self, name, seconds, action):
        self.pending.append(action)

    def fire(self):
        asyncio.run(self.pending.pop()())


def test_it_waits_for_a_time_with_no_request_and_no_work(monkeypatch):
    timer, releases = Timer(), []

    async def release():
        releases.append(True)

    monkeypatch.setattr(time, "process_time", lambda: 0)
    trimmer = HeapTrimmer(timer)
    trimmer.before_trim(release)
    trimmer.note_activity()
    trimmer.note_activity()
    timer.fire()
    monkeypatch.setattr(time, "process_time", lambda: 5)
    timer.fire()
    assert releases == []
    timer.fire()
    assert (releases, timer.pending) == ([True], [])
