"""`sessions provenance`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ....display.phrases import local_minute
from ....transport.autostart import connect
from ...arguments import Options, Parser, add_session_or_latest, set_handler
from ...lookup import resolve_id
from ...output import print_items, print_json, print_note

if TYPE_CHECKING:
    from .....protocol.results.sessions import Authorship, Provenance, Turn


def configure_provenance(parser: Parser) -> None:
    add_session_or_latest(parser)
    set_handler(parser, run_provenance)


def run_provenance(options: Options) -> None:
    daemon = connect()
    session_id = resolve_id(daemon, options.session)
    turns: list[Turn] = []
    summaries: list[Authorship] = []
    generations: dict[str, Any] = {}
    after = 0
    while True:
        page: Provenance = daemon.call("session.provenance", session=session_id, after=after)
        turns += page["turns"]
        summaries += page["summaries"]
        generations |= page["generations"]
        if not page["more"]:
            break
        after = page["after"]

    if options.json:
        print_json({"turns": turns, "summaries": summaries, "generations": generations})
        return
    turns += map(_summary_as_turn, summaries)
    _print_turns(sorted(turns, key=lambda turn: turn["seq"]))
    if generations:
        print_note("--json has the settings behind each hash.")


def _summary_as_turn(summary: Authorship) -> Turn:
    text = f"written by {summary['summarizer']}"
    if summary["fallback"]:
        text += f", since {summary['fallback']}"
    return {
        "seq": summary["seq"],
        "through": summary["seq"],
        "at": summary["at"],
        "role": "summary",
        "text": text,
        "client": None,
        "model": None,
        "settings": None,
    }


def _seq_range(turn: Turn) -> str:
    return f"{turn['seq']}-{turn['through']}" if turn["through"] > turn["seq"] else str(turn["seq"])


def _print_turns(turns: list[Turn]) -> None:
    print_items(
        turns,
        {
            "SEQ": _seq_range,
            "AT": lambda turn: local_minute(turn["at"]),
            "ROLE": lambda turn: turn["role"],
            "CLIENT": lambda turn: turn["client"],
            "MODEL": lambda turn: turn["model"],
            "SETTINGS": lambda turn: turn["settings"],
            "TEXT": lambda turn: turn["text"],
        },
        if_empty="It has no messages.",
        droppable=["AT"],
    )
