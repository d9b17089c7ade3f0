"""The content of Claude Code's tool results, with the large outputs that it saves in files of their own."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from .....protocol.jsontext import Object, dumps
from .....protocol.limits import MIB, REQUEST_BYTES
from .....state.log.normalization import normalized_part
from ....imports.source import Source
from ...feeds import open_regular
from ...parts import parts_in, text_in, text_part

# What stands in a transcript for a saved output: of Claude Code's own tools, and of an MCP server's.
_POINTER = re.compile(
    r"\s*(?:<persisted-output>\s*[^\n]*?saved to:?|Error: result [^\n]*? Output has been saved to) ([^\n]+)"
)
_SAVED_NAME = re.compile(r"[/\\]tool-results[/\\]([\w.-]*\w)")
# An output is kept up to the size that an appended message can have.
_MOST_BYTES = REQUEST_BYTES


class ToolResult(NamedTuple):
    """What a tool gave, and the reminders that Claude Code added at its end."""

    parts: list[Object]
    reminders: str
    # Whether the last part is a saved output, of which the model saw only the preview.
    has_saved_output: bool = False


def read_tool_result(block: Object, source: Source) -> ToolResult:
    """Read a `tool_result` block of the transcript at `source`.

    A saved output follows the preview that the model saw. So once its file is gone, a new reading is an earlier stage
    of the stored message, and does not replace it.
    """
    parts = [normalized_part(part) for part in parts_in(block.get("content"))]
    if not parts:
        return ToolResult([], "")
    parts[-1], reminders = _split_trailing_reminders(parts[-1])
    outputs = (_saved_output(text_in(part), source) for part in parts)
    if saved_output := "\n".join(filter(None, outputs)):
        return ToolResult([*parts, text_part(saved_output)], reminders, has_saved_output=True)
    return ToolResult(parts, reminders)


def _split_trailing_reminders(part: Object) -> tuple[Object, str]:
    """The part without the reminders at its end, and those. Elsewhere, such a tag may be in what the tool read."""
    reminders = ""
    while (output := text_in(part).rstrip()).endswith("</system-reminder>"):
        before, tag, reminder = output.rpartition("<system-reminder>")
        begins_line = not before or before.endswith("\n")
        if not tag or not begins_line:
            break
        part = part | {"text": before.rstrip("\n")}
        reminders = tag + reminder + reminders
    return part, reminders


def _saved_output(text: str, source: Source) -> str:
    """The output that the text points to, or nothing if it is no pointer or the output cannot be had."""
    pointer = _POINTER.match(text)
    if pointer is None:
        return ""
    try:
        with open_regular(_saved_path(pointer[1], source.path)) as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError:
        source.note(None, "some large tool outputs are not in the session's folder, so only their previews were read")
        return ""
    output = data.decode(errors="replace")
    if len(dumps(output)) > _MOST_BYTES:
        source.problem(None, f"only the start of {pointer[1]} is kept, as a message holds {_MOST_BYTES // MIB} MiB")
        while len(dumps(output)) > _MOST_BYTES:
            output = output[: len(output) * 9 // 10]
    return output


def _saved_path(named_path: str, transcript: Path) -> Path:
    """The file of that name in the session's own folder, wherever that is now. Raises `FileNotFoundError`.

    A transcript can name any path, and a link can lead anywhere, so neither is trusted.
    """
    names = _SAVED_NAME.findall(named_path)
    if not names:
        raise FileNotFoundError(named_path)
    folder = _session_folder(transcript)
    real_folder = Path(os.path.realpath(folder.parent), folder.name)
    path = Path(os.path.realpath(folder / "tool-results" / names[-1]))
    if not path.is_relative_to(real_folder):
        raise FileNotFoundError(named_path)
    return path


def _session_folder(transcript: Path) -> Path:
    """The folder that is named after the session. Its sub-agents' transcripts are in it, and share it."""
    if transcript.name.startswith("agent-"):
        for folder in transcript.parents:
            if folder.name == "subagents":
                return folder.parent
    session_id, _, _ = transcript.name.partition(".")
    return transcript.parent / (session_id or transcript.name)
