"""Writing straight to a local backend, with no store or catalog around it."""

from sessiond.storage.log.backends import open_backend
from sessiond.storage.log.lines import encode_batch
from sessiond.storage.log.local.backend import Append
from sessiond.storage.log.store import Head
from support import postgres


def backend_in(home, kind):
    return open_backend(kind, home, postgres.url_of(home) if kind == "postgres" else None)


def append_together(backend, lines_by_log):
    """Append to each log at its current head. Gives each one's new version, or its error."""
    appends = [
        Append(Head(log, lines[0]["seq"] - 1, backend.version(log)), encode_batch(lines))
        for log, lines in lines_by_log.items()
    ]
    return backend.append(appends)


def append(backend, log, lines):
    (outcome,) = append_together(backend, {log: lines})
    if isinstance(outcome, Exception):
        raise outcome
