"""What of a session goes into an export for reading."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...protocol.agents import AGENTS
from ...protocol.secrets.redaction import Redactor
from .masking import MaskTally
from .phrases import counted, session_title, zoned_minute
from .text import content_text

# Only these are shown, so a secret in another is not counted as masked.
_ENTRY_FIELDS = (
    *("id", "key", "title", "agent", "model", "cwd", "branch", "relation"),
    *("messageCount", "startedAt", "lastMessageAt"),
)
_MESSAGE_FIELDS = (
    *("seq", "timestamp", "role", "agent", "name", "origin", "pinned"),
    *("content", "tool_calls", "tool_call_id", "is_error"),
)
# A title that nobody gave is made from so much of the start of a message, without its markup and its code.
_TITLE_SOURCE_CHARACTERS = 2000
_FENCED_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_NO_PART_OF_A_WORD = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\W_]")


class Conversation:
    """A session as a reader gets it: without what was rewound and, given a redactor, with its secrets masked."""

    def __init__(self, entry: Any, read_messages: Callable[[], Iterable[Any]], redactor: Redactor | None) -> None:
        self._read_messages = read_messages
        self._redactor = redactor
        if entry["title"] and _is_from_rewound_message(entry["title"], read_messages()):
            entry = entry | {"title": None}
        self._entry = self._shown(entry, _ENTRY_FIELDS)

    @property
    def title(self) -> str:
        return session_title(self._entry, self._entry["key"] or self._entry["id"])

    def facts(self) -> dict[str, str]:
        """What a reader who was not there needs to know first, by label."""
        entry = self._entry
        agent = AGENTS[entry["agent"]].label if entry["agent"] in AGENTS else entry["agent"]
        first_and_last = dict.fromkeys(zoned_minute(entry[field]) for field in ("startedAt", "lastMessageAt"))
        facts = {
            "Agent": agent,
            "Model": entry["model"],
            "Folder": entry["cwd"],
            "Branch": entry["branch"],
            "Time": " to ".join(first_and_last),
            "Session": f"{entry['id']}, {counted(entry['messageCount'], 'message')}",
        }
        return {label: value for label, value in facts.items() if value}

    def messages(self) -> Iterator[Any]:
        for message in self._read_messages():
            if not message.get("abandoned"):
                yield self._shown(message, _MESSAGE_FIELDS)

    def masking_note(self) -> str:
        """Say what is masked, if anything is. Ask after the last message."""
        tally = MaskTally()
        tally.add(self._redactor)
        return tally.phrase() and f"Masked {tally.phrase()}."

    def _shown(self, value: Any, fields: tuple[str, ...]) -> Any:
        shown = {field: value[field] for field in fields if field in value}
        return self._redactor.redact(shown) if self._redactor else shown


def _is_from_rewound_message(title: str, messages: Iterable[Any]) -> bool:
    """Tell whether the title quotes a message that was taken back, and not the first prompt that stands."""
    is_from_rewound = False
    for message in messages:
        if message.get("abandoned"):
            is_from_rewound = is_from_rewound or _quotes(title, message)
        elif message["role"] == "user" and "origin" not in message and _text_of(message).strip():
            return is_from_rewound and not _quotes(title, message)
    return is_from_rewound


def _text_of(message: Any) -> str:
    content = message["content"]
    if content is None or isinstance(content, str):
        return content or ""
    return content_text([part for part in content if part.get("type") == "text"])


def _quotes(title: str, message: Any) -> bool:
    start = _text_of(message).strip()[:_TITLE_SOURCE_CHARACTERS]
    sources = (start, _FENCED_CODE.sub(" ", start))
    return any(_letters(source).startswith(_letters(title)) for source in sources)


def _letters(text: str) -> str:
    return _NO_PART_OF_A_WORD.sub("", text)
