"""Finding the process of a store's daemon, without its help."""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path

from ...protocol.errors import Unavailable
from ...protocol.locations import Locations
from .service import run_program

_PROGRAM_NAMES = ("sessiond", "sessiond.daemon")
_DAEMON_OPTIONS = ("--profile", "--replace")
_OFFLINE_COMMANDS = frozenset({"doctor", "migrate"})


def daemon_pid(locations: Locations) -> int | None:
    """Return the pid of the daemon that holds the store's lock, if one does.

    The pid in the lock file may be stale, of another pid namespace, or that of a repair or a migration. So the process
    must also have the lock, and run the daemon's command.
    """
    pid = _pid_in_lock_file(locations)
    return pid if pid and _is_daemon_command(_command_of(pid)) and _has_lock(locations, pid) else None


def may_have_daemon(locations: Locations) -> bool:
    """Tell whether the store is held, and not for offline work. A daemon in another container counts too."""
    pid = _pid_in_lock_file(locations)
    if pid and _has_lock(locations, pid):
        return _OFFLINE_COMMANDS.isdisjoint(_command_of(pid)) or _is_daemon_command(_command_of(pid))
    return holds_lock(locations, pid or 0)


def _pid_in_lock_file(locations: Locations) -> int | None:
    try:
        text = locations.lock.read_bytes().strip()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    return int(text) if text.isdigit() else None


def holds_lock(locations: Locations, pid: int) -> bool:
    """Tell whether a process that was the daemon still holds the store's lock.

    The pid alone would not do: a daemon whose parent has not waited for it still has one.
    """
    with suppress(FileNotFoundError), locations.lock.open("rb") as lock:
        holder = lock.read().strip()
        if holder not in (b"", b"%d" % pid):
            return False
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _command_of(pid: int) -> list[str]:
    """Return a process's arguments, or none if it is gone."""
    with suppress(FileNotFoundError, ProcessLookupError, PermissionError, Unavailable):
        if sys.platform == "linux":
            return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")[:-1]
        return run_program("ps", "-ww", "-o", "command=", "-p", str(pid)).split()
    return []


def _is_daemon_command(arguments: list[str]) -> bool:
    """Tell whether they end with the daemon's program and its options. Offline work has a command besides."""
    match arguments:
        case [*start, option, _value] if option in _DAEMON_OPTIONS:
            return _is_daemon_command(start)
        case [*start, option] if option.partition("=")[0] in _DAEMON_OPTIONS:
            return _is_daemon_command(start)
        case [*_, program]:
            return os.path.basename(program) in _PROGRAM_NAMES
        case _:
            return False


def _has_lock(locations: Locations, pid: int) -> bool:
    if sys.platform != "linux":
        return holds_lock(locations, pid)
    with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
        lock = locations.lock.stat()
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                # The name comes first, since looking at a file on a stuck disk would hang.
                if descriptor.readlink().name == locations.lock.name and os.path.samestat(descriptor.stat(), lock):
                    return True
    return False
