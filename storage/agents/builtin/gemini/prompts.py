"""Telling what a person typed to Gemini CLI from what it, and its hooks, put into the user's role."""

import re

from .....protocol.jsontext import Object
from .....state.context.tags import REMINDER_TAG_NAME
from ...parts import UserInput, text_in, text_part

# What it tells its model of itself and of the machine.
BOILERPLATE_PREFIXES = (
    "<session_context>",
    "<hook_context>",
    "This is the Gemini CLI. We are setting up the context",
    "- **Workspace Directories:**\n",
    "Here is the user's editor context as a JSON object",
    "Here is a summary of changes in the user's editor context",
)
SUMMARY_PREFIX = "<state_snapshot>"
# What it sends to make the model go on.
_NUDGE_PREFIXES = ("System: Please continue.", "System: Potential loop detected", "[System: You ")
# This nudge is also what a person could type.
_PLAIN_NUDGE = "Please continue."
_INJECTED_PREFIXES = (
    *BOILERPLATE_PREFIXES,
    *_NUDGE_PREFIXES,
    SUMMARY_PREFIX,
    "### [System Note: Conversation History Truncated]",
    "Background execution update:\n",
    "I ran the following shell command:\n```",
)
# With `-p`, the prompt follows this in the same part. A hook's own text has its angle brackets escaped.
_LEADING_CONTEXT = re.compile(
    r"\s*(?P<context><hook_context>.*?</hook_context>|<session_context>.*</session_context>)\s*", re.DOTALL
)
# What is typed while the model works.
_STEERING = re.compile(r"User steering update:\n<user_input>\n(?P<hint>.*)\n</user_input>\n.*", re.DOTALL)
# The part from which on a prompt has the contents of the files that it mentions.
_REFERENCED_FILES = "--- Content from referenced files ---"
# It escapes the angle brackets in what hooks say, and puts that of all hooks into one tag.
_REMINDER_OPENING = f"&lt;{REMINDER_TAG_NAME}&gt;\n"
_LONGEST_HOOK_CONTEXT = 1 << 17


def split_off_reminder(output: str) -> tuple[str, str]:
    """Part a tool's own output from what hooks have added at its end, if that has sessiond's reminder."""
    start = output.rfind("<hook_context>", -_LONGEST_HOOK_CONTEXT) if output.endswith("</hook_context>") else -1
    if start < 0 or _REMINDER_OPENING not in output[start:]:
        return output, ""
    return output[:start].removesuffix("\n\n"), output[start:]


def user_input_of(sent: list[Object], displayed: list[Object], has_results: bool) -> UserInput:
    """Sort the parts that the model was `sent`. The message has `displayed` ones where those differ."""
    if displayed and sent and _is_nudge(text_in(sent[0])):
        # What is displayed is the prompt that began the turn.
        return UserInput([], sent)
    files_start = _start_of_referenced_files(sent)
    typed, injected = _sorted(sent[:files_start])
    injected += sent[files_start:]
    displayed = _sorted(displayed).typed
    if displayed and displayed != typed:
        # It is a command or a mention of a file, which was expanded for the model.
        expansion = [part for part in typed if part not in displayed]
        return UserInput(displayed, injected + expansion)
    if has_results:
        # What is no text came with the results.
        texts = [part for part in typed if "text" in part]
        attachments = [part for part in typed if "text" not in part]
        return UserInput(texts, injected + attachments)
    return UserInput(typed, injected)


def is_boilerplate(text: str) -> bool:
    """Whether the text is nothing else."""
    return text.startswith(BOILERPLATE_PREFIXES) and not _sorted([text_part(text)]).typed


def _is_nudge(text: str) -> bool:
    return text == _PLAIN_NUDGE or text.startswith(_NUDGE_PREFIXES)


def _start_of_referenced_files(parts: list[Object]) -> int:
    for index, part in enumerate(parts):
        if text_in(part).strip() == _REFERENCED_FILES:
            return index
    return len(parts)


def _sorted(parts: list[Object]) -> UserInput:
    typed: list[Object] = []
    injected: list[Object] = []
    for part in parts:
        if part.get("type") != "text":
            typed.append(part)
            continue
        text = text_in(part)
        start = 0
        while leading := _LEADING_CONTEXT.match(text, start):
            injected.append(text_part(leading["context"]))
            start = leading.end()
        text = text[start:]
        if steering := _STEERING.fullmatch(text):
            injected.append(text_part(text))
            typed.append(text_part(steering["hint"]))
        # A hook's text is always closed, so what still begins with its tag is a question about that.
        elif text.lstrip().startswith(_INJECTED_PREFIXES) and not text.startswith("<hook_context>"):
            injected.append(text_part(text))
        elif text:
            typed.append(text_part(text))
    return UserInput(typed, injected)
