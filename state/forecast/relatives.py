"""The ties by which one session decides when another is deleted."""

from collections import defaultdict
from collections.abc import Sequence

from .outlook import Outlook


class Relatives:
    """A store's sub-agents, which share their parents' fate, and its moves, which keep their parents in the store."""

    def __init__(self, outlooks: Sequence[Outlook]) -> None:
        children = [each for each in outlooks if each.relation in ("subagent", "move")]
        parent_ids = {child.parent for child in children}
        self._parents = {each.id: each for each in outlooks if each.id in parent_ids}
        # By the parent's id and the relation.
        self._children: defaultdict[tuple[str, str | None], list[Outlook]] = defaultdict(list)
        # The ids of the sessions that have any such tie.
        self.ids = set(self._parents)
        for child in children:
            if child.parent in self._parents:
                self._children[child.parent, child.relation].append(child)
                self.ids.add(child.id)

    def head_of(self, session: Outlook) -> Outlook | None:
        """The session that it is deleted with: itself, unless it is a sub-agent. None if its parents form a circle."""
        seen: set[str] = set()
        while session.relation == "subagent" and session.parent in self._parents:
            if session.id in seen:
                return None
            seen.add(session.id)
            session = self._parents[session.parent]
        return session

    def family(self, head: Outlook) -> list[Outlook]:
        """A session that is no sub-agent, its sub-agents, and theirs."""
        family = [head]
        for member in family:
            family += self._children.get((member.id, "subagent"), ())
        return family

    def moves_from(self, session: Outlook) -> Sequence[Outlook]:
        return self._children.get((session.id, "move"), ())
