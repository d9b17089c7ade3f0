"""What the methods of `methods.context` return."""

from typing import Any, NotRequired, TypedDict


class Context(TypedDict):
    """What a model should see.

    `system` is there in the `anthropic` format, and `assembly` if it is recorded.
    """

    # Of any type, so that a provider's own client takes them as they are.
    messages: list[Any]
    tokens: int
    system: NotRequired[str]
    assembly: NotRequired[str]
