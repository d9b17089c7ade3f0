"""Running the far end of a pull through ssh."""

import shlex
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, cast

from ...protocol.errors import Invalid, Unavailable
from ...protocol.limits import ERROR_CHARACTERS

SSH_VARIABLE = "SESSIOND_SSH_COMMAND"
# pipx and uv install there, and many systems add it to PATH only at a login. `sh` reads this whatever the login shell.
_DEFAULT_SESSIONS = """sh -c 'PATH="$PATH:$HOME/.local/bin" exec sessions "$@"' sh"""
_FAR_END_ARGUMENTS = "export --for-pull"
_SECONDS_TO_EXIT = 5
_SECONDS_FOR_LAST_WORDS = 1
_MOST_LINES_SHOWN = 1000

_USAGE_STATUS = 2
_NOT_FOUND_STATUSES = (126, 127)
_SSH_FAILED_STATUS = 255


def host_of(destination: str) -> str:
    """What a machine is called here: the destination as it was typed, without the user."""
    host = destination.removeprefix("ssh://").rpartition("@")[2]
    is_like_option = destination.startswith("-") or host.startswith("-")
    if is_like_option or not host or not destination.isprintable() or " " in host:
        raise Invalid(f"{destination!r} is no host; give one as you would to ssh, such as laptop or me@laptop")
    return host


def ssh_command(destination: str, sessions_command: str | None, environ: Mapping[str, str]) -> list[str]:
    """As with git, the environment's ssh command is read by a shell, and is given the host and the remote command."""
    arguments = [destination, f"{sessions_command or _DEFAULT_SESSIONS} {_FAR_END_ARGUMENTS}"]
    if own_command := environ.get(SSH_VARIABLE):
        return ["/bin/sh", "-c", f'{own_command} "$@"', "sh", *arguments]
    return ["ssh", *arguments]


class Ssh:
    """An ssh process, whose input and output are the far end's. It asks for passwords on the terminal, by itself."""

    def __init__(self, host: str, command: list[str], show: Callable[[str], None]) -> None:
        """`show` is given each line that ssh or the other machine writes to standard error."""
        self._host = host
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            advice = f"install OpenSSH's client, or name another in {SSH_VARIABLE}"
            raise Unavailable(f"cannot run {shlex.quote(command[0])}: {error.strerror}; {advice}") from error
        self.input = cast("IO[bytes]", self._process.stdin)
        self.output = cast("IO[bytes]", self._process.stdout)
        self._relay = threading.Thread(target=_relay_lines, args=(self._process.stderr, show), daemon=True)
        self._relay.start()

    def close(self) -> int:
        """End the process, and return its exit status. The far end exits once its input or its output is closed."""
        for stream in (self.input, self.output):
            with suppress(OSError):
                stream.close()
        try:
            self._process.wait(_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            self._process.kill()
        # A connection that ssh keeps open for later can hold the pipe.
        self._relay.join(_SECONDS_FOR_LAST_WORDS)
        return self._process.wait()

    def failure_to_start(self) -> Unavailable:
        """The error for a process that has ended before the far end began."""
        status = self.close()
        if status == _SSH_FAILED_STATUS:
            return Unavailable(f"ssh could not log in to {self._host}")
        if status in _NOT_FOUND_STATUSES:
            # The environment's ssh command may be the one that is missing.
            advice = "install sessiond there, or give its path with --remote-command"
            return Unavailable(f"a command was not found; if that is `sessions` on {self._host}, {advice}")
        if status == _USAGE_STATUS:
            return Unavailable(f"the sessiond on {self._host} is too old to be pulled from; upgrade it")
        return Unavailable(f"`sessions` did not answer on {self._host}, and ended with status {status}")


def _relay_lines(stream: IO[bytes], show: Callable[[str], None]) -> None:
    """Show the first lines, and read the rest so that the writer is not held up."""
    with stream:
        lines = iter(lambda: stream.readline(ERROR_CHARACTERS), b"")
        for number, line in enumerate(lines):
            if number < _MOST_LINES_SHOWN and line.strip():
                show(line.decode(errors="replace").rstrip())
