"""How many requests each method has had, how long they took, and how many were refused."""

from bisect import bisect_left
from collections import Counter, defaultdict

from ...protocol.results.admin import MethodMetrics

# The upper bounds of the histogram's buckets. One more has all that took longer.
BUCKET_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0)


class _MethodCounts:
    """The counts of one method."""

    def __init__(self) -> None:
        self.buckets = [0] * (len(BUCKET_SECONDS) + 1)
        self.seconds = 0.0
        self.refusals: Counter[str] = Counter()


class RequestCounts:
    """The counts of all methods since the daemon's start. It is for the event loop's thread."""

    def __init__(self) -> None:
        self._methods: defaultdict[str, _MethodCounts] = defaultdict(_MethodCounts)

    def note_request(self, method: str, seconds: float) -> None:
        counts = self._methods[method]
        counts.buckets[bisect_left(BUCKET_SECONDS, seconds)] += 1
        counts.seconds += seconds

    def note_refusal(self, method: str, kind: str) -> None:
        self._methods[method].refusals[kind] += 1

    def by_method(self) -> dict[str, MethodMetrics]:
        return {
            method: {"buckets": list(counts.buckets), "seconds": counts.seconds, "refusals": dict(counts.refusals)}
            for method, counts in self._methods.items()
        }
