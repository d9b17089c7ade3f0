"""Telling what a person typed to Codex from what Codex, its editors and other agents put into the user's role."""

import html
import re
from typing import NamedTuple

from .....protocol.jsontext import Object
from .....protocol.slices import finditer
from .....state.log.normalization import parsed_arguments
from ...fields import as_list, as_object, as_text
from ...parts import UserInput, content_of, parts_in, text_in, text_part
from .items import converted_parts


def _wrapped_in(*tags: str) -> str:
    """A regex for a text that is all within one of these tags. A prompt can begin with a tag, but is not wrapped."""
    return rf"<(?P<tag>{'|'.join(tags)})(?: [^>\n]*)?>.*</(?P=tag)(?: instructions)?>"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.DOTALL | re.IGNORECASE)


# What Codex tells its model of itself and of the machine.
_BOILERPLATE = _any_of(
    _wrapped_in(
        "environment_context",
        "INSTRUCTIONS",
        "user_instructions",
        "permissions",
        "skills_instructions",
        "recommended_plugins",
        "app-context",
        "in-app-browser-context",
    ),
    r"# AGENTS\.md instructions(?: for [^\n]+)?\n.*",
    r"Warning: apply_patch was requested via .*Use the apply_patch tool instead of exec_command\.",
    r"Warning: The maximum number of unified exec processes you can keep open is .*",
    r"Warning: Your account was flagged for potentially high-risk cyber activity.*",
)
# What tells the model of something that has happened.
_NOTICE = _any_of(
    _wrapped_in(
        "subagent_notification",
        "turn_aborted",
        "user_shell_command",
        "skill",
        "hook_prompt",
        "goal_context",
        "codex_internal_context",
        r"external_\w+",
    ),
    r"Another language model started to solve this problem and produced a summary .*",
)
# What a program sends in place of a prompt. To Codex it is one, and so it begins a turn.
_PROGRAM_PROMPT = _any_of(
    _wrapped_in("user_action", "codex_delegation", "heartbeat"),
    r"The following is the Codex agent history .*",
)
_HEARTBEAT_TAG = "<heartbeat>"
# It stands before and after an attachment.
_ATTACHMENT_LABEL = re.compile(r"</?(?:image|audio)(?: name=[^\n]*)?>")
# What was said aloud, with the talk around it.
_SPOKEN = re.compile(r"<realtime_delegation>\s*<input>(?P<words>.*?)</input>.*</realtime_delegation>", re.DOTALL)

# The editors put their context into the prompt's own text, under headings. The last one is that of the prompt.
_REQUEST_HEADING = re.compile(r"^## My request(?P<for_codex> for Codex)?:[ \t]*\r?\n?", re.MULTILINE)
_EDITOR_OPENINGS = (
    "# Context from my IDE setup",
    "# Files mentioned by the user",
    "# Files pasted by the user",
    "# In app browser",
    "# Selected text",
    "## Referenced ChatGPT conversation",
    "<in-app-browser-context",
)
# Under these headings are the person's own remarks.
_COMMENT_HEADING = re.compile(r"^# (?:Browser|Diff) comments:", re.MULTILINE)

_TASK = re.compile(r"(?P<envelope>Message Type: NEW_TASK\n.*?\nPayload:\n?)(?P<task>.*)", re.DOTALL)
_MAIL_FIELDS = frozenset(("author", "recipient", "content", "trigger_turn"))


class Input(NamedTuple):
    """A message that Codex sends its model in the user's role, or as another agent's."""

    parts: UserInput
    # Whether Codex counts it when it rolls turns back.
    begins_turn: bool
    is_boilerplate: bool = False
    is_heartbeat: bool = False


def input_of(message: Object) -> Input:
    """Sort the parts of a user's message, by the kinds that Codex gives them and by their form."""
    parts = converted_parts(message.get("content"))
    kinds = as_list(as_object(message.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds"))
    opening = text_in(parts[0]).strip() if parts else ""
    if _PROGRAM_PROMPT.fullmatch(opening):
        return Input(UserInput([], parts), begins_turn=True, is_heartbeat=opening.startswith(_HEARTBEAT_TAG))

    sorted_parts = UserInput([], [])
    begins_turn = False
    has_news = False
    is_context = any(_BOILERPLATE.fullmatch(text_in(part).strip()) for part in parts)
    for index, part in enumerate(parts):
        text = text_in(part).strip()
        kind = as_text(kinds[index]) if index < len(kinds) else ""
        is_label = len(parts) > 1 and _ATTACHMENT_LABEL.fullmatch(text)
        if is_label or _is_added_by_codex(text, kind, is_context):
            sorted_parts.injected.append(part)
            has_news |= _NOTICE.fullmatch(text) is not None
            continue
        typed, injected = _split_prompt(part)
        sorted_parts.typed.extend(typed)
        sorted_parts.injected.extend(injected)
        begins_turn = True
        has_news |= bool(injected)
    return Input(sorted_parts, begins_turn, is_boilerplate=not has_news)


def _is_added_by_codex(text: str, kind: str, is_context: bool) -> bool:
    """Older files give a part no kind. Codex sends its context in one message, so there any block is its own."""
    if kind not in ("", "unknown"):
        return not kind.startswith("user.")
    if is_context and text.startswith(("<", "# AGENTS.md")) and not _REQUEST_HEADING.search(text):
        return True
    return bool(_BOILERPLATE.fullmatch(text) or _NOTICE.fullmatch(text))


def _split_prompt(part: Object) -> UserInput:
    """Take a prompt out of what an editor, or the voice mode, has wrapped it in."""
    text = text_in(part).strip()
    if spoken := _SPOKEN.fullmatch(text):
        return UserInput([text_part(html.unescape(spoken["words"]))], [part])
    headings = list(finditer(_REQUEST_HEADING, text))
    if not headings:
        return UserInput([part], [])
    heading = headings[-1]
    context = text[: heading.end()]
    request = text[heading.end() :].lstrip("\r\n")
    is_from_editor = text.startswith(_EDITOR_OPENINGS) or (heading["for_codex"] and text.startswith(("#", "<")))
    if not is_from_editor or (not request and _COMMENT_HEADING.search(context)):
        return UserInput([part], [])
    return UserInput([text_part(request)] if request else [], [text_part(context)])


def mail_in_reply(message: Object) -> Object | None:
    """Another agent's message, if this is one. The first versions that had them wrote each as a reply of JSON."""
    parts = parts_in(message.get("content"))
    text = text_in(parts[0]) if len(parts) == 1 else ""
    if not text.startswith('{"author":'):
        return None
    mail = as_object(parsed_arguments(text))
    return mail if mail.keys() >= _MAIL_FIELDS else None


def input_of_mail(mail: Object) -> Input:
    """Sort another agent's message. The task that a sub-agent is given counts as its prompt."""
    parts = converted_parts(mail.get("content"))
    task = _TASK.fullmatch(text_in(parts[0])) if parts else None
    is_from_parent = as_text(mail.get("recipient")).startswith(f"{as_text(mail.get('author'))}/")
    if task and task["task"].strip():
        sorted_parts = UserInput([text_part(task["task"])], [text_part(task["envelope"]), *parts[1:]])
    elif is_from_parent and mail.get("trigger_turn") and not task and content_of(parts):
        sorted_parts = UserInput(parts, [])
    else:
        sorted_parts = UserInput([], parts)
    return Input(sorted_parts, begins_turn=True)
