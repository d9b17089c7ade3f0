"""Whether Codex will run a hook. It skips, without a word, one that the user has not trusted as it now is."""

import hashlib
import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from ...protocol.errors import Invalid
from .files import read_file
from .settings_edits import Handler

_DEFAULT_TIMEOUT_SECONDS = 600


def read_config(home: Path) -> dict[str, Any] | None:
    """Codex's config.toml, or None if it cannot be read."""
    try:
        return tomllib.loads(read_file(home / "config.toml") or "")
    except (Invalid, OSError, ValueError, RecursionError):
        return None


def value_at(settings: Any, *keys: str) -> Any:
    """The value under these keys, each inside the one before, or None."""
    for key in keys:
        settings = settings.get(key) if hasattr(settings, "get") else None
    return settings


def state_of(config: dict[str, Any], hooks_file: Path, handler: Handler) -> Any:
    """What Codex has recorded of a handler. It knows one by its file and its position there."""
    group_index, index = handler.indexes
    real_file = Path(os.path.realpath(hooks_file.parent), hooks_file.name)
    position = f"{_event_label(handler)}:{group_index}:{index}"
    states = value_at(config, "hooks", "state")
    return value_at(states, f"{real_file}:{position}") or value_at(states, f"{hooks_file}:{position}")


def hash_of(handler: Handler) -> str:
    """The hash that Codex records when the user trusts this handler."""
    *_, group, _handlers, own = handler.path
    identity = {
        "event_name": _event_label(handler),
        "hooks": [{"async": False, "timeout": _DEFAULT_TIMEOUT_SECONDS} | own.value],
    }
    if matcher := group.value.get("matcher"):
        identity["matcher"] = matcher
    canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(canonical.encode(errors="replace")).hexdigest()


def _event_label(handler: Handler) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", handler.event).lower()
