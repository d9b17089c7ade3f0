"""`sessiond doctor`: checking the settings and the store, beside a daemon or without one."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress

from ...protocol import config
from ...protocol.errors import Conflict, Invalid, SessiondError
from ...protocol.jsontext import Object
from ...protocol.locations import STORES, Locations
from ...storage import home
from ...storage.admin.doctor import Checkup
from ...storage.claim import Claim
from ...storage.log.admin import Finding
from ...storage.log.backends import open_backend, stranded_sessions
from ...storage.retention import is_purge_unfinished
from ..rpc.handler import Progress

_OPEN_TO_OTHERS = 0o077


class Doctor:
    """One run of the command."""

    def __init__(self, locations: Locations, repair: bool, wait: bool) -> None:
        """`wait` is for the store's lock."""
        self._locations = locations
        self._repair = repair
        self._wait = wait
        # The setting `store`, if the settings can be read.
        self._chosen_kind: str | None = None
        self._postgres_url: str | None = None
        # Where the logs are, if that is not the store's folder.
        self._database: str | None = None
        self._is_daemon_running = False
        self._checkup: Checkup | None = None

    def run(self, progress: Progress) -> Object:
        findings = [self._treat(finding) for finding in self._findings(progress)]
        return {
            "home": str(self._locations.home),
            "database": self._database,
            "logs": self._checkup.logs if self._checkup else 0,
            "lines": self._checkup.lines if self._checkup else 0,
            "daemon_running": self._is_daemon_running,
            "findings": findings,
            "unknown_records": self._checkup.unknown_records() if self._checkup else [],
            "set_aside": [str(path) for path in sorted(self._locations.home.glob("*/damaged/*"))],
        }

    def _treat(self, finding: Finding) -> Object:
        """Repair a finding if that was asked for, and describe it."""
        described: Object = {
            "problem": finding.problem,
            "advice": finding.advice,
            "repairable": finding.repair is not None,
            "repaired": False,
        }
        if not self._repair or finding.repair is None:
            return described
        try:
            done = finding.repair()
        except (SessiondError, OSError) as error:
            return described | {"advice": f"the repair failed: {error}", "repairable": False}
        return described | {"advice": done if isinstance(done, str) else finding.advice, "repaired": True}

    def _findings(self, progress: Progress) -> Iterator[Finding]:
        yield from self._check_settings()
        if not self._locations.home.exists() and self._chosen_kind != "postgres":
            return
        try:
            yield from self._check_store(progress)
        except Conflict:
            raise
        except (SessiondError, OSError) as error:
            yield Finding(f"the store cannot be checked: {error}", "it is left as it is")

    def _check_settings(self) -> Iterator[Finding]:
        path = self._locations.config
        try:
            settings = config.load(path, os.environ).settings
        except Invalid as error:
            yield Finding(str(error), "correct it; the daemon does not start until then")
            return
        self._chosen_kind = settings.store
        self._postgres_url = settings.postgres_url
        if (
            (settings.summarizer_api_key or settings.postgres_url)
            and path.exists()
            and path.stat().st_mode & _OPEN_TO_OTHERS
        ):
            problem = f"{path} may hold an API key or a password, and others can read it"
            yield Finding(problem, "it becomes 0600", lambda: path.chmod(0o600))

    def _check_store(self, progress: Progress) -> Iterator[Finding]:
        folder = self._locations.home
        with ExitStack() as stack:
            self._take_lock(stack)
            progress(0, 0)
            kind = self._kind_to_check()
            if kind == "postgres" and self._chosen_kind is None:
                raise Invalid("its database is named in the settings, which cannot be read")
            admin = stack.enter_context(closing(open_backend(kind, folder, self._postgres_url)))
            self._database = admin.location if admin.is_shared else None
            if self._repair:
                # What keeps it from being written to is among the findings.
                with suppress(OSError):
                    admin.prepare()
            is_in_use = self._is_daemon_running or bool(admin.other_daemons())
            yield from stranded_sessions(folder, admin.kind, thorough=True)
            if is_purge_unfinished(admin) and not is_in_use:
                yield Finding("a purge was cut short", "the daemon's next start finishes it")
            self._checkup = Checkup(folder, admin, is_in_use, progress)
            yield from self._checkup.findings()

    def _take_lock(self, stack: ExitStack) -> None:
        """A repair holds the store's lock. A mere check only tries it, so as not to keep a daemon from starting."""
        if self._repair:
            stack.enter_context(Claim(self._locations, self._wait))
            return
        try:
            Claim(self._locations, self._wait).close()
        except Conflict:
            self._is_daemon_running = True

    def _kind_to_check(self) -> str:
        """The backend that the daemon is using, or else the one that it would."""
        marker = home.read_marker(self._locations.home)
        last_used = marker.store if marker and marker.store in STORES else None
        if self._is_daemon_running and last_used:
            return last_used
        return self._chosen_kind or last_used or "files"
