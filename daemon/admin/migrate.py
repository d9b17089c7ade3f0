"""`sessiond migrate`: copying the logs to another backend, and choosing that in the settings."""

import os
from contextlib import closing, suppress
from pathlib import Path

from ...protocol import config
from ...protocol.errors import Conflict, Unavailable
from ...protocol.jsontext import Object
from ...protocol.locations import Locations, make_private_folder
from ...protocol.text import decode
from ...storage import home
from ...storage.admin.migration import Migration
from ...storage.claim import Claim
from ...storage.log import durable
from ...storage.log.admin import LogAdmin
from ...storage.log.backends import migration_source, open_backend
from ...storage.retention import is_purge_unfinished
from ..rpc.handler import Progress


def migrate(locations: Locations, kind: str, skip_damaged: bool, wait: bool, progress: Progress) -> Object:
    # Settings that cannot be read could not be rewritten afterwards.
    settings = config.load(locations.config, os.environ).settings
    folder = locations.home
    with (
        Claim(locations, wait),
        closing(open_backend(migration_source(folder, kind, settings.store), folder, settings.postgres_url)) as source,
        closing(open_backend(kind, folder, settings.postgres_url)) as target,
    ):
        progress(0, 0)
        if is_purge_unfinished(source) or is_purge_unfinished(target):
            raise Conflict("a purge was cut short; start the daemon once, which finishes it")
        if source.has_erasures_waiting():
            # The copy that an earlier migration has kept would bring those sessions back.
            raise Conflict("another host has purged what this one still has; start the daemon once, which erases it")
        migration = Migration(source, target, skip_damaged)
        marker = home.read_marker(folder) or home.Marker()
        # What was copied from is older than the store in use, and would bring back what has been deleted since.
        is_done = marker.copied_from == source.kind and target.is_present()
        if not is_done:
            target.prepare()
            if source.is_present():
                _check_unused(source, target)
                _prepare_source(source, skip_damaged)
                migration.run(progress)
                _check_unused(source, target)
                source.note_migration_out()
            home.write_marker(folder, kind, copied_from=source.kind)
        target.note_migration_in()
        _set_store(locations.config, kind)
    return {
        "from": source.location,
        "to": target.location,
        "store": kind,
        "already": is_done,
        "copied": migration.copied,
        "unchanged": migration.unchanged,
        "lines": migration.lines,
        "notes": migration.notes + _notes_on_database(source) + _notes_on_environment(kind),
        "skipped": migration.skipped,
    }


def _check_unused(*backends: LogAdmin) -> None:
    for backend in backends:
        if hosts := backend.other_daemons():
            raise Conflict(
                f"{backend.location} is in use by {', '.join(hosts)}; stop sessiond there, and run this again"
            )


def _prepare_source(source: LogAdmin, skip_damaged: bool) -> None:
    try:
        source.prepare()
    except OSError:
        if not skip_damaged:
            raise


def _set_store(config_path: Path, kind: str) -> None:
    path = config_path.resolve()
    text = ""
    try:
        with suppress(FileNotFoundError):
            text = decode(path.read_bytes())
        make_private_folder(path.parent)
        with durable.replacing(path) as file:
            file.write(config.with_setting(text, "store", kind).encode())
    except OSError as error:
        problem = f"the logs are copied, but {path} cannot be written ({error.strerror})"
        raise Unavailable(f'{problem}; set store = "{kind}" there yourself') from error


def _notes_on_database(source: LogAdmin) -> list[str]:
    if not source.is_shared:
        return []
    return [f"{source.location} is kept, and no longer used; `DROP SCHEMA sessiond CASCADE` removes it"]


def _notes_on_environment(kind: str) -> list[str]:
    variable = config.variable("store")
    chosen = os.environ.get(variable)
    return [f"{variable} is {chosen}, and overrides config.toml; unset it"] if chosen and chosen != kind else []
