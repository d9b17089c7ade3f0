"""The settings in force: defaults, then config.toml, then the environment, and then the rules."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import text
from .errors import Invalid
from .limits import CONFIG_BYTES, MIB
from .prices import parse_prices
from .rules import DEFAULT_LAYERS, Layers, Policy, Rule, parse_rules
from .settings import DECLARED, check_lengths, parse_layer

Decoder = Callable[[bytes], str]

# The settings that each summarizer needs.
_REQUIRED_BY_SUMMARIZER = {"command": ("summarizer_command",), "openai": ("summarizer_url", "summarizer_model")}
# tomllib takes time and memory in the square of the number of a dotted key's parts.
_MOST_DOTS = 1000

if TYPE_CHECKING:
    from .results.admin import RuleSettings, Setting


def describe(layers: Layers) -> "list[Setting]":
    """List each setting's value, and where it came from."""
    return [
        {"name": name, "value": declared.serialize(getattr(layers.settings, name)), "source": layers.sources[name]}
        for name, declared in DECLARED.items()
    ]


def describe_rules(rules: Iterable[Rule]) -> "list[RuleSettings]":
    return [{"name": rule.label, "settings": _as_written(rule.values)} for rule in rules]


def _as_written(values: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out a setting that is only there because its alternative unset it."""
    names = [name for name, value in values.items() if value is not None or not DECLARED[name].alternative]
    return {name: DECLARED[name].serialize(values[name]) for name in names}


def variable(name: str) -> str:
    """Name the environment variable for a setting."""
    return f"SESSIOND_{name.upper()}"


def load(path: Path, environ: Mapping[str, str], decode: Decoder = text.decode) -> Policy:
    """Read the settings from the config.toml at `path`, if there is one, and from the environment."""
    document = _read(path, decode)
    if "rules" in document:
        raise Invalid(f"{path}: rules: begin each rule with [[rule]], with no s")
    if "prices" in document:
        raise Invalid(f"{path}: prices: begin each price with [[price]], with no s")
    prices = parse_prices(document.pop("price", []), str(path))
    rules = parse_rules(document.pop("rule", []), str(path))
    in_file = _parse(document, lambda name: f"{path}: {name}")
    in_environment = _parse(_variables(environ), variable)
    base = DEFAULT_LAYERS.plus(in_file, "config.toml").plus(in_environment, "environment")
    settings = base.settings
    for name in _REQUIRED_BY_SUMMARIZER.get(settings.summarizer, ()):
        if getattr(settings, name) is None:
            raise Invalid(f'summarizer is "{settings.summarizer}", so {name} must be set, in {path} or the environment')
    if settings.store == "postgres" and settings.postgres_url is None:
        raise Invalid(f'store is "postgres", so postgres_url must be set, in {path} or the environment')
    return Policy(base, rules, prices)


def _variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The settings that the environment has, by name."""
    names = [name for name, declared in DECLARED.items() if declared.scope != "action"]
    return {name: environ[variable(name)] for name in names if environ.get(variable(name))}


def _parse(layer: Mapping[str, Any], label: Callable[[str], str]) -> dict[str, Any]:
    check_lengths(layer, label)
    return parse_layer(layer, label)


def read_text(path: Path, decode: Decoder = text.decode) -> str:
    """Read a config.toml, unless it is past the limits."""
    if path.is_fifo():
        raise Invalid(f"{path}: is a pipe; settings are read again and again, so they need a file")
    with path.open("rb") as file:
        data = file.read(CONFIG_BYTES + 1)
    if len(data) > CONFIG_BYTES:
        raise Invalid(f"{path}: is over {CONFIG_BYTES // MIB} MiB, the most that a file of settings may have")
    try:
        decoded = decode(data)
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from None
    if any(line.count(".") > _MOST_DOTS for line in decoded.split("\n")):
        raise Invalid(f"{path}: a line has over {_MOST_DOTS:,} dots, the most that one may have")
    return decoded


def _read(path: Path, decode: Decoder) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, decode))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise Invalid(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise Invalid(
            f'{path}: not TOML: {str(error)[-200:]}; a setting reads like idle_after = "30m" or reset_at = "04:00"'
        ) from None


def with_setting(toml: str, name: str, value: str) -> str:
    """Change a setting in the text of a config.toml, or put it first. Comments and layout stay."""
    import tomlkit

    document = tomlkit.parse(toml)
    if name not in document:
        return tomlkit.document().add(name, tomlkit.string(value)).as_string() + toml
    document[name] = value
    return document.as_string()
