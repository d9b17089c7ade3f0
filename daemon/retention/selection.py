"""The methods that archive, restore, clear or delete the sessions that a selector chooses."""

import asyncio

from ...protocol.errors import Invalid
from ...protocol.methods.selection import ApplySelection, ListSelection
from ...protocol.results import selection as results
from ...protocol.results.selection import Verb
from ...state import retention, selection
from ...state.sessions import lifecycle
from ...state.sessions.change import Change
from ...state.sessions.session import Session
from ...storage.sessions.catalog import Catalog
from ...storage.sessions.queries import SessionFilter
from ..memory.learner import Learner
from ..rpc.handler import Caller, handles
from ..rpc.parameters import format_cursor
from ..sessions.admission import Admission
from ..sessions.methods.updates import restore_session
from ..sessions.reader import SessionReader
from ..sessions.selector import session_filter, statuses_of
from ..sessions.timers import Timers
from ..sessions.writer import SessionWriter
from .sparing import Sparing
from .subagents import live_subagents
from .trash import Trash


class SelectionMethods:
    """The handlers of `selection.list` and `selection.apply`."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        writer: SessionWriter,
        timers: Timers,
        learner: Learner,
        admission: Admission,
        sparing: Sparing,
        trash: Trash,
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._writer = writer
        self._timers = timers
        self._learner = learner
        self._admission = admission
        self._sparing = sparing
        self._trash = trash

    # Listing

    @handles(ListSelection)
    async def list_choices(self, params: ListSelection, caller: Caller) -> results.Choices:
        if not any((params.key, params.agent, params.status, params.cwd, params.since, params.before)):
            raise Invalid("give at least one of key, agent, status, cwd, since and before")
        # A sub-agent is deleted only with its parent.
        only = session_filter(params, params.cursor)._replace(top_level=params.verb == "delete")
        if params.verb == "delete" and params.cursor is None:
            # A session that memory has yet to learn from would be spared.
            await self._learner.settle(None)
        await self._timers.settle()
        sessions = await self._catalog.latest(params.limit + 1, only)
        page = sessions[: params.limit]
        choices: list[results.Choice] = []
        for session in page:
            if not selection.is_done(params.verb, session):
                choices.append(await self._choice(params, session))
            await asyncio.sleep(0)
        return {
            "choices": choices,
            "already": len(page) - len(choices),
            "cursor": format_cursor(page[-1].last_message_at, page[-1].id) if len(sessions) > len(page) else None,
        }

    async def _choice(self, params: ListSelection, session: Session) -> results.Choice:
        subagents: list[Session] = []
        if params.verb == "delete":
            subagents = await live_subagents(self._catalog, session.id)
            spared = await self._reason_not_to_delete(session, subagents, statuses_of(params.status))
            spared = spared or _later_subagent(subagents, session_filter(params))
        else:
            spared = self._reason_to_leave(params.verb, session)
        return {
            "session": self._reader.entry(session),
            "spared": spared,
            "subagents": len(subagents),
            "stamp": selection.stamp(params.verb, [session, *subagents]),
        }

    def _reason_to_leave(self, verb: Verb, session: Session) -> str | None:
        if verb == "restore":
            return None
        return selection.reason_to_leave(verb, session, self._admission.outside_owner(session))

    async def _reason_not_to_delete(
        self, session: Session, subagents: list[Session], statuses: list[str]
    ) -> str | None:
        if reason := await self._sparing.reason(session, statuses):
            return reason
        for subagent in subagents:
            if reason := await self._sparing.reason(subagent, statuses):
                return retention.because_of_subagent(subagent.id, reason)
        return None

    # Changing

    @handles(ApplySelection)
    async def apply(self, params: ApplySelection, caller: Caller) -> results.Applied:
        if params.verb == "delete":
            return await self._delete(params)
        if params.verb == "restore":
            session = await restore_session(self._catalog, self._writer, await self._reader.get(params.session))
            return {"session": self._reader.entry(session), "spared": None}
        return await self._put_away(params)

    async def _put_away(self, params: ApplySelection) -> results.Applied:
        def rule(change: Change) -> str | None:
            if reason := self._reason_to_leave(params.verb, change.session):
                return reason
            if selection.stamp(params.verb, [change.session]) != params.stamp:
                return selection.USED_SINCE
            if params.verb == "clear":
                lifecycle.clear(change)
            else:
                lifecycle.archive(change, "archive")
            return None

        updated = await self._writer.update(await self._reader.id_of(params.session), rule)
        return {"session": self._reader.entry(updated.session), "spared": updated.result}

    async def _delete(self, params: ApplySelection) -> results.Applied:
        async with self._trash.lock:
            session = await self._reader.get(params.session)
            subagents = await live_subagents(self._catalog, session.id)
            last_seqs = {each.id: each.last_seq for each in (session, *subagents)}

            def is_unchanged(each: Session) -> bool:
                return last_seqs.get(each.id) == each.last_seq

            if selection.stamp("delete", [session, *subagents]) != params.stamp:
                spared = selection.USED_SINCE
            else:
                spared = await self._reason_not_to_delete(session, subagents, statuses_of(params.status))
            if not spared and (entry := await self._trash.delete_if(session.id, is_unchanged, by_retention=False)):
                return {"session": entry, "spared": None}
        return {"session": self._reader.entry(session), "spared": spared or selection.USED_SINCE}


def _later_subagent(subagents: list[Session], only: SessionFilter) -> str | None:
    """A session is as recent as its latest sub-agent, so one that is too recent for the selector spares it."""
    before, _ = only.below
    for subagent in subagents:
        if subagent.last_message_at >= before:
            return retention.because_of_subagent(subagent.id, "it has a later message")
    return None
