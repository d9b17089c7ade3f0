"""The rules for a plugin whose agent holds its own messages: how a turn ended, and which of them a context keeps."""

from copy import copy
from itertools import islice
from typing import NamedTuple

from ..protocol.results.plugins import ClippedResult, Layout, Reply
from ..protocol.rules import Policy
from ..protocol.times import parse_time
from .context.tags import tagged
from .context.truncation import text_with_omissions
from .log.events import Checkpointed
from .log.messages import Message, is_prompt, seq_of, text_of
from .log.spans import merge_overlapping
from .sessions.history import History
from .sessions.plugin_turns import FINISHED, INTERRUPTED, TURN_STATES
from .sessions.session import Session
from .sessions.settings import specific_value
from .sessions.titles import shorten

# How many messages back a turn's prompt is looked for.
_LOOKBACK = 2000
_TASK_CHARACTERS = 2000
_TOOL_NAME_CHARACTERS = 200
# Enough of a reply to tell it from its neighbours.
_OPENING_CHARACTERS = 200
_BROKEN_OFF = ("aborted", "error")
# With this call, an agent ends its turn to wait for a sub-agent.
_YIELDING_TOOL = "sessions_yield"


class LastTurn(NamedTuple):
    """The last turn before the prompt that is now to be answered. Heartbeats do not count as one."""

    # Of its last message, and of the last of any heartbeats after it. 0 if there is no such message.
    end_seq: int = 0
    through: int = 0
    looks_finished: bool = True
    task: str | None = None
    last_tool: str | None = None
    # Whether the prompt in hand is a heartbeat.
    is_before_heartbeat: bool = False

    def checkpoint(self, outcome: str, session: Session) -> Checkpointed:
        return Checkpointed(self.task, self.last_tool, TURN_STATES[outcome], session.checkpoint_seq)


def last_turn(history: History) -> LastTurn:
    """Find the last turn. The prompt in hand may be stored already, and is no part of it."""
    in_hand: Message | None = None
    through = 0
    # Newest first.
    turn: list[Message] = []
    for message in islice(history.backward(), _LOOKBACK):
        is_poll = message.get("origin") == "heartbeat"
        if not through and message["role"] == "user" and not (in_hand and is_prompt(message)):
            in_hand = message if is_poll or is_prompt(message) else in_hand
            continue
        through = through or seq_of(message)
        if is_poll:
            turn.clear()
        elif message["role"] != "user" or is_prompt(message):
            turn.append(message)
        if is_prompt(message):
            break
    if not turn:
        return LastTurn(through=through)

    task = shorten(text_of(turn[-1]), _TASK_CHARACTERS) if is_prompt(turn[-1]) else ""
    tools = (call["name"] for message in turn for call in reversed(message.get("tool_calls", ())))
    return LastTurn(
        end_seq=seq_of(turn[0]),
        through=through,
        looks_finished=_ends_turn(turn[0]),
        task=task or None,
        last_tool=next(tools, "")[:_TOOL_NAME_CHARACTERS] or None,
        is_before_heartbeat=in_hand is not None and not is_prompt(in_hand),
    )


def _ends_turn(message: Message) -> bool:
    if message["role"] == "tool":
        return message.get("name") == _YIELDING_TOOL
    is_answer = message["role"] == "assistant" and not message.get("tool_calls")
    return is_answer and message.get("stopReason") not in _BROKEN_OFF


def noted_outcome(history: History, turn: LastTurn) -> str | None:
    """Return what the last checkpoint says of how this turn ended, if it is about this turn."""
    seq = history.session.checkpoint_seq
    line = history.raw_line(seq) if seq > turn.end_seq else None
    return line["state"]["turn"] if line and line.get("state") in TURN_STATES.values() else None


def checkpoint_at_commit(history: History) -> Checkpointed:
    """Return the checkpoint for a turn that the agent has finished. If that was a heartbeat, it changes nothing."""
    turn = last_turn(history)
    if turn.looks_finished or turn.end_seq == turn.through:
        return turn.checkpoint(FINISHED, history.session)
    return turn.checkpoint(noted_outcome(history, turn) or INTERRUPTED, history.session)


def window_of(session: Session, policy: Policy, budget: int) -> int:
    """Return the budget that the agent gives, or the `context_window` of the session or a rule if that is smaller."""
    return min(specific_value(session, policy, "context_window") or budget, budget)


def up_to(session: Session, seq: int) -> Session:
    """Return the session as if all after this seq had been taken back."""
    if seq >= session.last_turn_seq:
        return session
    view = copy(session)
    view.abandoned = merge_overlapping([*session.abandoned, (seq + 1, session.last_seq)])
    return view


def layout_of(context: list[Message], history: History) -> Layout:
    """Describe a context so that a plugin can make it of its agent's own messages, which lack nothing of a provider's.

    What the log does not have, such as a summary, is given as text. So is a pinned message from before the cut.
    """
    recent = _recent_messages(context, history)
    first_seq = seq_of(recent[0]) if recent else history.session.last_seq + 1
    before: list[str] = []
    after: list[str] = []
    has_begun = False
    for message in context:
        seq = seq_of(message)
        has_begun |= seq >= first_seq
        if not seq and message["role"] == "user":
            (after if has_begun else before).append(text_of(message))
        elif seq and not has_begun:
            before.append(_quoted(message))
    return {
        "before": before,
        "last_dropped": _last_reply_before(first_seq, history),
        "clipped": [_clipped_result(message) for message in recent if _is_clipped_result(message)],
        "after": after,
    }


def _recent_messages(context: list[Message], history: History) -> list[Message]:
    """Return the log's messages that the context has from its cut on, oldest first."""
    given = {seq_of(message): message for message in context if seq_of(message)}
    recent: list[Message] = []
    for message in history.backward():
        if seq_of(message) in given:
            recent.append(given[seq_of(message)])
        # A result may be missing because its call is, or because a later one has replaced it.
        elif message["role"] != "tool" and (message["content"] or message.get("tool_calls")):
            break
    return recent[::-1]


def _quoted(message: Message) -> str:
    heading = f"[{seq_of(message)}] {message['role']}, earlier in this conversation:"
    return tagged("recalled_messages", f"{heading}\n{text_with_omissions(message)}")


def _last_reply_before(seq: int, history: History) -> Reply | None:
    """Only a reply can mark the cut: the agent rewords prompts for its model, and the reader takes them apart."""
    for message in history.backward(seq - 1):
        if message["role"] == "assistant" and "origin" not in message and "timestamp" in message:
            return {
                "stored_at_ms": parse_time(message["timestamp"]) // 1000,
                "opening": text_of(message)[:_OPENING_CHARACTERS],
                "call_id": next((call["id"] for call in message.get("tool_calls", ())), None),
            }
    return None


def _is_clipped_result(message: Message) -> bool:
    return message["role"] == "tool" and bool(message.get("_sd", {}).get("clipped"))


def _clipped_result(message: Message) -> ClippedResult:
    return {"call_id": message.get("tool_call_id", ""), "text": text_of(message)}
