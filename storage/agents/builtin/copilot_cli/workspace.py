"""The file beside a transcript of Copilot CLI's, which has the conversation's title.

session-state/<id>/events.jsonl, with workspace.yaml beside it
session-state/<id>.jsonl, in older versions
"""

import os
from pathlib import Path

from .....protocol.jsontext import Object
from .....protocol.locations import make_private_folder
from ....log import durable
from ...feeds import open_regular
from ...fields import as_object, as_text
from ...writer import Conversation, js_time

EVENTS_FILE = "events.jsonl"
WORKSPACE_FILE = "workspace.yaml"
# It has a dozen short fields.
_WORKSPACE_BYTES = 1 << 16


def read_workspace(transcript: Path) -> Object:
    """The fields of the conversation's workspace.yaml, as texts. There are none if it is missing or cannot be read."""
    if not transcript.name.startswith(EVENTS_FILE):
        return {}
    import yaml

    try:
        with open_regular(transcript.with_name(WORKSPACE_FILE)) as file:
            return as_object(yaml.load(file.read(_WORKSPACE_BYTES), yaml.BaseLoader))
    except (OSError, ValueError, RecursionError, yaml.YAMLError):
        return {}


def id_beside(transcript: Path) -> str:
    """The conversation's id, for a transcript that has lost its first line."""
    return as_text(read_workspace(transcript).get("id"))


def make_workspace(folder: Path, conversation: Conversation) -> None:
    """Give the conversation its title, unless the file is there. Copilot CLI would name it after the next prompt."""
    path = folder / WORKSPACE_FILE
    if not conversation.title or os.path.lexists(path):
        return
    import yaml

    now = js_time(conversation.now)
    fields = {
        "id": conversation.id,
        "cwd": conversation.cwd,
        "name": conversation.title,
        "user_named": False,
        "summary_count": 0,
        "created_at": now,
        "updated_at": now,
    }
    make_private_folder(folder)
    with durable.replacing(path) as file:
        file.write(yaml.safe_dump(fields, encoding="utf-8", allow_unicode=True, sort_keys=False))
