"""`sessions provenance`."""

from typing import Any

from ....display.phrases import local
from ....transport.autostart import connect
from ...arguments import Options, Parser, add_session_or_latest, resolve, runs
from ...output import print_json, print_list, remark


def provenance_parser(parser: Parser) -> None:
    add_session_or_latest(parser)
    runs(parser, _provenance)


def _provenance(options: Options) -> None:
    daemon = connect()
    session_id = resolve(daemon, options.session)["id"]
    whole: Any = {"turns": [], "summaries": [], "generations": {}}
    page: Any = {"more": True, "after": 0}
    while page["more"]:
        page = daemon.call("session.provenance", session=session_id, after=page["after"])
        whole["turns"] += page["turns"]
        whole["summaries"] += page["summaries"]
        whole["generations"] |= page["generations"]
    if options.json:
        print_json(whole)
        return
    print_list(
        False,
        sorted([*whole["turns"], *map(_as_turn, whole["summaries"])], key=lambda one: one["seq"]),
        {
            "SEQ": lambda one: str(one["seq"]) + (f"-{one['through']}" if one["through"] > one["seq"] else ""),
            "AT": lambda one: local(one["at"])[:16],
            "ROLE": lambda one: one["role"],
            "CLIENT": lambda one: one["client"],
            "MODEL": lambda one: one["model"],
            "SETTINGS": lambda one: one["settings"],
            "TEXT": lambda one: one["text"],
        },
        "It has no messages.",
        spare="AT",
    )
    if whole["generations"]:
        remark("--json has the settings behind each hash.")


def _as_turn(summary: Any) -> dict[str, Any]:
    text = f"written by {summary['summarizer']}" + (f", since {summary['fallback']}" if summary["fallback"] else "")
    unknown = dict.fromkeys(("client", "model", "settings"))
    return summary | unknown | {"through": summary["seq"], "role": "summary", "text": text}
