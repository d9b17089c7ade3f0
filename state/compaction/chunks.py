"""Dividing history into chunks that a summarizer can take one at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...protocol.jsontext import Object, dumps
from ..log.messages import Message, all_text, seq_of, text_of
from ..tokens.estimate import estimate

# The fields of a message that a summarizer is given, besides its content.
_SUMMARIZER_FIELDS = ("seq", "role", "name", "origin", "tool_calls", "tool_call_id", "is_error")


class ChunkLimit(NamedTuple):
    """The most that one chunk takes as JSON. `tokens` is None if only characters are limited."""

    characters: int
    tokens: int | None

    def share(self, message: Object) -> float:
        """Return the fraction of a chunk that a message takes, by the tighter of the two limits."""
        text = dumps(message).decode() + ","
        of_characters = len(text) / self.characters
        if not self.tokens:
            return of_characters
        return max(of_characters, estimate(text) / self.tokens)


class _Part(NamedTuple):
    """A message or a part of one, and the fraction of a chunk that it takes."""

    message: Object
    share: float


def _split(message: Message, room: ChunkLimit) -> Iterator[_Part]:
    """Yield a message with its content as text. If that exceeds a chunk, yield its text in parts, the last first."""
    whole: Object = {name: message.get(name) for name in _SUMMARIZER_FIELDS if name in message}
    whole["content"] = text_of(message)
    share = room.share(whole)
    if share <= 1:
        yield _Part(whole, share)
        return
    text = all_text(message)
    part_length = max(1, int(len(text) / share * 0.9))
    while text:
        part = {"seq": seq_of(message), "role": message["role"], "content": text[-part_length:]}
        share = room.share(part)
        if share > 1 and part_length > 1:
            part_length //= 2
        else:
            yield _Part(part, share)
            text = text[:-part_length]


def latest_chunks(
    newest_first: Iterable[Message], room: ChunkLimit, most: int
) -> tuple[list[list[Object]], int | None]:
    """Pack the latest messages into at most `most` chunks, and return those oldest first.

    Also returns the seq before which some history was left out, or None if all of it fitted.
    """
    chunks: list[list[Object]] = []
    free_share = 0.0
    omitted_before = None
    parts = (part for message in newest_first for part in _split(message, room))
    for part in parts:
        if part.share > free_share:
            if len(chunks) == most:
                omitted_before = part.message["seq"] + 1
                break
            chunks.append([])
            free_share = 1.0
        chunks[-1].append(part.message)
        free_share -= part.share
    return [chunk[::-1] for chunk in reversed(chunks)], omitted_before
