"""Writing a new transcript, and matching its messages with those that it was written from."""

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
    """A new transcript under a hidden name, so that it is complete before its agent or the follower can see it."""

    def __init__(self, destination: Path, records: Iterable[Object]) -> None:
        self.destination = destination
        self.path = destination.with_name(f".sessiond-{secrets.token_hex(4)}{durable.TEMPORARY_SUFFIX}")
        make_private_folder(destination.parent)
        with durable.replacing(self.path) as file:
            file.writelines(dumps(record) + b"\n" for record in records)

    def publish(self) -> None:
        """Give the file its real name. It never replaces another file."""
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
        """Remove the hidden name. A published transcript stays."""
        self.path.unlink(missing_ok=True)


def match_originals(read_back: Iterable[Object], written: list[Message]) -> dict[str, Message | None]:
    """Map the id of each message that was read back from a draft to the message that it was written from."""
    unmatched: defaultdict[tuple[str, str], deque[Message]] = defaultdict(deque)
    for message in written:
        unmatched[_role_and_text(message)].append(message)
    originals: dict[str, Message | None] = {}
    for message in filter(is_message, read_back):
        candidates = unmatched[_role_and_text(message)]
        originals[str(message.get("id"))] = candidates.popleft() if candidates else None
    return originals


def _role_and_text(message: Message) -> tuple[str, str]:
    return message["role"], text_of(message).strip()
