"""Dividing history into pieces that a summarizer can take one at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...protocol.jsontext import Object, dumps
from ..log.messages import Message, all_text, seq_of, text_of
from ..tokens.estimate import estimate

_SHOWN = ("seq", "role", "name", "origin", "tool_calls", "tool_call_id", "is_error")


class Room(NamedTuple):
    characters: int
    tokens: int | None

    def share(self, message: Object) -> float:
        text = dumps(message).decode() + ","
        return max(len(text) / self.characters, estimate(text) / self.tokens if self.tokens else 0)


def _parts(message: Message, room: Room) -> Iterator[tuple[Object, float]]:
    """The message with its content as text, or its text in several messages if it is too large. Last first."""
    shown: Object = {name: message.get(name) for name in _SHOWN if name in message} | {"content": text_of(message)}
    if (share := room.share(shown)) <= 1:
        yield shown, share
        return
    text = all_text(message)
    length = max(1, int(len(text) / share * 0.9))
    while text:
        part = {"seq": seq_of(message), "role": message["role"], "content": text[-length:]}
        if (share := room.share(part)) > 1 and length > 1:
            length //= 2
        else:
            yield part, share
            text = text[:-length]


def latest_pieces(newest_first: Iterable[Message], room: Room, most: int) -> tuple[list[list[Object]], int | None]:
    """Oldest first. If more than `most` are needed, also the `seq` before which some history is left out."""
    pieces: list[list[Object]] = []
    left, left_out = 0.0, None
    for part, share in (part for message in newest_first for part in _parts(message, room)):
        if share > left:
            if len(pieces) == most:
                left_out = part["seq"] + 1
                break
            pieces.append([])
            left = 1.0
        pieces[-1].append(part)
        left -= share
    return [piece[::-1] for piece in reversed(pieces)], left_out
