"""Which sessions retention takes."""

from typing import NamedTuple

from ..protocol.settings import Settings
from .sessions.session import Session


class Candidate(NamedTuple):
    """An archived session, or one in the trash. `since` is when it was last used, or deleted."""

    since: int
    id: str
    title: str | None
    bytes: int
    in_trash: bool
    spared_for: str | None = None


class Plan(NamedTuple):
    """Each has the setting that calls for it, or the reason why it is spared."""

    trashed: list[tuple[Candidate, str]]
    erased: list[tuple[Candidate, str]]
    spared: list[tuple[Candidate, str]]


def is_on(settings: Settings) -> bool:
    return (settings.delete_after, settings.empty_trash_after, settings.disk_budget) != (None, None, None)


def reason_to_spare(session: Session) -> str | None:
    if session.status != "archived":
        return "it is not archived"
    if session.pinned:
        return "it is pinned"
    if any(item.kind == "flag" for item in session.open_items):
        return "it has an open flag"
    return "memory has yet to learn from it" if session.learning_for else None


def plan(candidates: list[Candidate], total_bytes: int, settings: Settings, now: int) -> Plan:
    """For the budget, the trash goes first and then the oldest."""
    made = Plan([], [], [])
    for one in sorted(candidates, key=lambda one: (not one.in_trash, one.since, one.id)):
        setting = "empty_trash_after" if one.in_trash else "delete_after"
        is_old = (length := getattr(settings, setting)) is not None and one.since + length <= now
        is_over = settings.disk_budget is not None and total_bytes > settings.disk_budget
        if one.spared_for:
            made.spared.extend([(one, one.spared_for)] * (is_old or is_over))
        elif is_over or (is_old and one.in_trash):
            made.erased.append((one, setting if is_old and one.in_trash else "disk_budget"))
            total_bytes -= one.bytes
        elif is_old:
            made.trashed.append((one, setting))
    return made
