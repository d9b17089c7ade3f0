"""Collecting the problems that `sessions status` shows."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple


class Problem(NamedTuple):
    """A problem, with what `on_problem` needs to know of it. For most, a check gives only the text."""

    text: str
    # What `on_problem` is told. It stays the same while the problem lasts, so it has no figure that moves.
    gist: str
    # False for one that `on_problem` hears of through a session's log, or must not hear of.
    is_for_action: bool = True


Problems = Sequence[str | Problem]
Check = Callable[[], Problems | Awaitable[Problems]]


class Health:
    """The checks that each give some problems. Every worker's is among them."""

    def __init__(self) -> None:
        self._checks: list[Check] = []

    def add(self, check: Check) -> None:
        self._checks.append(check)

    async def problems(self) -> list[str]:
        """Every problem, once."""
        return list(dict.fromkeys(problem.text for problem in await self.findings()))

    async def findings(self) -> list[Problem]:
        problems: list[str | Problem] = []
        for check in self._checks:
            found = check()
            problems += found if isinstance(found, Sequence) else await found
        return [Problem(each, gist=each) if isinstance(each, str) else each for each in problems]


def as_problems(*problems: str | None) -> list[str]:
    """Those that are not None."""
    return [problem for problem in problems if problem]
