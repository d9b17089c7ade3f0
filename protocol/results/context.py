"""What the methods of `methods.context` return."""

from typing import Any, NotRequired, TypedDict


class Context(TypedDict):
    """What a model should see.

    `system` is there in the `anthropic` format, as blocks if it has a cache mark.
    `assembly` is there if it is recorded.
    """

    # Of any type, so that a provider's own client takes them as they are.
    messages: list[Any]
    tokens: int
    system: NotRequired[str | list[Any]]
    assembly: NotRequired[str]
