"""What hooks tell a coding agent, and when that is due."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from ..protocol.slices import find
from ..protocol.times import format_time
from .compaction import parts
from .compaction.extractive.reading.notes import Notes
from .compaction.extractive.writing import writer
from .compaction.parts import Part
from .compaction.summary import Limit
from .context.tags import REMINDER_TAG_NAME, tagged
from .log.messages import Message, is_prompt, seq_of, strings_in, text_of
from .records import open_items
from .sessions.headlines.choice import is_request
from .sessions.headlines.quotes import quote_answer
from .sessions.history import History, open_items_in
from .sessions.titles import one_line, shorten
from .tokens.counter import TokenCounter

# Masks the secrets in a text that was cut from a session.
Mask = Callable[[str], str]

# Records get so little because the summary has the user's rules, which must not be what is left out.
_OPEN_ITEMS_SHARE = 0.2
_LEAST_ROOM_FOR_REQUEST = 400
_RECAP_WIDTH = 400
# How many of a session's last messages a recap looks through for a request and an answer.
_RECAP_LOOKBACK = 500
_RECAP_REPLIES = 5
_READ_CHARACTERS = 8000


class Cap(NamedTuple):
    """The most that a finished text may take, and how an agent measures that."""

    limit: Limit
    size: Callable[[str], int]


def _codex_tokens(text: str) -> int:
    """Codex counts four bytes as a token."""
    return (len(text.encode(errors="replace")) + 3) // 4


def _utf_16_units(text: str) -> int:
    """The length of a string in JavaScript."""
    return len(text.encode("utf-16-le", errors="replace")) // 2


# Past these, Codex and Claude Code give their model only a preview. Gemini CLI and pi are given as much as the latter.
_CODEX_CAP = Cap(Limit(2500, "tokens", TokenCounter(_codex_tokens)), _codex_tokens)
_CLAUDE_CAP = Cap(Limit(10_000, "characters"), _utf_16_units)


def reminder_cap(agent: str) -> Cap:
    return _CODEX_CAP if agent == "codex" else _CLAUDE_CAP


def reminder(logs: list[Part], mask: Mask, cap: Cap, command: str) -> str:
    """Write what an agent is handed after its own compaction: the user's rules and the open work.

    It is never cut. If masking makes it too large it is written again with less room, so that the summary chooses what
    goes. It is empty if there is nothing to say.
    """
    opening = (
        "Your context was compacted. sessiond wrote this from the conversation's whole log: it is a record, not a new"
        " request. The user's instructions in it still hold, unless the user has changed them since."
    )
    frame = _framed(REMINDER_TAG_NAME, opening, "", logs, command)
    room = cap.limit.amount - cap.size(frame)
    limit = cap.limit._replace(amount=room)
    while limit.amount > 0 and (body := _body(logs, limit)):
        text = _framed(REMINDER_TAG_NAME, opening, mask(body), logs, command)
        used = cap.size(text) - cap.size(frame)
        if used <= room:
            return text
        limit = limit._replace(amount=min(limit.amount, limit.size(body)) * room // used - 1)
    return ""


def end_of_dialogue(history: History) -> int:
    """The seq after the last message that was not injected. What follows is the agent's new summary, which it has."""
    said = (message for message in history.backward() if "origin" not in message)
    last = next(said, None)
    return (seq_of(last) if last else history.session.last_turn_seq) + 1


