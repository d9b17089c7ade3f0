"""`sessiond doctor` and `sessiond migrate`, which need no daemon. They print JSON Lines, for `sessions` to show."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ...protocol import config, jsontext
from ...protocol.errors import Conflict, Invalid, SessiondError, Unavailable
from ...protocol.jsontext import Object
from ...protocol.locations import Locations, make_private_folder
from ...protocol.text import decode
from ...storage import home
from ...storage.admin.doctor import Checkup
from ...storage.admin.migration import Migration
from ...storage.log import durable
from ...storage.log.store import Finding

Progress = Callable[[int, int], None]
_PROGRESS_SECONDS = 0.1


def emit(value: Object) -> None:
    sys.stdout.buffer.write(jsontext.dumps(value) + b"\n")
    sys.stdout.flush()


def emitting_progress() -> Progress:
    told = time.monotonic()

    def tell(done: int, total: int) -> None:
        nonlocal told
        if time.monotonic() - told > _PROGRESS_SECONDS:
            emit({"done": done, "total": total})
            told = time.monotonic()

    return tell


def _treated(finding: Finding, repair: bool) -> Object:
    told = {"problem": finding.problem, "advice": finding.advice, "repairable": bool(finding.mend), "repaired": False}
    if not (repair and finding.mend):
        return told
    try:
        done = finding.mend()
    except (SessiondError, OSError) as error:
        return told | {"advice": f"the repair failed: {error}", "repairable": False}
    return told | {"repaired": True} | ({"advice": done} if isinstance(done, str) else {})


def doctor(locations: Locations, repair: bool, wait: bool, progress: Progress) -> Object:
    report: Object = {"home": str(locations.home), "logs": 0, "lines": 0, "daemon_running": False}
    findings = [_treated(finding, repair) for finding in _examined(locations, repair, wait, progress, report)]
    aside = [str(path) for path in sorted(locations.home.glob("*/damaged/*"))]
    return report | {"findings": findings, "set_aside": aside}


def _examined(locations: Locations, repair: bool, wait: bool, progress: Progress, report: Object) -> Iterator[Finding]:
    kind = None
    try:
        settings = config.load(locations.config, os.environ).settings
        kind = settings.store
        if settings.summarizer_api_key and locations.config.exists() and locations.config.stat().st_mode & 0o077:
            problem = f"{locations.config} may hold an API key, and others can read it"
            yield Finding(problem, "it becomes 0600", lambda: locations.config.chmod(0o600))
    except Invalid as error:
        yield Finding(str(error), "correct it; the daemon does not start until then")
    if not locations.home.exists():
        return
    try:
        with ExitStack() as stack:
            used = str(home.marker(locations.home).get("store"))
            try:
                held = home.claim(locations, wait)
                # A mere check must not keep a daemon from starting.
                stack.enter_context(held) if repair else held.close()
            except Conflict:
                if repair:
                    raise
                report["daemon_running"] = True
            kind = used if used in home.BACKENDS and (report["daemon_running"] or not kind) else kind or "files"
            backend = stack.enter_context(closing(home.BACKENDS[kind](locations.home)))
            if repair:
                # What keeps it from being written to is among the findings.
                with suppress(OSError):
                    backend.prepare()
            yield from filter(None, [home.sessions_elsewhere(backend, thorough=True)])
            if (locations.home / "purging.json").exists() and not report["daemon_running"]:
                yield Finding("a purge was cut short", "the daemon's next start finishes it")
            checkup = Checkup(backend, report["daemon_running"], progress)
            yield from checkup.findings()
            report |= {"logs": checkup.logs, "lines": checkup.lines}
    except Conflict:
        raise
    except (SessiondError, OSError) as error:
        yield Finding(f"the store cannot be checked: {error}", "it is left as it is")


def migrate(locations: Locations, kind: str, skip_damaged: bool, wait: bool, progress: Progress) -> Object:
    config.load(locations.config, os.environ)
    target = home.BACKENDS[kind](locations.home)
    source = home.other_than(target)
    with home.claim(locations, wait), closing(source), closing(target):
        if (locations.home / "purging.json").exists():
            raise Conflict("a purge was cut short; start the daemon once, which finishes it")
        migration, marker = Migration(source, target, skip_damaged), home.marker(locations.home)
        # What was copied from is older than the store in use, and would bring back what has been deleted since.
        is_done = marker.get("copied_from") == source.kind and target.place.exists()
        if not is_done:
            target.prepare()
            if source.place.exists():
                with suppress(*[OSError] * skip_damaged):
                    source.prepare()
                migration.run(progress)
            home.mark(locations.home, target.kind, copied_from=source.kind)
        migration.notes += _choose(locations.config, kind)
    return {"from": str(source.place), "to": str(target.place), "store": kind, "already": is_done} | {
        name: getattr(migration, name) for name in ("copied", "unchanged", "lines", "notes", "skipped")
    }


def _choose(path: Path, kind: str) -> list[str]:
    """Set `store`, and say what is left for the user to do."""
    path, text = path.resolve(), ""
    try:
        with suppress(FileNotFoundError):
            text = decode(path.read_bytes())
        make_private_folder(path.parent)
        with durable.replacing(path) as file:
            file.write(config.with_setting(text, "store", kind).encode())
    except OSError as error:
        raise Unavailable(
            f'the logs are copied, but {path} cannot be written ({error.strerror}); set store = "{kind}" there yourself'
        ) from error
    chosen = os.environ.get(variable := config.variable("store"))
    return [f"{variable} is {chosen}, and overrides config.toml; unset it"] if chosen and chosen != kind else []
