"""The rules of retention: which sessions go to the trash, which are erased, and which are spared."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..protocol.rules import Layers, Policy
from ..protocol.settings import Settings
from ..protocol.times import format_duration
from .sessions.session import Session
from .sessions.settings import layers_of


class RuleLimit(NamedTuple):
    """The `delete_after` that a rule gives a session. None is "never"."""

    after: int | None
    rule: str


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
    # What it has in place of the daemon's `delete_after`, if anything.
    rule_limit: RuleLimit | None = None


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


def is_enabled(policy: Policy) -> bool:
    """Whether any setting or rule asks for retention."""
    return any(map(policy.may_set, ("delete_after", "empty_trash_after", "disk_budget")))


def rule_limit(session: Session, policy: Policy) -> RuleLimit | None:
    """The session's `delete_after`, if it has that from a rule."""
    return rule_limit_in(layers_of(session, policy), policy.base)


def rule_limit_in(layers: Layers, base: Layers) -> RuleLimit | None:
    """The `delete_after` of some settings, unless it is that of the daemon's, which are `base`."""
    source = layers.sources["delete_after"]
    return None if source == base.sources["delete_after"] else RuleLimit(layers.settings.delete_after, source)


def reason_to_keep(session: Session) -> str | None:
    """Why a person wants the session as it is, if one does."""
    if session.pinned:
        return "it is pinned"
    if any(item.kind == "flag" for item in session.open_items):
        return "it has an open flag"
    return None


def reason_to_spare(session: Session, also_in: Collection[str] = ()) -> str | None:
    """Why this session must not be deleted, or None. `also_in` are the states in which it may be, besides archived."""
    if reason := reason_to_keep(session):
        return reason
    if session.status != "archived" and session.status not in also_in:
        return "it is not archived"
    if session.learning_for:
        return "memory has yet to learn from it"
    if session.owed_action_seq:
        return "it is owed an action"
    return None


def last_use(session: Session, now: int) -> int:
    """What `delete_after` counts from. A use that once lay in the future counts when the clock has passed it."""
    return max(session.last_message_at, session.active_at, session.doubted_use if session.doubted_use <= now else 0)


def because_of_subagent(subagent_id: str, reason: str) -> str:
    return f"its sub-agent {subagent_id} is spared: {reason}"


def with_subagents(parent: Candidate, subagents: Sequence[Candidate]) -> Candidate:
    """A session and its sub-agents as one candidate: it is as recent as the latest, and is spared if any is.

    It has the session's `delete_after`.
    """
    reasons = (because_of_subagent(each.id, each.spared_for) for each in subagents if each.spared_for)
    return parent._replace(
        since=max(each.since for each in (parent, *subagents)),
        bytes=sum(each.bytes for each in (parent, *subagents)),
        spared_for=parent.spared_for or next(reasons, None),
        subagents=tuple(subagents),
    )


def _trash_first_then_oldest(candidate: Candidate) -> tuple[bool, int, str]:
    return not candidate.in_trash, candidate.since, candidate.id


def _age_limit(candidate: Candidate, settings: Settings, is_age_given: bool) -> tuple[int | None, str]:
    """How long a candidate is kept, and the setting that says so."""
    if candidate.in_trash:
        return settings.empty_trash_after, "empty_trash_after"
    limit = candidate.rule_limit
    if limit is None or (is_age_given and _length(settings.delete_after) > _length(limit.after)):
        return settings.delete_after, "delete_after"
    return limit.after, f"delete_after of {limit.rule}"


def _length(age_limit: int | None) -> float:
    return math.inf if age_limit is None else age_limit


def plan(
    candidates: list[Candidate], total_bytes: int, settings: Settings, now: int, is_age_given: bool = False
) -> Plan:
    """Decide what happens to each candidate. To meet the disk budget, the trash goes first and then the oldest.

    `is_age_given` means that `delete_after` was given for this run. Then a rule's holds only where it is longer, so
    that nothing goes which either would keep.
    """
    result = Plan(trashed=[], erased=[], spared=[])
    for candidate in sorted(candidates, key=_trash_first_then_oldest):
        age = now - candidate.since
        age_limit, setting = _age_limit(candidate, settings, is_age_given)
        is_expired = age >= _length(age_limit)
        is_over_budget = settings.disk_budget is not None and total_bytes > settings.disk_budget
        if not (is_expired or is_over_budget):
            if candidate.rule_limit and age >= _length(settings.delete_after):
                result.spared.append((candidate, f"{setting} is {format_duration(age_limit)}"))
            continue

        if candidate.spared_for:
            result.spared.append((candidate, candidate.spared_for))
        elif is_expired and candidate.in_trash:
            result.erased.append((candidate, setting))
            total_bytes -= candidate.bytes
        elif is_over_budget:
            # Moving it to the trash would free nothing.
            result.erased.append((candidate, "disk_budget"))
            total_bytes -= candidate.bytes
        else:
            result.trashed.append((candidate, setting))
    return result
