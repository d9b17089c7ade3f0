"""The rules of retention: which sessions go to the trash, which are erased, and which are spared."""

from collections.abc import Sequence
from typing import NamedTuple

from ..protocol.settings import Settings
from .sessions.session import Session


class Candidate(NamedTuple):
    """A session that retention may take: an archived one, or one in the trash."""

    # When it was last used, or, in the trash, when it was deleted.
    since: int
    id: str
    title: str | None
    bytes: int
    in_trash: bool
    # Why it must be kept, if it must.
    spared_for: str | None = None
    # Those that go with it. Its own fields count them in.
    subagents: tuple["Candidate", ...] = ()


class Plan(NamedTuple):
    """What one run of retention does.

    Each candidate comes with the setting that calls for its removal, or the reason why it is spared. `spared` has only
    those that would have gone otherwise.
    """

    trashed: list[tuple[Candidate, str]]
    erased: list[tuple[Candidate, str]]
    spared: list[tuple[Candidate, str]]

    def erasing_only(self, session_ids: set[str]) -> "Plan":
        return self._replace(erased=[(candidate, why) for candidate, why in self.erased if candidate.id in session_ids])


def is_enabled(settings: Settings) -> bool:
    """Whether any setting asks for retention."""
    limits = (settings.delete_after, settings.empty_trash_after, settings.disk_budget)
    return any(limit is not None for limit in limits)


def reason_to_spare(session: Session) -> str | None:
    """Why retention must keep this session, or None if it need not."""
    if session.status != "archived":
        return "it is not archived"
    if session.pinned:
        return "it is pinned"
    if any(item.kind == "flag" for item in session.open_items):
        return "it has an open flag"
    if session.learning_for:
        return "memory has yet to learn from it"
    return None


def is_kept(session: Session) -> bool:
    """Whether it would still be spared once it was archived, and the daemon's own work on it was done."""
    return session.pinned or any(item.kind == "flag" for item in session.open_items)


def last_use(session: Session) -> int:
    """What `delete_after` counts from."""
    return max(session.last_message_at, session.active_at)


def with_subagents(parent: Candidate, subagents: Sequence[Candidate]) -> Candidate:
    """A session and its sub-agents as one candidate: it is as recent as the latest, and is spared if any is."""
    reasons = (f"its sub-agent {each.id} is spared: {each.spared_for}" for each in subagents if each.spared_for)
    return parent._replace(
        since=max(each.since for each in (parent, *subagents)),
        bytes=sum(each.bytes for each in (parent, *subagents)),
        spared_for=parent.spared_for or next(reasons, None),
        subagents=tuple(subagents),
    )


def _trash_first_then_oldest(candidate: Candidate) -> tuple[bool, int, str]:
    return not candidate.in_trash, candidate.since, candidate.id


def plan(candidates: list[Candidate], total_bytes: int, settings: Settings, now: int) -> Plan:
    """Decide what happens to each candidate. To meet the disk budget, the trash goes first and then the oldest."""
    result = Plan(trashed=[], erased=[], spared=[])
    for candidate in sorted(candidates, key=_trash_first_then_oldest):
        age_limit = settings.empty_trash_after if candidate.in_trash else settings.delete_after
        is_expired = age_limit is not None and candidate.since + age_limit <= now
        is_over_budget = settings.disk_budget is not None and total_bytes > settings.disk_budget
        if not (is_expired or is_over_budget):
            continue

        if candidate.spared_for:
            result.spared.append((candidate, candidate.spared_for))
        elif is_expired and candidate.in_trash:
            result.erased.append((candidate, "empty_trash_after"))
            total_bytes -= candidate.bytes
        elif is_over_budget:
            # Moving it to the trash would free nothing.
            result.erased.append((candidate, "disk_budget"))
            total_bytes -= candidate.bytes
        else:
            result.trashed.append((candidate, "delete_after"))
    return result
