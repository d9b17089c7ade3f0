"""What an import has to say of its files: problems, notes, and the error that stops a file."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...protocol.errors import Invalid


class Remark(NamedTuple):
    """A problem or a note about a file, or about one of its lines."""

    file: str
    line: int | None
    message: str


@dataclass
class Report:
    """The remarks of one import, each once and in order.

    A problem is something that did not become what it should have. A note is only worth knowing.
    """

    problems: dict[Remark, None] = field(default_factory=dict[Remark, None])
    notes: dict[Remark, None] = field(default_factory=dict[Remark, None])


class Unreadable(Invalid):
    """A fault after which nothing more of the file can be imported."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line
