"""`/metrics`: what `daemon.metrics` returns, in Prometheus's format."""

from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate

from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...protocol.errors import SessiondError
from ...protocol.results.admin import Metrics
from ..transport.autostart import connect_to_current
from ..transport.timeouts import Timeout
from .exchange import client_of, shared_check

# Prometheus gives a scrape 10 seconds by default.
_DAEMON_SECONDS = 5


class _Collector:
    """One scrape's metrics. They are None if the daemon did not answer."""

    def __init__(self, metrics: Metrics | None) -> None:
        self._metrics = metrics

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("sessiond_up", "Whether the daemon answers.", value=int(self._metrics is not None))
        if self._metrics:
            yield from _gauges(self._metrics)
            yield _transitions(self._metrics)
            yield _durations(self._metrics)
            yield _refusals(self._metrics)


def _gauges(metrics: Metrics) -> Iterator[Metric]:
    """A figure that the daemon could not get is left out, since 0 would be wrong."""
    if metrics["sessions"] is not None:
        sessions = GaugeMetricFamily("sessiond_sessions", "Sessions in the store, by state.", labels=["state"])
        for state, count in metrics["sessions"].items():
            sessions.add_metric([state], count)
        yield sessions
    if metrics["actions_owed"] is not None:
        yield GaugeMetricFamily("sessiond_actions_owed", "Actions that are still to run.", metrics["actions_owed"])
    if metrics["problems"] is not None:
        yield GaugeMetricFamily("sessiond_problems", "Problems that `sessions status` shows.", metrics["problems"])


def _transitions(metrics: Metrics) -> Metric:
    family = CounterMetricFamily("sessiond_transitions", "Changes of a session's state.", labels=["from", "to"])
    for transition in metrics["transitions"]:
        family.add_metric([transition["source"], transition["to"]], transition["count"])
    return family


def _durations(metrics: Metrics) -> Metric:
    family = HistogramMetricFamily(
        "sessiond_request_duration_seconds", "How long the daemon took over requests.", labels=["method"]
    )
    bounds = [*map(str, metrics["bucket_seconds"]), "+Inf"]
    for method, counts in metrics["requests"].items():
        buckets = list(zip(bounds, accumulate(counts["buckets"]), strict=True))
        family.add_metric([method], buckets, counts["seconds"])
    return family


def _refusals(metrics: Metrics) -> Metric:
    family = CounterMetricFamily("sessiond_request_errors", "Requests that were refused.", labels=["method", "kind"])
    for method, counts in metrics["requests"].items():
        for kind, count in counts["refusals"].items():
            family.add_metric([method, kind], count)
    return family


def _ask_daemon(timeout: Timeout) -> Metrics | None:
    deadline = timeout.start("daemon.metrics")
    try:
        with closing(connect_to_current(timeout.address, deadline)) as daemon:
            return daemon.request("daemon.metrics", {}, deadline)
    except SessiondError:
        return None


async def _scrape(request: Request) -> Response:
    timeout = Timeout(client_of(request).pool.address, _DAEMON_SECONDS)
    registry = CollectorRegistry()
    registry.register(_Collector(await shared_check(request, _ask_daemon, timeout)))
    encode, content_type = choose_encoder(request.headers.get("accept", ""))
    return Response(encode(registry), headers={"Content-Type": content_type})


ROUTE = Route("/metrics", _scrape)