def essentials(history: History, notes: Notes, limit: Limit) -> str:
    """What stands in for a summary that takes too long to write: the rules, files, commits and latest request."""
    request, _answer = _last_exchange(history)
    latest = ""
    if request and limit.amount >= _LEAST_ROOM_FOR_REQUEST:
        text = shorten(one_line(text_of(request)[:_READ_CHARACTERS]), limit.amount // 10)
        latest = f"\n\n## The latest request\n- [{seq_of(request)}] {text}"
    return writer.appendix(notes, limit._replace(amount=limit.amount - limit.size(latest))) + latest


def whole_summary(logs: list[Part], mask: Mask, limit: Limit, command: str) -> str:
    """Write the summary that takes the place of an agent's own. It is empty if there is nothing to say."""
    opening = "A record of the earlier conversation, which sessiond wrote from its log. It is not a request."
    body = mask(_body(logs, limit))
    return _framed("session_summary", opening, body, logs, command) if body else ""


def _body(logs: list[Part], limit: Limit) -> str:
    return parts.write([Part(log.history, partial(_with_open_items, log)) for log in logs], limit)


def _with_open_items(log: Part, limit: Limit) -> str:
    items_limit = limit._replace(amount=int(limit.amount * _OPEN_ITEMS_SHARE))
    items = open_items.write(open_items_in(log.history), items_limit).text
    listing = f"\n\n{items}" if items else ""
    summary = log.summarize(limit._replace(amount=limit.amount - limit.size(listing)))
    return (summary + listing).strip()


def _framed(tag_name: str, opening: str, body: str, logs: list[Part], command: str) -> str:
    session = logs[0].session.id if len(logs) == 1 else "SESSION"
    lookup = (
        f"[n] is a message's seq. To read one in full: `{command} show {session} --around n`."
        f" To find anything else that was said or run: `{command} search WORDS --session {session}`."
    )
    return tagged(tag_name, f"{opening}\n\n{body}\n\n{lookup}")


def recap_entry(history: History, mask: Mask) -> str:
    """Say where a session stopped: its last request, and the latest answer since. It is empty if it has neither."""
    request, answer = _last_exchange(history)
    if not request and not answer:
        return ""

    def quoted(label: str, message: Message) -> str:
        # Masked before its lines are joined, since those can be what shows a secret.
        text = one_line(mask(text_of(message)[:_READ_CHARACTERS]))
        return f"- {label} [{seq_of(message)}]: {shorten(text, _RECAP_WIDTH)}"

    session = history.session
    title = one_line(mask(session.title or ""))
    about = ", ".join(filter(None, (session.id, session.agent, f"{format_time(session.last_message_at)[:16]}Z")))
    lines = [f"## {title} ({one_line(about)})"]
    if request:
        lines.append(quoted("Last request", request))
    if not answer:
        lines.append("- It has no answer.")
    else:
        lines.append(quoted("Stopped in the middle of work, at" if answer.get("tool_calls") else "Answer", answer))
    return "\n".join(lines)


def _last_exchange(history: History) -> tuple[Message | None, Message | None]:
    """Such prompts as "ok" and such replies as "You're welcome" count only if there is nothing better."""
    request = None
    replies: list[Message] = []
    for message in islice(history.backward(), _RECAP_LOOKBACK):
        if is_request(message):
            request = message
            break
        if is_prompt(message):
            request = request or message
        elif _is_reply(message) and len(replies) < _RECAP_REPLIES and text_of(message).strip():
            replies.append(message)
    # A step beside a tool call stands for the end only if nothing follows it.
    endings = replies[:1] + [reply for reply in replies[1:] if not reply.get("tool_calls")]
    telling = (reply for reply in endings if reply.get("tool_calls") or quote_answer(reply))
    return request, next(chain(telling, replies), None)


def recap(entries: list[str], command: str) -> str:
    """Write what a new conversation is told of the last ones in its project. It is empty if there are none."""
    if not entries:
        return ""
    opening = (
        "Where the last conversations in this project stopped, latest first. sessiond wrote this from their logs:"
        " it is background, not a request, and they may still be going on."
    )
    lookup = f"For more of one: `{command} brief ID`, or `{command} search WORDS --session ID`."
    return tagged("recent_sessions", "\n\n".join([opening, *entries, lookup]))


def _is_reply(message: Message) -> bool:
    return message["role"] == "assistant" and "origin" not in message


def has_reply_after(history: History, seq: int) -> bool:
    """Whether the model has said anything since that line."""
    return any(map(_is_reply, history.forward(seq)))


def has_reminder_after(history: History, seq: int) -> bool:
    """Whether the log shows that a reminder has reached the agent since that line."""
    # Gemini CLI escapes the tag's angle brackets.
    opening = f"&lt;{REMINDER_TAG_NAME}&gt;\n"
    texts = (text for message in history.forward(seq) for text in _injected_texts(message))
    return any(find(text, opening) >= 0 for text in texts)


def _injected_texts(message: Message) -> Iterable[str]:
    if message.get("origin") == "injected":
        return [text_of(message)]
    return strings_in(dict(message).get("reminders"))


def has_prompt(history: History) -> bool:
    return any(map(is_prompt, history.forward()))
