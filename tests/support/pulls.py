"""A pull between two embedded daemons. Both of its real ends run, with memory in place of ssh."""

import io
from dataclasses import asdict
from types import SimpleNamespace

from sessiond.client.pulls.far_end import FarEnd
from sessiond.client.pulls.pull import Pull, PullReport
from sessiond.client.pulls.remote import RemoteStore


class Wire:
    """It stands in for `Ssh`. `alter` may change the bytes of each answer on their way."""

    def __init__(self, there, alter=lambda answer: answer):
        self._there = there
        self._alter = alter
        self._request = io.BytesIO()
        self._greeting = self._serve(b"")
        self.input = SimpleNamespace(write=self._request.write, writelines=self._request.writelines, flush=self._ask)
        self.output = io.BytesIO(self._greeting)
        self.sent = self.received = b""

    def _serve(self, request):
        replies = io.BytesIO()
        FarEnd(self._there, replies).serve(io.BytesIO(request))
        return replies.getvalue()

    def _ask(self):
        request = self._request.getvalue()
        self._request.seek(0)
        self._request.truncate()
        answer = self._alter(self._serve(request).removeprefix(self._greeting))
        self.output = io.BytesIO(answer)
        self.sent += request
        self.received += answer


def pull(here, there, host="laptop", is_full=False, **options):
    """The report's fields, `outcomes` by id, and the bytes that were `sent` and `received`."""
    wire, report = Wire(there, **options), PullReport()
    Pull(here, RemoteStore(host, wire), host, report).run(is_full, lambda _done, _total: None)
    outcomes = {entry["id"]: (entry["outcome"], entry["added"]) for entry in report.sessions}
    return SimpleNamespace(**asdict(report), outcomes=outcomes, sent=wire.sent, received=wire.received)
