"""The help that lists commands and actions, and the errors for those that do not exist."""

from collections.abc import Iterable

from ...protocol.errors import suggestion
from .command_table import COMMANDS, COMMANDS_BY_TASK, Group

# What most people need, in the order in which they first do.
_COMMON_COMMANDS = ("follow", "list", "show", "search", "resume", "web", "export", "status")
_SYNONYMS = {
    "ls": "list",
    "rm": "delete",
    "purge": "delete",
    "rename": "title",
    "grep": "search",
    "ui": "web",
    "cost": "usage",
}
_HEADER = (
    "usage: sessions [--profile NAME] [--timeout SECONDS] [--no-pager] COMMAND [ARGUMENTS]\n\n"
    "Keep, search and resume AI agents' conversations."
)
_ABOUT_SESSIONS = "A SESSION is an id, a key, a unique start of an id, or a unique title."


def _summaries(names: Iterable[str]) -> list[str]:
    return [f"  {name:<12}{COMMANDS[name].summary}" for name in names]


def short_overview() -> str:
    """Describe the common commands, and name the rest."""
    lines = [_HEADER, "", *_summaries(_COMMON_COMMANDS), "", "All, by task:"]
    lines += [f"  {task:<28}{', '.join(names)}" for task, names in COMMANDS_BY_TASK.items()]
    lines += ["", _ABOUT_SESSIONS]
    lines.append("`sessions COMMAND --help` says more, and `sessions help all` describes every command.")
    return "\n".join(lines)


def full_overview() -> str:
    """Describe every command."""
    lines = [_HEADER]
    for task, names in COMMANDS_BY_TASK.items():
        lines += ["", f"{task}:", *_summaries(names)]
    lines += ["", _ABOUT_SESSIONS, "`sessions COMMAND --help` says more."]
    return "\n".join(lines)


def group_overview(name: str, group: Group) -> str:
    """Describe a group's actions."""
    lines = [f"usage: sessions {name} [ACTION] [ARGUMENTS]", "", f"{group.summary}.", ""]
    lines += [f"  {action:<13}{command.summary}" for action, command in group.actions.items()]
    lines += ["", f"The default is `{group.default_action}`. `sessions {name} ACTION --help` says more."]
    return "\n".join(lines)


def unknown_command_message(name: str) -> str:
    advice = suggestion(_SYNONYMS.get(name, name), list(COMMANDS)) or "; see `sessions --help`"
    return f'there is no command "{name}"{advice}'


def unknown_action_message(name: str, group: Group, action: str) -> str:
    advice = suggestion(action, list(group.actions))
    if not advice:
        advice = f"; it has {', '.join(group.actions)}, as in `sessions {name} {group.default_action} …`"
    return f'`{name}` has no action "{action}"{advice}'
