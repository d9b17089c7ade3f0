"""How OpenClaw is given the plugin: a copy of its files, and some settings in openclaw.json."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from ...protocol.errors import Conflict, Invalid
from ...protocol.locations import make_private_folder
from . import settings_edits
from .codex_trust import value_at
from .command import HookCommand
from .json_document import JsonDocument, Node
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
        self._plugin_path = str(self._copy / _PLUGIN_FOLDER)
        if chosen := environ.get("OPENCLAW_CONFIG_PATH"):
            self.path = Path(chosen).expanduser().absolute()

    def with_hook(self, text: str | None, command: HookCommand) -> str:
        text = _read(text or "").text
        engine = _value(text, _SLOT)
        if engine not in (None, "legacy", _ID):
            raise Conflict(f"OpenClaw has one context engine, and that is {engine}; unset {'.'.join(_SLOT)} first")
        text = _with_item(text, _PATHS, self._plugin_path)
        # An empty list allows every plugin.
        if _value(text, _ALLOWED):
            text = _with_item(text, _ALLOWED, _ID)
        text = _with_value(text, (*_ENTRY, "enabled"), True)
        text = _with_value(text, (*_ENTRY, "config", "command"), [command.python, *_PYTHON_OPTIONS])
        text = _with_value(text, (*_ENTRY, "config", "environment"), command.variables)
        return _with_value(text, _SLOT, _ID)

    def without_hook(self, text: str) -> str:
        if _value(text, _SLOT) == _ID:
            text = _without(text, _SLOT)
        text = _without(text, _ENTRY)
        text = _without(text, _PATHS, self._plugin_path)
        # Without its only item, the list would allow every plugin.
        return text if _value(text, _ALLOWED) == [_ID] else _without(text, _ALLOWED, _ID)

    def installed_command(self, text: str) -> HookCommand | None:
        # A file that cannot be read here is no problem of ours until it names the plugin.
        config = _value(text, (*_ENTRY, "config")) if _ID in text else None
        match config:
            case {"command": [str(python), *options], "environment": dict()} if options == _PYTHON_OPTIONS:
                return HookCommand(python, self.name, cast("dict[str, str]", config["environment"]))
            case _:
                return None

    def obstacles(self, text: str) -> Iterator[str]:
        if _value(text, ("plugins", "enabled")) is False:
            yield f"plugins are turned off by plugins.enabled in {self.path}"
        if _ID in (_value(text, ("plugins", "deny")) or ()):
            yield f"it is turned off by plugins.deny in {self.path}"
        if not self.has_current_files():
            yield f"{self._copy} is incomplete, or another version's; `sessions hooks install openclaw` mends that"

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


def _contents(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for pattern in _PATTERNS for path in folder.glob(pattern)}


def _read(text: str) -> JsonDocument:
    try:
        return settings_edits.read_document(text)
    except Invalid as error:
        raise Invalid(f"{error}; if it is JSON5, any `openclaw config set` rewrites it as JSON") from None


def _value(text: str, keys: Sequence[str]) -> Any:
    return value_at(_read(text).root.value, *keys)


def _nodes_along(document: JsonDocument, keys: Sequence[str]) -> list[Node]:
    """The root, and the node of each key for as far as the document has them."""
    nodes = [document.root]
    for depth, key in enumerate(keys):
        if document.text[nodes[-1].start] != "{":
            raise Invalid(f'its "{".".join(keys[:depth])}" is not an object')
        member = nodes[-1].member(key)
        if member is None:
            break
        nodes.append(member)
    return nodes


def _with_value(text: str, keys: Sequence[str], value: Any) -> str:
    document = _read(text)
    nodes = _nodes_along(document, keys)
    missing = keys[len(nodes) - 1 :]
    if not missing:
        return text if nodes[-1].value == value else document.replaced(nodes[-1], value)
    for key in reversed(missing[1:]):
        value = {key: value}
    return document.appended(nodes[-1], missing[0], value)


def _with_item(text: str, keys: Sequence[str], item: str) -> str:
    items = _value(text, keys)
    if items is None:
        return _with_value(text, keys, [item])
    if not isinstance(items, list):
        raise Invalid(f'its "{".".join(keys)}" is not an array')
    document = _read(text)
    return text if item in items else document.appended(_nodes_along(document, keys)[-1], None, item)


def _without(text: str, keys: Sequence[str], item: str | None = None) -> str:
    """Take out a member, or an item of that member, and whatever held nothing else."""
    if _value(text, keys) is None:
        return text
    document = _read(text)
    nodes = _nodes_along(document, keys)
    if item is not None:
        found = next((child for child in nodes[-1].children if child.value == item), None)
        if found is None:
            return text
        nodes.append(found)
    while len(nodes) > 2 and len(nodes[-2].children) == 1 and not document.has_comments_in(nodes[-2]):
        nodes.pop()
    return document.removed(nodes[-2], nodes[-1])
