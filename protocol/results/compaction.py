"""What the methods of `methods.compaction` return."""

from typing import NotRequired, TypedDict


class Compacted(TypedDict):
    summary: str
    tokens_before: int
    tokens_after: int
    compacted: bool
    summarizer: NotRequired[str]
    fallback: NotRequired[str | None]
