"""How each agent is given the hook: which file, what goes into it, and what would keep it from running."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any, ClassVar

from ...protocol.agents import AGENTS
from ...protocol.errors import Conflict
from . import codex_trust, settings_edits
from .codex_trust import value_at
from .command import HookCommand, command_for, from_words
from .json_document import BOM, JsonDocument

# The hook gives up by itself after 2 seconds. This is the agent's own limit, should Python never get that far.
_TIMEOUT_SECONDS = 3
_PI_COMMAND_LINE = re.compile(r"^const HOOK_COMMAND: string\[\] = (\[.*\]);\r?$", re.MULTILINE)


class Setup(ABC):
    """The file that gives one agent the hook. Its methods take that file's text, or None if there is no file."""

    name: ClassVar[str]
    # Relative to the agent's home.
    file_name: ClassVar[str]
    # It takes over the agent's contexts, so it is installed only when named. It needs no following.
    is_context_engine: ClassVar[bool] = False

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.agent = AGENTS[self.name]
        self.path = self.agent.home(environ) / self.file_name
        self.command = command_for(self.name, environ)

    @abstractmethod
    def with_hook(self, text: str | None, command: HookCommand) -> str:
        """The text with this command as its hook."""

    @abstractmethod
    def without_hook(self, text: str) -> str | None:
        """The text without any hook of sessiond's."""

    @abstractmethod
    def installed_command(self, text: str) -> HookCommand | None:
        """The command of sessiond's hook, if the text has one."""

    def obstacles(self, text: str) -> Iterator[str]:
        """Yield what keeps the agent from running a hook that is installed, each with what to do."""
        yield from ()

    def is_trusted(self, text: str) -> bool | None:
        """None if the agent has no such step, or it cannot be known."""
        return None

    def has_current_files(self) -> bool:
        """Whether any other files that the hook needs are there, and are this version's."""
        return True

    def write_files(self) -> None:  # noqa: B027 - most setups have no other files
        """Write those files."""

    def remove_files(self) -> None:  # noqa: B027
        """Remove those files."""


class _SettingsSetup(Setup):
    """The setup of an agent that runs commands which a JSON file names."""

    events: ClassVar[tuple[str, ...]] = ("SessionStart", "PreCompact", "UserPromptSubmit")
    reads_comments: ClassVar[bool] = False
    reads_bom: ClassVar[bool] = False

    def handler(self, command: HookCommand) -> dict[str, Any]:
        return {"type": "command", "command": command.for_shell(), "timeout": _TIMEOUT_SECONDS}

    def with_hook(self, text: str | None, command: HookCommand) -> str:
        return settings_edits.with_hook(text or "", self.events, self.handler(command))

    def without_hook(self, text: str) -> str:
        return settings_edits.without_hook(text)

    def installed_command(self, text: str) -> HookCommand | None:
        handler = next(settings_edits.our_handlers(JsonDocument.of_settings(text)), None)
        return handler.command if handler else None

    def obstacles(self, text: str) -> Iterator[str]:
        document = JsonDocument.of_settings(text)
        if document.has_comments and not self.reads_comments:
            yield f"{self.agent.label} cannot read {self.path} while it has comments; remove them"
        if text.startswith(BOM) and not self.reads_bom:
            yield f"{self.agent.label} cannot read {self.path} with its byte order mark; save it as plain UTF-8"
        if switch := self.switch_that_is_off(document):
            yield f"the hooks are turned off by {switch}"

    @abstractmethod
    def switch_that_is_off(self, document: JsonDocument) -> str | None:
        """Name the agent's setting that turns the hook off, if one does."""


class ClaudeSetup(_SettingsSetup):
    """Claude Code's settings.json."""

    name = "claude"
    file_name = "settings.json"
    reads_bom = True

    def switch_that_is_off(self, document: JsonDocument) -> str | None:
        return f"disableAllHooks in {self.path}" if document.root.value.get("disableAllHooks") else None


class CodexSetup(_SettingsSetup):
    """Codex's hooks.json. Its config.toml, which says what is trusted, is only read."""

    name = "codex"
    file_name = "hooks.json"

    def switch_that_is_off(self, document: JsonDocument) -> str | None:
        config = codex_trust.read_config(self.path.parent) or {}
        if value_at(config, "features", "hooks") is False:
            return f"features.hooks in {self.path.with_name('config.toml')}"
        states = (codex_trust.state_of(config, self.path, one) for one in settings_edits.our_handlers(document))
        return "/hooks in Codex" if any(value_at(state, "enabled") is False for state in states) else None

    def is_trusted(self, text: str) -> bool | None:
        config = codex_trust.read_config(self.path.parent)
        if config is None:
            return None
        return all(
            value_at(codex_trust.state_of(config, self.path, handler), "trusted_hash") == codex_trust.hash_of(handler)
            for handler in settings_edits.our_handlers(JsonDocument.of_settings(text))
        )


class GeminiSetup(_SettingsSetup):
    """Gemini CLI's settings.json.

    Its `PreCompress` fires on every turn and can add nothing. With `-p`, what `SessionStart` says goes in front of the
    prompt, which a resume then drops. So neither is used, and the daemon finds compactions in the transcript.
    """

    name = "gemini"
    file_name = "settings.json"
    events = ("BeforeAgent", "AfterTool")
    reads_comments = True

    def handler(self, command: HookCommand) -> dict[str, Any]:
        return {"name": "sessiond"} | super().handler(command) | {"timeout": _TIMEOUT_SECONDS * 1000}

    def switch_that_is_off(self, document: JsonDocument) -> str | None:
        if value_at(document.root.value, "hooksConfig", "enabled") is False:
            return f"hooksConfig.enabled in {self.path}"
        disabled = value_at(document.root.value, "hooksConfig", "disabled")
        return f"hooksConfig.disabled in {self.path}" if isinstance(disabled, list) and "sessiond" in disabled else None


class PiSetup(Setup):
    """An extension for pi, which has no command hooks. It is a copy of client/plugins/pi/sessiond.ts."""

    name = "pi"
    file_name = "extensions/sessiond.ts"

    def with_hook(self, text: str | None, command: HookCommand) -> str:
        if text and not self.installed_command(text):
            raise Conflict("it is not sessiond's extension; move it away")
        template = files("sessiond.client").joinpath("plugins/pi/sessiond.ts").read_text(encoding="utf-8")
        line = f"const HOOK_COMMAND: string[] = {json.dumps(command.words())};"
        return _PI_COMMAND_LINE.sub(lambda _: line, template)

    def without_hook(self, text: str) -> str | None:
        return None if self.installed_command(text) else text

    def installed_command(self, text: str) -> HookCommand | None:
        line = _PI_COMMAND_LINE.search(text)
        try:
            return from_words([str(word) for word in json.loads(line[1])]) if line else None
        except ValueError:
            return None
