"""`session.provenance`."""

from ....protocol.jsontext import Object
from ....protocol.methods import sessions as sessions_methods
from ....state.log.messages import Message, all_text, is_message, seq_of
from ....state.sessions.titles import one_line, shorten
from ....storage.log.history import StoredHistory
from ...rpc.handler import Call, handles


def _turn(message: Message, history: StoredHistory) -> Object:
    session, ours, seq = history.session, message.get("_sd", {}), seq_of(message)
    # What no client sent was read from a file, or written by sessiond.
    mirrored = f"{session.source.agent} (its transcript)" if session.source and seq <= session.synced_seq else None
    model = message.get("model")
    return {
        "seq": seq,
        "through": seq,
        "at": message.get("timestamp"),
        "role": message["role"],
        "text": shorten(one_line(all_text(message)[:400]), 80),
        "client": str(ours["client"]) if "client" in ours else mirrored or ("import" if session.sources else None),
        "model": model if isinstance(model, str) else None,
        "settings": str(ours["settings"]) if "settings" in ours else None,
    }


def _continues(turn: Object, step: Object) -> bool:
    """A reply's calls and results are one turn, as long as nothing about their origin changes."""
    is_alike = all(turn[name] == step[name] for name in ("client", "settings")) and step["model"] in (
        None,
        turn["model"],
    )
    return is_alike and turn["role"] in ("assistant", "tool") and step["role"] in ("assistant", "tool")


def _page(history: StoredHistory, after: int, limit: int) -> Object:
    turns: list[Object] = []
    summaries: list[Object] = []
    for line in history.lines(after):
        step = _turn(line, history) if is_message(line) else None
        if step and turns and _continues(turns[-1], step):
            turns[-1]["through"] = step["seq"]
        elif len(turns) + len(summaries) == limit:
            break
        elif step:
            turns.append(step)
        elif line.get("type") in ("compaction", "agent_compaction"):
            writer = line.get("summarizer") or f"{history.session.agent} itself"
            summaries.append(
                {"seq": line.get("seq"), "at": line.get("timestamp"), "summarizer": writer}
                | {name: line.get(name) for name in ("fallback", "kept_from")}
            )
        after = line.get("seq", after)
    return {"turns": turns, "summaries": summaries, "after": after, "more": after < history.session.last_seq}


@handles(sessions_methods.Provenance)
async def provenance(call: Call, params: sessions_methods.Provenance) -> Object:
    page = await call.sessions.read(params.session, lambda history: _page(history, params.after, params.limit))
    hashes = dict.fromkeys(turn["settings"] for turn in page["turns"] if turn["settings"])
    return page | {"generations": {name: await call.services.generations.settings_of(name) for name in hashes}}
