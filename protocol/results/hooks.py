"""What the methods of `methods.hooks` return."""

from typing import TypedDict


class HookText(TypedDict):
    """Text for an agent's model, in one of sessiond's tags and with its secrets masked. It is null if there is none."""

    text: str | None
