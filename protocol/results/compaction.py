"""What the methods of `methods.compaction` return."""

from typing import NotRequired, TypedDict


class Compacted(TypedDict):
    """The outcome of a compaction, when it is done.

    `summarizer` and `fallback` are there if it compacted.
    """

    summary: str
    tokens_before: int
    tokens_after: int
    compacted: bool
    summarizer: NotRequired[str]
    fallback: NotRequired[str | None]


class Handover(TypedDict):
    """A hand-over note in Markdown. It is empty if the session has nothing to tell."""

    text: str
