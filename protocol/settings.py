"""Each setting, declared once for config.toml, the environment, sessions, calls and the docs."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, Self

from . import setting_values as values
from .errors import Invalid, suggestion
from .limits import TEXT_CHARACTERS
from .locations import STORES
from .times import format_duration

Scope = Literal[
    # Set in config.toml or the environment.
    "daemon",
    # Also in a rule.
    "retention",
    # Also on a session.
    "lifecycle",
    # Also in a call.
    "compaction",
    # Only in config.toml, at its top or in a rule.
    "action",
]
_WHERE_TO_SET: dict[Scope, str] = {
    "daemon": "in config.toml or the environment",
    "retention": "in config.toml, where a rule can give it to some sessions, or in the environment",
    "lifecycle": "with session.configure",
    "compaction": "with session.configure",
    "action": "in config.toml",
}
# An error repeats only so much of a name.
_LONGEST_NAME = 80


class Declaration(NamedTuple):
    """What is declared of one setting, apart from its name and its default."""

    scope: Scope
    parse: values.Parser
    description: str
    # The setting that this one excludes.
    alternative: str | None

    def serialize(self, value: Any) -> Any:
        """Give the value as it is written in config.toml. A secret is not shown."""
        if self.parse is values.duration:
            return format_duration(value)
        if self.parse is values.time_of_day:
            return value or "never"
        if value is None:
            return None
        if self.parse is values.size:
            return f"{value / 1e6:f}".rstrip("0").rstrip(".") + "MB"
        if self.parse is values.secret:
            return "(set)"
        if self.parse in (values.command, values.action):
            return shlex.join(value)
        return value


def _setting(default: Any, scope: Scope, parse: values.Parser, description: str, alternative: str | None = None) -> Any:
    """Declare a field of `Settings`. `default` is written as in config.toml."""
    declared = Declaration(scope, parse, description, alternative)
    return field(default=None if default is None else parse(default), metadata={"declared": declared})


@dataclass(frozen=True, slots=True)
class Settings:
    """The value of every setting. Durations are microseconds, or None for never. Of two alternatives, one is None."""

    idle_after: int | None = _setting(
        "30m", "lifecycle", values.duration, "How long without a message until an active session is idle."
    )
    archive_after: int | None = _setting(
        "24h", "lifecycle", values.duration, "How long a session stays idle until it is archived, unless pinned."
    )
    reset_at: str | None = _setting(
        "never",
        "lifecycle",
        values.time_of_day,
        "A local time, such as `04:00`. The first user message after it [starts a new session](fresh-starts.md).",
    )
    after_archive: str = _setting(
        "resume",
        "lifecycle",
        values.one_of("resume", "new"),
        "Whether a user message under an archived session's key wakes that (`resume`) or starts a `new` one.",
    )
    compact_mode: str = _setting(
        "auto",
        "compaction",
        values.one_of("auto", "never", "always"),
        "`auto` compacts at the trigger, `always` also after every turn, `never` only on command.",
    )
    compact_trigger: float = _setting(
        0.8, "compaction", values.fraction, "The share of `context_window` at which a session is compacted."
    )
    context_window: int = _setting(
        200_000, "compaction", values.at_least(100), "The model's window in tokens, and a context's default budget."
    )
    keep_messages: int | None = _setting(
        50, "compaction", values.at_least(0), "Recent messages kept word for word, as far as they fit.", "keep_turns"
    )
    keep_turns: int | None = _setting(
        None, "compaction", values.at_least(0), "The same in turns, each begun by a user's message.", "keep_messages"
    )
    summary_tokens: int | None = _setting(
        5000, "compaction", values.at_least(1), "The most that a summary takes, in tokens.", "summary_characters"
    )
    summary_characters: int | None = _setting(
        None, "compaction", values.at_least(1), "The same in characters.", "summary_tokens"
    )
    compact_timeout: int | None = _setting(
        "10m", "compaction", values.duration, "How long a compaction may run until it is given up."
    )
    tokenizer: str = _setting(
        "estimate",
        "daemon",
        values.one_of("estimate", "o200k_base", "cl100k_base"),
        "What contexts are counted with: `estimate`, or `o200k_base` or `cl100k_base` from the extra `tiktoken`.",
    )
    summarizer: str = _setting(
        "built-in", "daemon", values.one_of("built-in", "command", "openai"), "`built-in`, `command` or `openai`."
    )
    summarizer_command: tuple[str, ...] | None = _setting(
        None, "daemon", values.command, "For `command`: a command line, or an array of its words. No shell runs it."
    )
    summarizer_url: str | None = _setting(
        None, "daemon", values.url, "For `openai`: the API's base, such as `https://host/v1`."
    )
    summarizer_model: str | None = _setting(None, "daemon", values.text, "For `openai`: the model's name.")
    summarizer_api_key: str | None = _setting(
        None, "daemon", values.secret, "For `openai`: the key, if any. It is never shown."
    )
    summarizer_window: int = _setting(
        128_000, "daemon", values.at_least(500), "For `openai`: that model's window, in tokens."
    )
    summarizer_timeout: int | None = _setting("2m", "daemon", values.duration, "How long one call may take.")
    summarizer_max_calls: int = _setting(16, "daemon", values.at_least(1), "The most calls for one compaction.")
    max_input_characters: int = _setting(
        1_048_576,
        "compaction",
        values.at_least(1000),
        "The most that one call is given. Longer history goes in pieces.",
    )
    memory_scope: str | None = _setting(
        None, "lifecycle", values.label, "Turns memory on: contexts recall from this scope, and archiving adds to it."
    )
    agent_notes: bool = _setting(False, "lifecycle", values.boolean, "Whether a context has its agent's notes.")
    carry_brief: bool = _setting(
        False,
        "lifecycle",
        values.boolean,
        "Whether a new session under a cleared key begins with the last one's brief.",
    )
    brief_tokens: int = _setting(
        4000, "lifecycle", values.at_least(100), "The most that the brief takes with which a session begins, in tokens."
    )
    on_idle: tuple[str, ...] | None = _setting(
        None, "action", values.action, "The command to [run](actions.md) when a session goes idle. `[]` is none."
    )
    on_archive: tuple[str, ...] | None = _setting(None, "action", values.action, "The same when it is archived.")
    on_problem: tuple[str, ...] | None = _setting(
        None, "action", values.action, "The same when it has a problem and, at the top, when the daemon has."
    )
    action_timeout: int | None = _setting(
        "1m", "action", values.duration, "How long such a command may run until it is killed, to be tried again."
    )
    hooks_recap: bool = _setting(
        False,
        "daemon",
        values.boolean,
        "Whether [hooks](hooks.md) tell a new conversation where the last ones in its project stopped.",
    )
    hooks_pi_summary: bool = _setting(
        False, "daemon", values.boolean, "Whether sessiond writes pi's whole summary, in place of pi's model."
    )
    memory_items: int = _setting(10_000, "daemon", values.at_least(1), "The most items in one scope.")
    memory_item_characters: int = _setting(16_384, "daemon", values.at_least(1), "The most characters in one item.")
    memory_recall_items: int = _setting(8, "daemon", values.at_least(1), "The most items that one recall gives.")
    memory_recall_characters: int = _setting(
        16_384, "daemon", values.at_least(1), "The most characters that one recall gives."
    )
    embeddings: str = _setting(
        "off",
        "daemon",
        values.one_of("off", "local"),
        "`local` turns on [search by meaning](search.md#search-by-meaning), which needs the extra `semantic`.",
    )
    embeddings_model: str = _setting(
        "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9",
        "daemon",
        values.model_source,
        "For `local`: an ONNX model's name on Hugging Face, with any `@revision`, or the absolute path of its folder.",
    )
    store: str = _setting(
        "files",
        "daemon",
        values.one_of(*STORES),
        "`files`, `sqlite` or [`postgres`](several-machines.md), from the next start. It copies nothing.",
    )
    postgres_url: str | None = _setting(
        None,
        "daemon",
        values.secret,
        "For `postgres`: such as `postgresql://USER:PASSWORD@HOST/DATABASE`, from the next start. It is never shown.",
    )
    delete_after: int | None = _setting(
        "never", "retention", values.duration, "How long after its last message an archived session goes to the trash."
    )
    empty_trash_after: int | None = _setting(
        "never", "daemon", values.duration, "How long a session stays in the trash until it is erased."
    )
    disk_budget: int | None = _setting(
        None,
        "daemon",
        values.size,
        "Such as `10GB`. Beyond it, the trash and then the oldest archived logs are erased.",
    )
    autostart: bool = _setting(
        True,
        "daemon",
        values.boolean,
        "Whether a client that finds no daemon starts one, through the service if installed.",
    )

    def overridden(self, layer: Mapping[str, Any]) -> Self:
        """Apply a more specific source, whose values are written as in config.toml, to these settings."""
        return replace(self, **parse_layer(layer)) if layer else self

    @property
    def summary_token_limit(self) -> int:
        """About how many tokens a summary may take."""
        if self.summary_tokens:
            return self.summary_tokens
        return (self.summary_characters or 0) // 3

    @property
    def trigger_tokens(self) -> int:
        """The size of a context at which its session is compacted."""
        return round(self.compact_trigger * self.context_window)


DECLARED: dict[str, Declaration] = {setting.name: setting.metadata["declared"] for setting in fields(Settings)}


def parse_layer(layer: Mapping[str, Any], label: Callable[[str], str] = str) -> dict[str, Any]:
    """Parse one source's values. Setting one of two alternatives unsets the other.

    `label` gives the name by which an error calls a setting.
    """
    parsed: dict[str, Any] = {}
    for name, value in layer.items():
        declared = _declaration(name, label)
        try:
            parsed[name] = declared.parse(value)
        except ValueError as error:
            may_be_secret = declared.parse in (values.secret, values.url, values.command, values.action)
            found = "" if may_be_secret else f", not {str(value)[:60]!r}"
            raise Invalid(f"{label(name)}: {error}{found}") from None
        if declared.alternative in layer:
            raise Invalid(f"{label(name)}: set this or {declared.alternative}, not both")
        if declared.alternative:
            parsed[declared.alternative] = None
    return parsed


def check_request(layer: Mapping[str, Any], *scopes: Scope) -> None:
    """Refuse what a request may not set. A null value asks for a setting to be unset."""
    if not layer:
        return
    for name in layer:
        scope = _declaration(name, str).scope
        if scope not in scopes:
            raise Invalid(f"{name}: cannot be set here; set it {_WHERE_TO_SET[scope]}")
    check_lengths(layer)
    parse_layer({name: value for name, value in layer.items() if value is not None})


def check_lengths(layer: Mapping[str, Any], label: Callable[[str], str] = str) -> None:
    for name, value in layer.items():
        if len(str(value)) > TEXT_CHARACTERS:
            raise Invalid(f"{label(name[:_LONGEST_NAME])}: may have at most {TEXT_CHARACTERS:,} characters")


def in_lower_case_units(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Give a log's settings in a form that parses. `30M`, which is refused as input, is thirty minutes in a log."""
    durations = {name for name, declared in DECLARED.items() if declared.parse is values.duration}
    return {
        name: value.lower() if name in durations and type(value) is str else value for name, value in stored.items()
    }


def _declaration(name: str, label: Callable[[str], str]) -> Declaration:
    if name not in DECLARED:
        raise Invalid(f"{label(name[:_LONGEST_NAME])}: no such setting{suggestion(name, list(DECLARED))}")
    return DECLARED[name]
