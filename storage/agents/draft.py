"""A new transcript that is on disk in full before its agent, or the follower, can see it."""

import os
import secrets
from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path

from ...protocol.jsontext import Object, dumps
from ...protocol.locations import make_private_folder
from ...state.log.messages import Message, is_message, text_of
from ..log import durable


class Draft:
    def __init__(self, destination: Path, records: Iterable[Object]) -> None:
        self.destination = destination
        self.path = destination.with_name(f".sessiond-{secrets.token_hex(4)}{durable.TEMPORARY}")
        make_private_folder(destination.parent)
        with durable.replacing(self.path) as file:
            file.writelines(dumps(record) + b"\n" for record in records)

    def publish(self) -> None:
        """It never replaces a file."""
        try:
            os.link(self.path, self.destination)
        except FileExistsError:
            raise
        except OSError:
            # Not every file system has hard links.
            if os.path.lexists(self.destination):
                raise
            self.path.rename(self.destination)
        durable.sync_folder(self.destination.parent)

    def close(self) -> None:
        self.path.unlink(missing_ok=True)


def match_originals(read_back: Iterable[Object], written: list[Message]) -> dict[str, Message | None]:
    """By the id that a reader gives each message of a draft: the one that it was written from."""
    waiting: defaultdict[tuple[str, str], deque[Message]] = defaultdict(deque)
    for message in written:
        waiting[message["role"], text_of(message).strip()].append(message)
    found: dict[str, Message | None] = {}
    for item in filter(is_message, read_back):
        alike = waiting[item["role"], text_of(item).strip()]
        found[str(item.get("id"))] = alike.popleft() if alike else None
    return found
