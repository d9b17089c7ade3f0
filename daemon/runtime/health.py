"""Collecting the problems that `sessions status` shows."""

from collections.abc import Awaitable, Callable

Check = Callable[[], list[str] | Awaitable[list[str]]]


class Health:
    """The checks that each give some problems. Every worker's is among them."""

    def __init__(self) -> None:
        self._checks: list[Check] = []

    def add(self, check: Check) -> None:
        self._checks.append(check)

    async def problems(self) -> list[str]:
        """Every problem, once."""
        problems: list[str] = []
        for check in self._checks:
            found = check()
            problems += found if isinstance(found, list) else await found
        return list(dict.fromkeys(problems))


def as_problems(*problems: str | None) -> list[str]:
    """Those that are not None."""
    return [problem for problem in problems if problem]
