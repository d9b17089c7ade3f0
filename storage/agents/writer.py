"""`Writer`, the interface for writing a conversation as an agent's transcript, and what the writers share."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from ...protocol import times
from ...protocol.jsontext import Object, is_object
from ...state.context.images import inline_image
from ...state.log.messages import Message, ToolCall


class Conversation(NamedTuple):
    """A conversation that is ready to be written for an agent."""

    id: str
    cwd: str
    title: str | None
    now: int
    # No system messages, and no parts but text and images. Each call is followed by its result.
    messages: list[Message]
    # Where its agent had it, latest first.
    former_paths: tuple[Path, ...] = ()


class Writer(Protocol):
    """The functions of an agent's writer.py. `environ` is the user's, which says where the agent's folders are."""

    def find_transcript(self, environ: Mapping[str, str], conversation_id: str, cwd: str) -> Path | None:
        """The agent's own file of the conversation, if it still has one that it finds when it is run in `cwd`."""
        ...

    def destination(self, environ: Mapping[str, str], conversation: Conversation) -> Path:
        """The path for a new transcript, at which the agent will look for it."""
        ...

    def records(self, environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
        """Yield the transcript's records, one for each line. The agent's reader must be able to read them back."""
        ...


class Image(NamedTuple):
    """An image that is stored within a message."""

    media_type: str
    base64: str


def images_in(message: Message) -> list[Image]:
    if isinstance(message["content"], str):
        return []
    found = (inline_image(part) for part in message["content"])
    return [Image(*image) for image in found if image]


def arguments_of(call: ToolCall) -> Object:
    """The call's arguments as an object, which is the only form that the agents take."""
    return call["arguments"] if is_object(call["arguments"]) else {"input": call["arguments"]}


def instant_of(message: Message) -> int:
    return times.parse_time(message.get("timestamp", ""))


def js_time(instant: int) -> str:
    """The time as JavaScript writes it, with exactly three decimals."""
    return times.to_datetime(instant).isoformat(timespec="milliseconds").replace("+00:00", "Z")
