"""Keeping what a session is listed by within limits. An import or a transcript can give values of any length.

The log has them whole.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from ...protocol.limits import KEY_CHARACTERS, NAME_CHARACTERS, PATH_CHARACTERS, TITLE_CHARACTERS
from ..log import events
from .titles import shorten

_BRANCHES_KEPT = 50


def short_name(name: str | None) -> str | None:
    return name and shorten(name, NAME_CHARACTERS)


def short_title(title: str | None) -> str | None:
    return title and shorten(title, TITLE_CHARACTERS)


def usable_key(key: str | None) -> str | None:
    """None if no request could name it."""
    return key if key and len(key) <= KEY_CHARACTERS else None


def usable_folder(path: str | None) -> str | None:
    """None if no folder can have such a path."""
    return None if path and len(path) > PATH_CHARACTERS else path


def latest_branches(branches: Iterable[str]) -> tuple[str, ...]:
    """Each once, at the place of its last use."""
    latest_first = dict.fromkeys(shorten(branch, NAME_CHARACTERS) for branch in reversed(list(branches)))
    return tuple(reversed(list(latest_first)[:_BRANCHES_KEPT]))


def short_source(source: events.Sourced) -> events.Sourced:
    return replace(
        source,
        agent=shorten(source.agent, NAME_CHARACTERS),
        cwd=usable_folder(source.cwd),
        repository=usable_folder(source.repository),
        worktree=usable_folder(source.worktree),
        branches=latest_branches(source.branches),
        parent_id=short_name(source.parent_id),
        title=short_title(source.title),
        key=usable_key(source.key),
    )
