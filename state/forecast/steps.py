"""Working out the steps that lie ahead of sessions: their transitions, the trash, and erasure."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from ...protocol.rules import Layers
from ..sessions.lifecycle import TIMED_SETTINGS
from .outlook import Outlook

# The settings that bring a step about, in the order in which a session meets them.
STEP_SETTINGS = (*TIMED_SETTINGS, "delete_after", "empty_trash_after")
_RANKS = {setting: rank for rank, setting in enumerate(STEP_SETTINGS)}
_TRASH = _RANKS["delete_after"]
_ERASURE = _RANKS["empty_trash_after"]


class Shift(NamedTuple):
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


class Deleted(NamedTuple):
    """A session in the trash."""

    id: str
    since: int


class Forecast:
    """The steps of a store's sessions under some settings. It follows `lifecycle.TABLE` and `state/retention.py`."""

    def __init__(
        self, outlooks: Sequence[Outlook], layers: Sequence[Layers], undeleted_at: Callable[[str], int], now: int
    ) -> None:
        """`layers` has each outlook's settings, apart from its own. `undeleted_at` gives a time or 0 for an id."""
        self._outlooks = outlooks
        self._layers = layers
        self._undeleted_at = undeleted_at
        self._now = now
        # By the id of each session that ends up archived: when.
        self._archived_at: dict[str, int] = {}
        self._positions = {outlook.id: position for position, outlook in enumerate(outlooks)}
        self._subagents = self._children("subagent")
        self._moves = self._children("move")

    def steps(self) -> Iterator[Step]:
        """Every step, in no order. Call it once."""
        for outlook, layers in zip(self._outlooks, self._layers, strict=True):
            yield from self._transitions(outlook, layers)
        for outlook, layers in zip(self._outlooks, self._layers, strict=True):
            if layers.settings.delete_after is not None and not self._is_subagent(outlook):
                yield from self._removal(outlook, layers)

    def _transitions(self, outlook: Outlook, layers: Layers) -> Iterator[Step]:
        if outlook.own:
            layers = layers.plus_own(outlook.own)
        at = outlook.since
        for setting in outlook.timers:
            length: int | None = getattr(layers.settings, setting)
            if length is None:
                return
            at += length
            yield Step(at, outlook.id, _RANKS[setting], layers)
        if outlook.ends_archived:
            self._archived_at[outlook.id] = at

    def _removal(self, outlook: Outlook, layers: Layers) -> Iterator[Step]:
        """The steps by which a session and its sub-agents go to the trash, and are erased."""
        trashed_at = self._time_of_trash(outlook)
        if trashed_at is None:
            return
        stay = layers.settings.empty_trash_after
        for member in self._family(outlook):
            yield Step(trashed_at, member.id, _TRASH, layers)
            if stay is not None:
                yield Step(max(trashed_at, self._now) + stay, member.id, _ERASURE, layers)

    def _time_of_trash(self, outlook: Outlook) -> int | None:
        """A session that was moved to another agent stays for as long as the one that goes on from it."""
        chain = [outlook]
        seen = {outlook.id}
        latest = 0
        for session in chain:
            own_time = self._own_time_of_trash(session)
            if own_time is None:
                return None
            latest = max(latest, own_time)
            for member in self._family(session):
                moves = [move for move in self._moves.get(member.id, ()) if move.id not in seen]
                seen.update(move.id for move in moves)
                chain += moves
        return latest

    def _own_time_of_trash(self, outlook: Outlook) -> int | None:
        """Once it and its sub-agents are all archived, and `delete_after` has passed since any was last used."""
        length = self._layers[self._positions[outlook.id]].settings.delete_after
        if length is None:
            return None
        latest = 0
        for member in self._family(outlook):
            if member.is_kept or member.id not in self._archived_at:
                return None
            last_use = max(member.last_use, self._undeleted_at(member.id))
            latest = max(latest, last_use + length, self._archived_at[member.id])
        return latest

    # Relatives

    def _children(self, relation: str) -> dict[str, list[Outlook]]:
        """By each parent's id."""
        children: defaultdict[str, list[Outlook]] = defaultdict(list)
        for outlook in self._outlooks:
            if outlook.parent and outlook.relation == relation:
                children[outlook.parent].append(outlook)
        return children

    def _is_subagent(self, outlook: Outlook) -> bool:
        return outlook.relation == "subagent" and outlook.parent in self._positions

    def _family(self, outlook: Outlook) -> list[Outlook]:
        """A session that is no sub-agent, its sub-agents, and theirs."""
        family = [outlook]
        for member in family:
            family += self._subagents.get(member.id, ())
        return family


def erasures(trash: Sequence[Deleted], layers: Layers) -> Iterator[Step]:
    """The steps of the sessions that are in the trash already."""
    stay = layers.settings.empty_trash_after
    if stay is not None:
        for session in trash:
            yield Step(session.since + stay, session.id, _ERASURE, layers)
