"""The settings in force: defaults, then config.toml, then the environment."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import Invalid
from .settings import DECLARED, Settings, parse_layer
from .text import decode

# The settings that each summarizer needs.
_REQUIRED_BY_SUMMARIZER = {"command": ("summarizer_command",), "openai": ("summarizer_url", "summarizer_model")}

if TYPE_CHECKING:
    from .results.admin import Setting


class Config(NamedTuple):
    """The settings in force, and by each one's name where its value came from."""

    settings: Settings
    sources: dict[str, str]

    def describe(self, session: Mapping[str, Any] | None = None) -> "list[Setting]":
        """List each setting's value and where it came from, under a session's own if they are given."""
        settings = self.settings.overridden(session or {})
        sources = self.sources | dict.fromkeys(parse_layer(session or {}), "session")
        return [
            {"name": name, "value": declared.serialize(getattr(settings, name)), "source": sources[name]}
            for name, declared in DECLARED.items()
        ]


def variable(name: str) -> str:
    """Name the environment variable for a setting."""
    return f"SESSIOND_{name.upper()}"


def load(path: Path, environ: Mapping[str, str]) -> Config:
    """Read the settings from the config.toml at `path`, if there is one, and from the environment."""
    in_file = parse_layer(_read(path), lambda name: f"{path}: {name}")
    variables = {name: environ[variable(name)] for name in DECLARED if environ.get(variable(name))}
    in_environment = parse_layer(variables, variable)
    sources = (
        dict.fromkeys(DECLARED, "default")
        | dict.fromkeys(in_file, "config.toml")
        | dict.fromkeys(in_environment, "environment")
    )
    settings = replace(Settings(), **(in_file | in_environment))
    for name in _REQUIRED_BY_SUMMARIZER.get(settings.summarizer, ()):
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
    """Change a setting in the text of a config.toml, or put it first. Comments and layout stay."""
    import tomlkit

    document = tomlkit.parse(text)
    if name not in document:
        return tomlkit.document().add(name, tomlkit.string(value)).as_string() + text
    document[name] = value
    return document.as_string()
