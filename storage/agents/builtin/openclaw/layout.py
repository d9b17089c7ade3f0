"""What the layout of OpenClaw's folder says of a conversation.

.openclaw[-<profile>]/agents/<agent>/agent/openclaw-agent.sqlite
.openclaw[-<profile>]/agents/<agent>/sessions/<id>.jsonl[.deleted.<time>][.zst]
"""

import glob
import re
from pathlib import Path

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_AGENT_FOLDER = re.compile(r"(?:/\.openclaw-(?P<profile>[^/]+))?/agents/(?P<agent>[^/]+)/(?:agent|sessions)\Z")


def unique_id(conversation_id: str, path: Path) -> str:
    """The id that tells a conversation in this file from all others.

    One that a person chose, with `--session-id`, is unique only within its agent. The default agent's stay as they are.
    """
    folder = _AGENT_FOLDER.search(path.parent.as_posix())
    if folder is None or _UUID.fullmatch(conversation_id):
        return conversation_id
    if folder["profile"]:
        return f"{folder['profile']}/{folder['agent']}/{conversation_id}"
    return conversation_id if folder["agent"] == "main" else f"{folder['agent']}/{conversation_id}"


def latest_archive(database: Path, conversation_id: str) -> Path | None:
    """The file that OpenClaw leaves of a conversation when it deletes it from this database, or prunes it."""
    folder = database.parent.with_name("sessions") if database.parent.name == "agent" else database.parent
    if "/" in conversation_id:
        return None
    patterns = (f"{glob.escape(conversation_id)}.jsonl.{reason}.*" for reason in ("deleted", "reset"))
    archives = (path for pattern in patterns for path in folder.glob(pattern) if path.suffix != ".tmp")
    return max(archives, key=lambda path: path.stat().st_mtime_ns, default=None)
