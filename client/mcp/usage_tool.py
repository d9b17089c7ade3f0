"""The tool that reports tokens and their cost."""

from typing import Any

from ...protocol.results.usage import Grouping, UsageTotal
from ..display import usage as display
from .history_tools import Limit, When, given, timestamp
from .masking import Masker
from .quotation import blocks_that_fit, one_line, page
from .scope import Scope

_LABEL_CHARACTERS = 200


class UsageTool:
    """`usage_report`. Its filters are those of `session_list`, which describes them."""

    def __init__(self, scope: Scope, masker: Masker) -> None:
        self._scope = scope
        self._masker = masker

    async def usage_report(
        self,
        by: Grouping = "day",
        since: When = None,
        before: When = None,
        session: str | None = None,
        agent: str | None = None,
        project: str | None = None,
        branch: str | None = None,
        file: str | None = None,
        commit: str | None = None,
        limit: Limit = 31,
    ) -> str:
        """Get the tokens that conversations used, and their cost at the API's list prices."""
        report = await self._scope.call(
            "usage.report",
            by=by,
            since=timestamp("since", since),
            before=timestamp("before", before),
            session=(await self._scope.resolve(session))["id"] if session else None,
            limit=limit,
            **given(agent=agent, project=project, branch=branch, file=file, commit=commit),
        )
        partial = display.PARTIAL_NOTE if report["partial"] else ""
        if not report["rows"]:
            return " ".join(filter(None, ["No usage matches.", partial, self._scope.how_to_widen]))

        if by == "session":
            await self._mask_titles(report["rows"])
        report = await self._masker.whole(report)
        lines = [f"total: {_figures(report['total'])}"]
        if note := display.unpriced_note(report):
            lines.append(one_line(note, 500))
        row_lines = [f"{_label(row, by)}: {_figures(row)}" for row in report["rows"]]
        shown = blocks_that_fit(lines + row_lines)
        left_out = report["left_out"] + len(lines + row_lines) - len(shown)
        more = f"The total includes {left_out:,} more, not shown." if left_out else ""
        return page(shown, more, display.LIST_PRICE_NOTE, partial)

    async def _mask_titles(self, rows: list[Any]) -> None:
        """A title may have been cut in the middle of a secret, which only its session has whole."""
        unread = await self._masker.try_to_read(row["name"] for row in rows)
        for row in rows:
            row["title"] = None if row["name"] in unread else await self._masker.excerpt(row["title"], row["name"])


def _label(row: Any, by: Grouping) -> str:
    if by == "session":
        return f'session {row["name"]} "{one_line(row["title"] or row["key"] or "")}"'
    return one_line(row["name"] or display.row_label(row, by), _LABEL_CHARACTERS)


def _figures(total: UsageTotal) -> str:
    return (
        f"{total['input_tokens']} input, {total['cache_read_tokens']} cache read,"
        f" {total['cache_write_tokens']} cache write, {total['output_tokens']} output, {display.format_cost(total)}"
    )
