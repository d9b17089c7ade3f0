"""What the files around a transcript of Copilot CLI's say of it.

session-state/<id>/events.jsonl, with workspace.yaml beside it
session-state/<id>.jsonl, in older versions
"""

from pathlib import Path

from .....protocol.jsontext import Object
from ...feeds import open_regular
from ...fields import as_object, as_text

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
