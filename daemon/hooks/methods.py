"""The methods that coding agents' hooks call."""

from functools import partial

from ...protocol.methods.hooks import HookContext, HookSummary
from ...protocol.results.hooks import HookText
from ...state import hooks
from ...state.compaction.summary import Limit
from ...state.sessions.session import Session
from ...storage.agents.feeds import place_of
from ...storage.agents.registry import SPECS
from ...storage.sessions.catalog import Catalog
from ..agents.follower import Follower
from ..retention.tombstones import Tombstones
from ..rpc.handler import Caller, handles
from ..rpc.parameters import absolute_path
from ..runtime.config import LiveConfig
from ..runtime.recent import RecentValues
from ..sessions.reader import SessionReader
from .preparer import Preparer
from .recaps import Recaps
from .reminders import Reminders

_REMEMBERED_ANSWERS = 256
# Some of Gemini CLI's changes have its whole transcript read again. No tool waits long for that: the next asks too.
_TOOLS_WAIT_SECONDS = 0.2


class HookMethods:
    """The handlers of the `hook.*` methods. They tell nothing to a conversation that is not followed."""

    def __init__(
        self,
        catalog: Catalog,
        reader: SessionReader,
        config: LiveConfig,
        follower: Follower,
        tombstones: Tombstones,
        reminders: Reminders,
        recaps: Recaps,
        preparer: Preparer,
    ) -> None:
        self._catalog = catalog
        self._reader = reader
        self._config = config
        self._follower = follower
        self._tombstones = tombstones
        self._reminders = reminders
        self._recaps = recaps
        self._preparer = preparer
        # By a session's id: its `last_turn_seq` when a tool's hook last asked for the reminder.
        self._asked_by_tool_at = RecentValues[str, int](_REMEMBERED_ANSWERS)
        # The same, for when a resume was given it.
        self._reminded_on_resume_at = RecentValues[str, int](_REMEMBERED_ANSWERS)
        # The places whose first prompt has had its recap.
        self._has_had_recap = RecentValues[str, bool](_REMEMBERED_ANSWERS)

    @handles(HookContext)
    async def context(self, params: HookContext, caller: Caller) -> HookText:
        try:
            place = await self._catch_up(params.transcript, _TOOLS_WAIT_SECONDS if params.occasion == "tool" else None)
        except TimeoutError:
            place = None
        if place is None:
            return {"text": None}
        session = await self._session_at(place)
        self._preparer.note_hook(session)
        if await self._is_recap_due(params, place, session):
            cwd = absolute_path("cwd", params.cwd or "")
            return {"text": await self._recaps.write(cwd, session.id if session else None, params.command) or None}
        if session is None:
            return {"text": None}
        if not await self._is_reminder_due(params, session):
            if params.occasion == "compacting":
                self._reminders.write_ahead(session, params.agent, params.command)
            elif params.occasion == "resume":
                self._reminders.read_ahead(session)
            return {"text": None}
        text = await self._reminders.reminder(session, params.agent, params.command)
        if params.occasion == "resume" and not caller.has_left():
            self._reminded_on_resume_at.put(session.id, session.last_turn_seq)
        return {"text": text or None}

    @handles(HookSummary)
    async def summary(self, params: HookSummary, caller: Caller) -> HookText:
        place = await self._catch_up(params.transcript)
        session = await self._session_at(place) if place else None
        if session is None:
            return {"text": None}
        settings = self._config.settings_of(session)
        kept_from = await self._kept_from(session, params.first_kept) if settings.hooks_pi_summary else None
        if kept_from is None:
            # pi writes its own, and then asks for the reminder.
            self._reminders.write_ahead(session, "pi", params.command)
            return {"text": None}

        if settings.summary_tokens:
            limit = Limit(settings.summary_tokens, "tokens")
        else:
            limit = Limit(settings.summary_characters or 0, "characters")
        return {"text": await self._reminders.whole_summary(session, kept_from, limit, params.command) or None}

    async def _catch_up(self, transcript: str, most_wait: float | None = None) -> str | None:
        """Take in what is new in a transcript, and give its place. None if it is not followed."""
        path = await self._follower.catch_up(absolute_path("transcript", transcript), most_wait)
        return place_of(path) if path else None

    async def _session_at(self, place: str) -> Session | None:
        """None if the transcript has no messages yet, or its session was deleted."""
        sessions = [session for session in await self._catalog.sources.with_cursor(place) if not session.has_own_turns]
        if not sessions:
            return None
        # A file that was replaced by another conversation's is still named by the earlier session.
        latest = max(sessions, key=lambda session: session.last_message_at)
        return await self._reader.get(latest.id)

    async def _is_recap_due(self, params: HookContext, place: str, session: Session | None) -> bool:
        if not self._config.defaults.hooks_recap or not params.cwd or params.occasion not in ("start", "prompt"):
            return False
        if session and session.relation == "subagent":
            return False
        if params.occasion == "start":
            return True
        if self._has_had_recap.get(place):
            return False
        self._has_had_recap.put(place, True)
        if session:
            return not await self._reader.read(session.id, hooks.has_prompt)
        return await self._tombstones.find(SPECS[params.agent].source_id(params.conversation)) is None

    async def _is_reminder_due(self, params: HookContext, session: Session) -> bool:
        if params.occasion == "compacted":
            # When Codex compacts as it resumes, it runs the hook for both.
            return self._reminded_on_resume_at.get(session.id) != session.last_turn_seq
        compactions = await self._catalog.timeline.latest(session.id, "agent_compaction", session.last_seq, 1)
        if not compactions or params.occasion in ("start", "compacting"):
            return False
        seq = compactions[0]["seq"]
        if params.occasion == "resume":
            # Codex runs its hook for a compaction only before the next turn, and forgets that if it is closed first.
            return params.agent == "codex" and not await self._reader.read(
                session.id, partial(hooks.has_reply_after, seq=seq)
            )
        if await self._reader.read(session.id, partial(hooks.has_reminder_after, seq=seq)):
            return False
        return params.occasion == "prompt" or self._is_first_of_step(session)

    def _is_first_of_step(self, session: Session) -> bool:
        """Tools that run side by side, and a sub-agent's, each ask before the transcript has the answer to any."""
        is_first = self._asked_by_tool_at.get(session.id) != session.last_turn_seq
        self._asked_by_tool_at.put(session.id, session.last_turn_seq)
        return is_first

    async def _kept_from(self, session: Session, message_id: str | None) -> int | None:
        """The seq of the first message that pi keeps. None if the log does not show where that is."""
        if message_id is None:
            return session.last_turn_seq + 1
        # What pi added to a prompt is stored before it.
        seqs = await self._catalog.seqs_of(session.id, [message_id, f"{message_id}#added"])
        live_seqs = [seq for seq in seqs.values() if not session.is_abandoned(seq)]
        return min(live_seqs, default=None)
