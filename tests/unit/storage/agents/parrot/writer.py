"""Writing a transcript for `parrot --again`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from .....state.log.messages import text_of
from ...writer import Conversation


def find_transcript(environ: Mapping[str, str], conversation_id: str, cwd: str) -> Path | None:
    path = _path_of(environ, conversation_id)
    return path if path.is_file() else None


def destination(environ: Mapping[str, str], conversation: Conversation) -> Path:
    return _path_of(environ, conversation.id)


def records(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    yield {"parrot_id": conversation.id, "cwd": conversation.cwd}
    for message in conversation.messages:
        if message["role"] != "tool":
            yield {"who": message["role"], "says": text_of(message)}


def _path_of(environ: Mapping[str, str], conversation_id: str) -> Path:
    return AGENTS["parrot"].folders(environ)[0] / f"{conversation_id}.jsonl"
