"""The settings in force: defaults, then config.toml, then the environment."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from .errors import Invalid
from .settings import DECLARED, Settings, parse_layer
from .text import decode

_NEEDED = {"command": ("summarizer_command",), "openai": ("summarizer_url", "summarizer_model")}


class Config(NamedTuple):
    settings: Settings
    sources: dict[str, str]

    def describe(self, session: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
        """Each setting's value and where it came from, under a session's own if they are given."""
        settings = self.settings.overridden(session or {})
        sources = self.sources | dict.fromkeys(parse_layer(session or {}), "session")
        return [
            {"name": name, "value": declared.serialize(getattr(settings, name)), "source": sources[name]}
            for name, declared in DECLARED.items()
        ]


def variable(name: str) -> str:
    return f"SESSIOND_{name.upper()}"


def load(path: Path, environ: Mapping[str, str]) -> Config:
    in_file = parse_layer(_read(path), lambda name: f"{path}: {name}")
    in_environment = parse_layer({name: value for name in DECLARED if (value := environ.get(variable(name)))}, variable)
    sources = (
        dict.fromkeys(DECLARED, "default")
        | dict.fromkeys(in_file, "config.toml")
        | dict.fromkeys(in_environment, "environment")
    )
    settings = replace(Settings(), **(in_file | in_environment))
    for name in _NEEDED.get(settings.summarizer, ()):
        if getattr(settings, name) is None:
            raise Invalid(f'summarizer is "{settings.summarizer}", so {name} must be set, in {path} or the environment')
    return Config(settings, sources)


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(path.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise Invalid(f"{path}: cannot be read: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f'{path}: not TOML: {error}; a setting reads like idle_after = "30m"') from None


def with_setting(text: str, name: str, value: str) -> str:
    """The text of a config.toml with that setting changed, or put first. Comments and layout stay."""
    import tomlkit

    document = tomlkit.parse(text)
    if name not in document:
        return tomlkit.document().add(name, tomlkit.string(value)).as_string() + text
    document[name] = value
    return document.as_string()
