"""`session.provenance`."""

from functools import partial

from ....protocol.jsontext import Object
from ....protocol.methods import sessions as methods
from ....protocol.results.sessions import Authorship, Provenance, Turn
from ....state.log.messages import Message, all_text, is_message, seq_of
from ....state.sessions.session import Session
from ....state.sessions.titles import one_line, shorten
from ....storage.log.history import StoredHistory
from ...rpc.handler import Caller, handles
from ..generations import Generations
from ..reader import SessionReader

_TEXT_WIDTH = 80
_REPLY_ROLES = ("assistant", "tool")


class ProvenanceMethod:
    """The handler of `session.provenance`."""

    def __init__(self, reader: SessionReader, generations: Generations) -> None:
        self._reader = reader
        self._generations = generations

    @handles(methods.Provenance)
    async def provenance(self, params: methods.Provenance, caller: Caller) -> Provenance:
        page = await self._reader.read(params.session, partial(_page, params.after, params.limit))
        for turn in page["turns"]:
            if settings_hash := turn["settings"]:
                page["generations"][settings_hash] = await self._generations.settings_of(settings_hash)
        return page


def _page(after: int, limit: int, history: StoredHistory) -> Provenance:
    """A page with its `generations` still empty."""
    session = history.session
    turns: list[Turn] = []
    summaries: list[Authorship] = []
    for line in history.lines(after):
        seq = line["seq"]
        is_summary = "role" not in line and line["type"] in ("compaction", "agent_compaction")
        authorship = _authorship(line, session) if is_summary else None
        turn = _turn(line, session) if is_message(line) else None
        if turn and turns and _is_same_turn(turns[-1], turn):
            turns[-1]["through"] = seq
        elif len(turns) + len(summaries) == limit:
            break
        elif turn:
            turns.append(turn)
        elif authorship:
            summaries.append(authorship)
        after = seq
    return {"turns": turns, "summaries": summaries, "generations": {}, "after": after, "more": after < session.last_seq}


def _turn(message: Message, session: Session) -> Turn:
    """One message as a turn of its own."""
    marks = message.get("_sd", {})
    model = message.get("model")
    return {
        "seq": seq_of(message),
        "through": seq_of(message),
        "at": message.get("timestamp", ""),
        "role": message["role"],
        "text": shorten(one_line(all_text(message)[: 5 * _TEXT_WIDTH]), _TEXT_WIDTH),
        "client": str(marks["client"]) if "client" in marks else _source_of_unsent(message, session),
        "model": model if isinstance(model, str) else None,
        "settings": str(marks["settings"]) if "settings" in marks else None,
    }


def _source_of_unsent(message: Message, session: Session) -> str | None:
    """What no client sent was read from a file, or written by sessiond."""
    if session.source and seq_of(message) <= session.synced_seq:
        return f"{session.source.agent} (its transcript)"
    return "import" if session.sources else None


def _is_same_turn(turn: Turn, step: Turn) -> bool:
    """A reply's calls and results are one turn, as long as nothing about their origin changes."""
    has_same_origin = turn["client"] == step["client"] and turn["settings"] == step["settings"]
    has_same_model = step["model"] in (None, turn["model"])
    return has_same_origin and has_same_model and turn["role"] in _REPLY_ROLES and step["role"] in _REPLY_ROLES


def _authorship(event: Object, session: Session) -> Authorship:
    return {
        "seq": event["seq"],
        "at": event["timestamp"],
        "summarizer": event.get("summarizer") or f"{session.agent} itself",
        "fallback": event.get("fallback"),
        "kept_from": event.get("kept_from"),
    }
