"""The methods that take files in."""

from typing import Annotated, Literal

from msgspec import Meta

from ..results import imports as results
from .declaration import Params, PathText, Progress, declared, doc


@declared("session.import", local=True)
class Import(Params[results.Imported], frozen=True):
    """Take in a file, or every file under a folder."""

    path: Annotated[PathText, Meta(min_length=1, description="Absolute.")]
    date_order: Annotated[Literal["day", "month"] | None, doc("Which comes first in a date like 04/06/2026.")] = None
    progress: Progress = False
    time_zone: Annotated[
        PathText | None,
        doc("For times that name none: `Europe/Berlin`, `+02:00` or a value of `TZ`. The default is local time."),
    ] = None
