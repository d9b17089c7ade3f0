"""An action's command: which one it is, what it is given, and one run of it."""

import os
import sysconfig
from collections.abc import Mapping
from typing import NamedTuple

from ...protocol import jsontext, times
from ...protocol.environment import ACTION_EVENT, ACTION_KEY, ACTION_SESSION
from ...protocol.locations import Locations
from ...protocol.rules import Policy, Traits
from ...storage.actions import Owed
from ..runtime.child import CannotRun, environment_for_commands, program_of, run_command


class Command(NamedTuple):
    """An action as config.toml has it now, at its top or in one rule."""

    action: str
    # Such as `rule 2 (cron:*)`.
    source: str
    # None if config.toml no longer has the action.
    words: tuple[str, ...] | None
    timeout: int | None

    @property
    def label(self) -> str:
        return f"{self.action} of {self.source}"


class Failure(NamedTuple):
    """Why an action is still owed after a try."""

    cause: str
    # The command's last words. They may repeat its arguments, so they are shown but never stored.
    error_line: str = ""


def command_for(owed: Owed, policy: Policy) -> Command:
    """The command to run, by the traits that the session had at the event."""
    due = owed.due
    layers = policy.layers_for(Traits(due.key, due.agent, due.project))
    settings = layers.settings
    return Command(due.action, layers.sources[due.action], getattr(settings, due.action), settings.action_timeout)


class Launcher:
    """What runs a command: in the folder of config.toml, and so that `sessions` there reaches this daemon."""

    def __init__(self, locations: Locations, environ: Mapping[str, str]) -> None:
        self._locations = locations
        self._environ = environ

    async def run(self, words: tuple[str, ...], timeout: int | None, owed: Owed) -> Failure | None:
        folder = self._locations.config.parent
        try:
            ended = await run_command(
                words, _input(owed), self._variables(owed), folder=folder, seconds=times.seconds(timeout)
            )
        except CannotRun as error:
            return Failure(str(error))
        if ended.status == 0:
            return None
        limit = f" (action_timeout, {times.format_duration(timeout)})" if ended.status is None else ""
        return Failure(f"{program_of(words)} {ended.phrase}{limit}", ended.error_line)

    def _variables(self, owed: Owed) -> dict[str, str]:
        variables = environment_for_commands(self._environ) | self._locations.environment(self._environ)
        # A service's PATH is short, and may lack `sessions` itself.
        folders = (variables.get("PATH") or os.defpath, self._locations.config.parent, sysconfig.get_path("scripts"))
        variables["PATH"] = os.pathsep.join(map(str, folders))
        # A script must not bring back a daemon that is being stopped.
        variables["SESSIOND_AUTOSTART"] = "false"
        variables[ACTION_EVENT] = owed.due.event
        variables[ACTION_SESSION] = owed.session_id or ""
        key = owed.due.key or ""
        # No variable can hold that character. The input has the key in any case.
        variables[ACTION_KEY] = "" if "\0" in key else os.fsdecode(key.encode(errors="replace"))
        return variables


def _input(owed: Owed) -> bytes:
    due = owed.due
    return jsontext.dumps(
        {
            "event": due.event,
            "action": due.action,
            "session": owed.session_id,
            "key": due.key,
            "agent": due.agent,
            "from": due.source,
            "to": due.to,
            "reason": due.reason,
            "at": owed.timestamp,
            "seq": owed.seq,
            "problem": due.problem,
        }
    )
