"""`sessions list --due`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from .....protocol.limits import LIST_ITEMS
from ....display.phrases import join_words, local_minute, short_ids
from ....transport.connection import Connection
from ...output import STATUS_STYLES, Span, print_json, print_note, print_table

if TYPE_CHECKING:
    from .....protocol.results.forecast import DueStep, Forecast

_STYLES = {**STATUS_STYLES, "trashed": "yellow", "erased": "red"}


def print_forecast(daemon: Connection, request: dict[str, Any], limit: int, as_json: bool) -> None:
    """`request` has the parameters of `session.forecast`. A `limit` of 0 means all."""
    forecast = _fetch(daemon, request, limit)
    is_trial = bool(request["settings"])
    if as_json:
        print_json(forecast["steps"])
        return
    if forecast["steps"]:
        _print_steps(forecast["steps"], is_trial)
    for note in _notes(forecast, request["within"], is_trial):
        print_note(note)


def _fetch(daemon: Connection, request: dict[str, Any], limit: int) -> Forecast:
    """Return the last page, with the steps of all. Each page costs a whole forecast, so they are as large as can be."""
    steps: list[DueStep] = []
    cursor = None
    while True:
        size = min(limit - len(steps), LIST_ITEMS) if limit else LIST_ITEMS
        page: Forecast = daemon.call("session.forecast", **request, limit=size, cursor=cursor)
        steps += page["steps"]
        cursor = page["cursor"]
        if cursor is None or len(steps) == limit:
            return {**page, "steps": steps}


def _print_steps(steps: list[DueStep], is_trial: bool) -> None:
    """In a pipe the values are whole, and on a terminal they are shortened."""
    on_terminal = sys.stdout.isatty()
    short_id_of = short_ids(list({step["id"] for step in steps})) if on_terminal else {}

    def time_cell(time: str | None) -> str:
        if time is None:
            return "never"
        return local_minute(time) if on_terminal else time

    rows: list[dict[str, Span]] = []
    for step in steps:
        row: dict[str, Span] = {"WHEN": time_cell(step["at"])}
        if is_trial:
            row["INSTEAD OF"] = (time_cell(step.get("was")), "dim")
        row["BECOMES"] = (step["to"], _STYLES[step["to"]])
        row["ID"] = (short_id_of.get(step["id"], step["id"]), "cyan")
        row["SESSION"] = step["key"] or step["title"] or "-"
        row["WHY"] = f"{step['setting']} {step['value']}, {step['source']}"
        rows.append(row)
    print_table(list(rows[0]), [list(row.values()) for row in rows])


def _notes(forecast: Forecast, within: str, is_trial: bool) -> list[str]:
    counts = forecast["counts"]
    by_kind = join_words([f"{count:,} {target}" for target, count in counts.items()])
    if is_trial:
        notes = [f"Steps within {within} that would differ: {by_kind or 'none'}. Nothing was changed."]
    elif counts:
        notes = [f"Within {within}, unless a message comes: {by_kind}."]
    else:
        notes = [f"Nothing is due within {within}."]
    if forecast["cursor"]:
        notes.append(f"These are the first {len(forecast['steps']):,}; --limit 0 lists all.")
    if "trashed" in counts or "erased" in counts:
        notes.append("Retention runs each hour, so the trash and erasure can come that much later.")
    if forecast["has_disk_budget"]:
        notes.append("disk_budget can erase sessions sooner; `sessions cleanup --dry-run` shows which it would now.")
    return notes
