"""Each setting, declared once for config.toml, the environment, sessions, calls and the docs."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self, cast

from .errors import Invalid, suggestion
from .times import format_duration, parse_duration

# Who may set it besides config.toml and the environment: nobody, a session, or a session and a call.
Scope = Literal["daemon", "lifecycle", "compaction"]


class Declaration(NamedTuple):
    scope: Scope
    parse: Callable[[Any], Any]
    description: str
    alternative: str | None

    def serialize(self, value: Any) -> Any:
        """The value as it is written in config.toml."""
        if self.parse is _duration:
            return format_duration(value)
        if value is not None and self.parse is parse_size:
            return f"{value / 1e6:f}".rstrip("0").rstrip(".") + "MB"
        if value is not None and self.parse in (_secret, _command):
            return "(set)" if self.parse is _secret else shlex.join(value)
        return value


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


def parse_size(value: Any) -> int | None:
    """In bytes. A bare number is refused: taken for bytes, it would erase everything."""
    if (spelled := str(value).strip().lower()) in ("never", "none", "off", "unlimited"):
        return None
    found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?([kmgt])(i?)b?", spelled)
    if not (found and float(found[1])):
        raise ValueError("expected a size such as 500MB or 10GiB, or never")
    return round(float(found[1]) * (1024 if found[3] else 1000) ** ("kmgt".index(found[2]) + 1))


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


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("expected text")
    return value.strip()


def _label(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > 200:
        raise ValueError("expected text of at most 200 characters")
    return value


def _secret(value: Any) -> str:
    if not ((key := _text(value)).isascii() and key.isprintable()):
        raise ValueError("expected printable ASCII")
    return key


def _url(value: Any) -> str:
    if not re.match(r"https?://[^/@\s]+(/\S*)?$", url := _text(value)):
        raise ValueError("expected an http:// or https:// address, with no user name or password")
    return url


def _command(value: Any) -> tuple[str, ...]:
    words = cast("list[Any]", value) if isinstance(value, list) else shlex.split(_text(value))
    if not words or not all(isinstance(word, str) and "\0" not in word for word in words):
        raise ValueError("expected a command line, or an array of strings")
    return tuple(words)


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
    tokenizer: str = _setting(
        "estimate",
        "daemon",
        _one_of("estimate", "o200k_base", "cl100k_base"),
        "What contexts are counted with: `estimate`, or `o200k_base` or `cl100k_base` from the extra `tiktoken`.",
    )
    summarizer: str = _setting(
        "built-in", "daemon", _one_of("built-in", "command", "openai"), "`built-in`, `command` or `openai`."
    )
    summarizer_command: tuple[str, ...] | None = _setting(
        None, "daemon", _command, "For `command`: a command line, or an array of its words. No shell runs it."
    )
    summarizer_url: str | None = _setting(
        None, "daemon", _url, "For `openai`: the API's base, such as `https://host/v1`."
    )
    summarizer_model: str | None = _setting(None, "daemon", _text, "For `openai`: the model's name.")
    summarizer_api_key: str | None = _setting(
        None, "daemon", _secret, "For `openai`: the key, if any. It is never shown."
    )
    summarizer_window: int = _setting(128_000, "daemon", _whole(500), "For `openai`: that model's window, in tokens.")
    summarizer_timeout: int | None = _setting("2m", "daemon", _duration, "How long one call may take.")
    summarizer_max_calls: int = _setting(16, "daemon", _whole(1), "The most calls for one compaction.")
    max_input_characters: int = _setting(
        1_048_576, "compaction", _whole(1000), "The most that one call is given. Longer history goes in pieces."
    )
    memory_scope: str | None = _setting(
        None, "lifecycle", _label, "Turns memory on: contexts recall from this scope, and archiving adds to it."
    )
    agent_notes: bool = _setting(False, "lifecycle", _switch, "Whether a context has its agent's notes.")
    carry_brief: bool = _setting(
        False, "lifecycle", _switch, "Whether a new session under a cleared key begins with the last one's brief."
    )
    memory_items: int = _setting(10_000, "daemon", _whole(1), "The most items in one scope.")
    memory_item_characters: int = _setting(16_384, "daemon", _whole(1), "The most characters in one item.")
    memory_recall_items: int = _setting(8, "daemon", _whole(1), "The most items that one recall gives.")
    memory_recall_characters: int = _setting(16_384, "daemon", _whole(1), "The most characters that one recall gives.")
    store: str = _setting(
        "files", "daemon", _one_of("files", "sqlite"), "`files` or `sqlite`, from the next start. It copies nothing."
    )
    delete_after: int | None = _setting(
        "never", "daemon", _duration, "How long after its last message an archived session goes to the trash."
    )
    empty_trash_after: int | None = _setting(
        "never", "daemon", _duration, "How long a session stays in the trash until it is erased."
    )
    disk_budget: int | None = _setting(
        None, "daemon", parse_size, "Such as `10GB`. Beyond it, the trash and then the oldest archived logs are erased."
    )
    autostart: bool = _setting(
        True, "daemon", _switch, "Whether a client that finds no daemon starts one, through systemd if installed."
    )

    def overridden(self, layer: Mapping[str, Any]) -> Self:
        """These settings under a more specific source, whose values are spelled as in config.toml."""
        return replace(self, **parse_layer(layer)) if layer else self

    @property
    def summary_room(self) -> int:
        """About how many tokens a summary may take."""
        return self.summary_tokens or (self.summary_characters or 0) // 3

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
            found = "" if declared.parse in (_secret, _url) else f", not {str(value)[:60]!r}"
            raise Invalid(f"{label(name)}: {error}{found}") from None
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
