"""What a writer is, and what it is given."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from ...protocol import times
from ...protocol.jsontext import Object, is_object
from ...state.context.providers import inline_image
from ...state.log.messages import Message, ToolCall


class Conversation(NamedTuple):
    id: str
    cwd: str
    title: str | None
    now: int
    # No system messages, and no parts but text and pictures. Each call is followed by its result.
    messages: list[Message]
    # Where its agent had it, latest first.
    former_paths: tuple[Path, ...] = ()


class Writer(Protocol):
    def find_transcript(self, environ: Mapping[str, str], conversation_id: str) -> Path | None:
        """The agent's own file of it."""
        ...

    def destination(self, environ: Mapping[str, str], conversation: Conversation) -> Path:
        """Where the agent looks for it."""
        ...

    def records(self, environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]: ...


def pictures(message: Message) -> list[tuple[str, str]]:
    """The media type and the base64 of each."""
    return [] if isinstance(message["content"], str) else list(filter(None, map(inline_image, message["content"])))


def arguments_of(call: ToolCall) -> Object:
    return call["arguments"] if is_object(call["arguments"]) else {"input": call["arguments"]}


def instant_of(message: Message) -> int:
    return times.parse_time(message.get("timestamp", ""))


def js_time(instant: int) -> str:
    """With exactly three decimals, as the agents write it."""
    return times.to_datetime(instant).isoformat(timespec="milliseconds").replace("+00:00", "Z")
