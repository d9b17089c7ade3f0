"""Each setting, declared once for config.toml, the environment, sessions, calls and the docs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self

from .errors import Invalid, suggestion
from .times import format_duration, parse_duration

# Who may set it besides config.toml and the environment: nobody, a session, or a session and a call.
Scope = Literal["daemon", "lifecycle", "compaction"]


class Declaration(NamedTuple):
    scope: Scope
    parse: Callable[[Any], Any]
    description: str
    alternative: str | None

    def spell(self, value: Any) -> Any:
        """The value as it is written in config.toml."""
        return format_duration(value) if self.parse is _duration else value


def _duration(value: Any) -> int | None:
    return parse_duration(str(value))


def _whole(least: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        digits = str(value).strip().replace("_", "")
        if not digits.isdecimal() or not least <= int(digits) <= 10**12:
            raise ValueError(f"expected a whole number, {least} or more")
        return int(digits)

    return parse


def _share(value: Any) -> float:
    try:
        if 0 < (share := float(str(value))) <= 1:
            return share
    except ValueError:
        pass
    raise ValueError("expected a number above 0 and at most 1, such as 0.8")


def _one_of(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if (choice := str(value).strip().lower()) not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return choice

    return parse


def _switch(value: Any) -> bool:
    spelled = str(value).strip().lower()
    if spelled not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("expected true or false")
    return spelled in ("true", "yes", "on", "1")


def _setting(
    default: Any, scope: Scope, parse: Callable[[Any], Any], description: str, alternative: str | None = None
) -> Any:
    declared = Declaration(scope, parse, description, alternative)
    return field(default=None if default is None else parse(default), metadata={"declared": declared})


@dataclass(frozen=True, slots=True)
class Settings:
    """Durations are microseconds, or None for never. Of two alternatives, one is None."""

    idle_after: int | None = _setting(
        "30m", "lifecycle", _duration, "How long without a message until an active session is idle."
    )
    archive_after: int | None = _setting(
        "24h", "lifecycle", _duration, "How long a session stays idle until it is archived, unless pinned."
    )
    compact_mode: str = _setting(
        "auto",
        "compaction",
        _one_of("auto", "never", "always"),
        "`auto` compacts at the trigger, `always` also after every turn, `never` only on command.",
    )
    compact_trigger: float = _setting(
        0.8, "compaction", _share, "The share of `context_window` at which a session is compacted."
    )
    context_window: int = _setting(
        200_000, "compaction", _whole(100), "The model's window in tokens, and a context's default budget."
    )
    keep_messages: int | None = _setting(
        50, "compaction", _whole(0), "Recent messages kept word for word, as far as they fit.", "keep_turns"
    )
    keep_turns: int | None = _setting(
        None, "compaction", _whole(0), "The same in turns, each begun by a user's message.", "keep_messages"
    )
    summary_tokens: int | None = _setting(
        5000, "compaction", _whole(1), "The most that a summary takes, in tokens.", "summary_characters"
    )
    summary_characters: int | None = _setting(
        None, "compaction", _whole(1), "The same in characters.", "summary_tokens"
    )
    compact_timeout: int | None = _setting(
        "10m", "compaction", _duration, "How long a compaction may run until it is given up."
    )
    autostart: bool = _setting(
        True, "daemon", _switch, "Whether a client that finds no daemon starts one, through systemd if installed."
    )

    def overridden(self, layer: Mapping[str, Any]) -> Self:
        """These settings under a more specific source, whose values are spelled as in config.toml."""
        return replace(self, **parse_layer(layer)) if layer else self

    @property
    def trigger_tokens(self) -> int:
        return round(self.compact_trigger * self.context_window)


DECLARED: dict[str, Declaration] = {setting.name: setting.metadata["declared"] for setting in fields(Settings)}


def parse_layer(layer: Mapping[str, Any], label: Callable[[str], str] = str) -> dict[str, Any]:
    """One source's values. Setting one of two alternatives unsets the other."""
    parsed: dict[str, Any] = {}
    for name, value in layer.items():
        declared = _declaration(name, label)
        try:
            parsed[name] = declared.parse(value)
        except ValueError as error:
            raise Invalid(f"{label(name)}: {error}, not {str(value)[:60]!r}") from None
        if declared.alternative in layer:
            raise Invalid(f"{label(name)}: set this or {declared.alternative}, not both")
        if declared.alternative:
            parsed[declared.alternative] = None
    return parsed


def check_request(layer: Mapping[str, Any], *scopes: Scope) -> None:
    """Refuse what a request may not set. A null value asks for a setting to be unset."""
    for name in layer:
        if (scope := _declaration(name, str).scope) not in scopes:
            where = "in config.toml or the environment" if scope == "daemon" else "with session.configure"
            raise Invalid(f"{name}: cannot be set here; set it {where}")
    parse_layer({name: value for name, value in layer.items() if value is not None})


def _declaration(name: str, label: Callable[[str], str]) -> Declaration:
    if name not in DECLARED:
        raise Invalid(f"{label(name)}: no such setting{suggestion(name, list(DECLARED))}")
    return DECLARED[name]
