"""How OpenClaw is given the plugin: a copy of its files, and some settings in openclaw.json."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import cast

from ...protocol.errors import Conflict
from ...protocol.locations import make_private_folder
from .command import HookCommand
from .json5_document import Json5Document
from .json5_edits import value_of, with_item, with_value, without
from .setups import Setup

_ID = "sessiond"
_SLOT = ("plugins", "slots", "contextEngine")
_PATHS = ("plugins", "load", "paths")
_ENTRY = ("plugins", "entries", _ID)
_ALLOWED = ("plugins", "allow")
_PYTHON_OPTIONS = ["-P", "-m", "sessiond.client.cli"]
_SOURCE = Path(__file__).parents[1]
# Relative to `_SOURCE`, and to the copy.
_PLUGIN_FOLDER = "plugins/openclaw"
_PATTERNS = (f"{_PLUGIN_FOLDER}/*.ts", f"{_PLUGIN_FOLDER}/*.json", "typescript/*.ts")


class OpenClawSetup(Setup):
    """OpenClaw's context engine.

    It loads a copy of the plugin. The installed files may be hard links, which OpenClaw refuses, and they go with
    sessiond's environment, after which OpenClaw would take its settings for invalid.
    """

    name = "openclaw"
    file_name = "openclaw.json"
    is_context_engine = True

    def __init__(self, environ: Mapping[str, str]) -> None:
        super().__init__(environ)
        self._copy = self.path.parent / "sessiond/plugin"
        self._agents = self.path.parent / "agents"
        self._plugin_path = str(self._copy / _PLUGIN_FOLDER)
        if chosen := environ.get("OPENCLAW_CONFIG_PATH"):
            self.path = Path(chosen).expanduser().absolute()

    def with_hook(self, text: str | None, command: HookCommand) -> str:
        text = Json5Document.of_settings(text or "").text
        if _may_include_plugins(text):
            raise Conflict('"plugins" may have settings in another file, by $include; move them into this one')
        if self._keeps_transcripts_in_files():
            raise Conflict(
                "this OpenClaw keeps its transcripts in files, and the plugin needs the database of 2026.9;"
                " update it, or use `sessions follow openclaw`"
            )
        engine = value_of(text, _SLOT)
        if engine not in (None, "legacy", _ID):
            raise Conflict(f"OpenClaw has one context engine, and that is {engine}; unset {'.'.join(_SLOT)} first")
        text = with_item(text, _PATHS, self._plugin_path)
        # An empty list allows every plugin.
        if value_of(text, _ALLOWED):
            text = with_item(text, _ALLOWED, _ID)
        text = with_value(text, (*_ENTRY, "enabled"), True)
        text = with_value(text, (*_ENTRY, "config", "command"), [command.python, *_PYTHON_OPTIONS])
        text = with_value(text, (*_ENTRY, "config", "environment"), command.variables)
        return with_value(text, _SLOT, _ID)

    def without_hook(self, text: str) -> str:
        if value_of(text, _SLOT) == _ID:
            text = without(text, _SLOT)
        text = without(text, _ENTRY)
        text = without(text, _PATHS, self._plugin_path)
        # Without its only item, the list would allow every plugin.
        return text if value_of(text, _ALLOWED) == [_ID] else without(text, _ALLOWED, _ID)

    def installed_command(self, text: str) -> HookCommand | None:
        # A file that cannot be read here is no problem of ours until it names the plugin.
        if _ID not in text or value_of(text, _ENTRY) is None:
            return None
        match config := value_of(text, (*_ENTRY, "config")):
            case {"command": [str(python), *options], "environment": dict()} if options == _PYTHON_OPTIONS:
                return HookCommand(python, self.name, cast("dict[str, str]", config["environment"]))
            case _:
                # The user has changed how it is run. It is still there to be mended or taken out.
                return self.command

    def obstacles(self, text: str) -> Iterator[str]:
        if value_of(text, ("plugins", "enabled")) is False:
            yield f"plugins are turned off by plugins.enabled in {self.path}"
        if _ID in (value_of(text, ("plugins", "deny")) or ()):
            yield f"it is turned off by plugins.deny in {self.path}"
        if not self.has_current_files():
            yield f"{self._copy} is incomplete, or another version's; `sessions hooks install openclaw` mends that"

    def _keeps_transcripts_in_files(self) -> bool:
        has_index = any(self._agents.glob("*/sessions/sessions.json"))
        return has_index and not any(self._agents.glob("*/agent/openclaw-agent.sqlite"))

    def has_current_files(self) -> bool:
        return _contents(self._copy) == _contents(_SOURCE)

    def write_files(self) -> None:
        current = _contents(_SOURCE)
        for name, content in current.items():
            make_private_folder((self._copy / name).parent)
            (self._copy / name).write_bytes(content)
            # OpenClaw refuses a plugin that others can write, as some umasks would allow.
            (self._copy / name).chmod(0o600)
        for name in _contents(self._copy).keys() - current.keys():
            (self._copy / name).unlink()

    def remove_files(self) -> None:
        shutil.rmtree(self._copy, ignore_errors=True)
        # Missed turns stay noted, for the next install.
        for folder in (self._copy.with_name("missed"), self._copy.parent):
            with suppress(OSError):
                folder.rmdir()


def _may_include_plugins(text: str) -> bool:
    """What is added beside an `$include` overrides that file unseen, and stops OpenClaw from saving to it."""
    if value_of(text, ("plugins",)) is None:
        return value_of(text, ("$include",)) is not None
    sections = (("plugins",), _SLOT[:-1], _PATHS[:-1], _ENTRY[:-1])
    return any(value_of(text, (*section, "$include")) for section in sections)


def _contents(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for pattern in _PATTERNS for path in folder.glob(pattern)}
