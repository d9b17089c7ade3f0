"""`Outlook`: the little of a session that decides what the timers and retention will do with it."""

from typing import Any

from msgspec import Struct

from ...protocol.rules import Policy, Traits
from .. import retention
from ..sessions import lifecycle
from ..sessions.session import Session


class Outlook(Struct, array_like=True, gc=False):
    """What lies ahead of a session, but for the settings' values. A whole store's can be read in a moment."""

    id: str
    # What rules match it by.
    key: str | None
    agent: str | None
    project: str | None
    # The positions of the rules that do.
    rules: tuple[int, ...]
    # The settings of the timers that would fire in turn if nothing more happened, and when the first counts from.
    timers: tuple[str, ...]
    since: int
    # Its own values of those settings, if it has any.
    own: dict[str, Any] | None
    # Whether it is archived once those have fired.
    ends_archived: bool
    # What retention counts from, and whether that spares it until a person acts.
    last_use: int
    is_kept: bool
    parent: str | None
    relation: str | None
    # What else a filter goes by.
    status: str
    cwd: str | None
    last_message_at: int
    # As in `Session`. `last_use` leaves it out.
    doubted_use: int = 0

    @property
    def traits(self) -> Traits:
        return Traits(self.key, self.agent, self.project)


def outlook_of(session: Session, policy: Policy) -> Outlook:
    timers = lifecycle.timers_ahead(session)
    own = {timer.setting: session.settings[timer.setting] for timer in timers if timer.setting in session.settings}
    return Outlook(
        id=session.id,
        key=session.last_key,
        agent=session.agent,
        project=session.project,
        rules=policy.matching(session.traits),
        timers=tuple(timer.setting for timer in timers),
        since=timers[0].since if timers else session.since,
        own=own or None,
        ends_archived=timers[-1].to == "archived" if timers else session.is_archived,
        last_use=retention.last_use(session, now=0),
        is_kept=retention.reason_to_keep(session) is not None,
        parent=session.parent_id,
        relation=session.relation,
        status=session.status,
        cwd=session.cwd,
        last_message_at=session.last_message_at,
        doubted_use=session.doubted_use,
    )
