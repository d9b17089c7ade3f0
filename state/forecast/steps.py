"""Working out the steps that lie ahead of sessions: their transitions, the trash, and erasure."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

from msgspec import Struct

from ...protocol.rules import Layers, Policy
from .. import retention
from ..sessions.lifecycle import TIMED_SETTINGS
from .outlook import Outlook
from .relatives import Relatives

# The settings that bring a step about, in the order in which a session meets them.
STEP_SETTINGS = (*TIMED_SETTINGS, "delete_after", "empty_trash_after")
_RANKS = {setting: rank for rank, setting in enumerate(STEP_SETTINGS)}
_TRASH = _RANKS["delete_after"]
_ERASURE = _RANKS["empty_trash_after"]


class Shift(Struct, gc=False):
    """When a step comes as things stand, and when it would on a trial. None is never."""

    real: int | None
    tried: int | None


class Step(Struct, order=True, gc=False):
    """Something that is due to happen to a session. Steps sort by their first three fields, in which no two agree."""

    at: int
    session_id: str
    # Its setting's position in `STEP_SETTINGS`.
    rank: int
    # The settings that call for it. For a sub-agent that goes to the trash with its parent, they are the parent's.
    layers: Layers
    # Only in the outcome of a trial. `at` is then the earlier of its times.
    shift: Shift | None = None


class SettingsSource(NamedTuple):
    """The daemon's settings, and the function that gives a session's, apart from its own."""

    base: Layers
    layers_of: Callable[[Outlook], Layers]

    @classmethod
    def of(cls, policy: Policy) -> Self:
        def layers_of(session: Outlook) -> Layers:
            return policy.layers_of(session.rules)

        return cls(policy.base, layers_of)


class Forecast:
    """Sessions' steps under some settings. It follows `lifecycle.TABLE` and `state/retention.py`."""

    def __init__(
        self, settings: SettingsSource, relatives: Relatives, undeleted_at: Callable[[str], int], now: int
    ) -> None:
        """`undeleted_at` gives a time, or 0, for an id."""
        self._base = settings.base
        self._layers_of = settings.layers_of
        self._relatives = relatives
        self._undeleted_at = undeleted_at
        self._now = now
        # By the id of a family's head: when the family goes to the trash, or None for never.
        self._trash_times: dict[str, int | None] = {}

    def steps(self, session: Outlook) -> list[Step]:
        """All that lies ahead of a session, in order."""
        layers = self._layers_of(session)
        steps = _transitions(session, layers)
        if session.id not in self._relatives.ids:
            trashed_at = self._earliest_trash_time(session, steps, layers)
        elif head := self._relatives.head_of(session):
            layers = self._layers_of(head)
            trashed_at = self._family_trash_time(head)
        else:
            trashed_at = None
        if trashed_at is not None:
            steps.append(Step(trashed_at, session.id, _TRASH, layers))
            steps += self.steps_in_trash(session.id, max(trashed_at, self._now))
        return steps

    def steps_in_trash(self, session_id: str, trashed_at: int) -> list[Step]:
        stay = self._base.settings.empty_trash_after
        return [] if stay is None else [Step(trashed_at + stay, session_id, _ERASURE, self._base)]

    def _earliest_trash_time(self, session: Outlook, transitions: list[Step], layers: Layers) -> int | None:
        """Once it is archived, and the `delete_after` of those settings has passed since it was last used."""
        length = layers.settings.delete_after
        ends_archived = session.ends_archived and len(transitions) == len(session.timers)
        if length is None or session.is_kept or not ends_archived:
            return None
        archived_at = transitions[-1].at if transitions else session.since
        due_at = max(archived_at, session.last_use + length, self._undeleted_at(session.id) + length)
        if 0 < session.doubted_use <= max(due_at, self._now):
            return max(due_at, session.doubted_use + length)
        return due_at

    def _family_trash_time(self, head: Outlook) -> int | None:
        if head.id not in self._trash_times:
            times = list(self._times_to_wait_for(head))
            self._trash_times[head.id] = None if None in times else max(filter(None, times), default=0)
        return self._trash_times[head.id]

    def _times_to_wait_for(self, head: Outlook) -> Iterator[int | None]:
        """A family goes once each member may, and after every session that goes on from one in another agent."""
        heads = [head]
        seen = {head.id}
        for each in heads:
            for member in self._relatives.family(each):
                layers = self._layers_of(member)
                limit = retention.rule_limit_in(layers, self._base)
                if limit and limit.after is None:
                    yield None
                yield self._earliest_trash_time(member, _transitions(member, layers), self._layers_of(each))
                moves = [move for move in self._relatives.moves_from(member) if move.id not in seen]
                seen.update(move.id for move in moves)
                heads += moves


def _transitions(session: Outlook, layers: Layers) -> list[Step]:
    """The steps of a session's timers, up to one that is turned off."""
    if session.own:
        layers = layers.plus_own(session.own)
    steps: list[Step] = []
    at = session.since
    for setting in session.timers:
        length: int | None = getattr(layers.settings, setting)
        if length is None:
            break
        at += length
        steps.append(Step(at, session.id, _RANKS[setting], layers))
    return steps
