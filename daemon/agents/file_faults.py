"""What is wrong with the followed files."""

import logging
from pathlib import Path

from ...storage.agents.discovery import Root
from ...storage.agents.feeds import place_of
from ...storage.imports.report import Report

logger = logging.getLogger(__name__)
_PROBLEMS_SHOWN = 20


class FileFaults:
    """A problem for each followed file that has one. It is logged once, however often the file then changes."""

    def __init__(self) -> None:
        # Why a file cannot be read.
        self._failures: dict[Path, str] = {}
        # The first of a file's lines that could not be.
        self._bad_lines: dict[Path, str] = {}

    def problems(self, roots: list[Root]) -> list[str]:
        by_file = self._bad_lines | self._failures
        problems = [problem for path, problem in by_file.items() if any(root.includes(path) for root in roots)]
        more = len(problems) - _PROBLEMS_SHOWN
        if more > 0:
            problems[_PROBLEMS_SHOWN:] = [f"and {more} more followed files; the log names each"]
        return problems

    def note_failure(self, path: Path, cause: str, fault: Exception | None = None) -> None:
        """`fault` is an error of sessiond's own, whose traceback is logged."""
        problem = f"{place_of(path)} is not followed: {cause}"
        if path not in self._failures:
            logger.warning("%s", problem, exc_info=fault)
        self._failures[path] = problem

    def note_bad_lines(self, path: Path, report: Report) -> None:
        first = next(iter(report.problems), None)
        if first is None or path in self._bad_lines:
            return
        where = f"{place_of(path)}:{first.line}" if first.line else place_of(path)
        self._bad_lines[path] = f"{where}: {first.message}"
        logger.warning("%s", self._bad_lines[path])

    def clear_failure(self, path: Path) -> None:
        self._failures.pop(path, None)

    def forget(self, path: Path) -> None:
        self._failures.pop(path, None)
        self._bad_lines.pop(path, None)
