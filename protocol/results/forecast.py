"""What the method of `methods.forecast` returns."""

from typing import Literal, NotRequired, TypeAlias, TypedDict

from .sessions import Status

Target: TypeAlias = Status | Literal["trashed", "erased"]


class DueStep(TypedDict):
    """Something that is due to happen to a session, and the setting that calls for it.

    `key` is also that of a cleared session. On a trial, `was` is the time as things stand, and null is never.
    """

    id: str
    key: str | None
    title: str | None
    to: Target
    at: str | None
    was: NotRequired[str | None]
    setting: str
    value: str
    source: str


class Forecast(TypedDict):
    """A page of steps, and how many of each kind there are in all.

    A disk budget can erase a session sooner than any step says.
    """

    steps: list[DueStep]
    counts: dict[Target, int]
    has_disk_budget: bool
    cursor: str | None
