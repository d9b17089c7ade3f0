"""What an import has to say of its files: problems, notes, and the error that stops a file."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ...protocol.errors import Invalid

# Past these, problems are only counted.
_MOST_REMARKS = 10_000
_MOST_PROBLEMS_OF_A_FILE = 1000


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
    # By file: how many problems it has had, including those that are not kept.
    problem_counts: Counter[str] = field(default_factory=Counter[str])

    def add_problem(self, remark: Remark) -> None:
        if remark in self.problems:
            return
        if self.has_room_for(remark.file):
            self.problems[remark] = None
        self.problem_counts[remark.file] += 1

    def add_note(self, remark: Remark) -> None:
        if len(self.notes) < _MOST_REMARKS:
            self.notes[remark] = None

    def add_all(self, other: "Report") -> None:
        """Take over the remarks of a reading that had a report of its own."""
        for remark in other.problems:
            self.add_problem(remark)
        self.problem_counts += other.problem_counts - Counter(remark.file for remark in other.problems)
        for remark in other.notes:
            self.add_note(remark)

    def has_room_for(self, file: str) -> bool:
        """Whether another problem of this file would be kept."""
        return self.problem_counts[file] < _MOST_PROBLEMS_OF_A_FILE and len(self.problems) < _MOST_REMARKS

    @property
    def unlisted_problems(self) -> int:
        return self.problem_counts.total() - len(self.problems)


class Unreadable(Invalid):
    """A fault after which nothing more of the file can be imported."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line
