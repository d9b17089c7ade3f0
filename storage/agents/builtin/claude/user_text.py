"""Telling what a person typed to Claude Code from what it wrote itself, which has the role `user` too."""

import re
from collections.abc import Iterator

from .....protocol.jsontext import Object
from .....protocol.slices import find
from ...fields import as_object
from ...parts import UserInput, all_start_with, split_injected, text_in, text_part

# What these tags hold is a program's output, which can have the closing tag in it.
_OUTPUT_TAGS = r"bash-(?:input|stdout|stderr)|local-command-[a-z]+"
_TAGS = (
    rf"{_OUTPUT_TAGS}|ide_[a-z_]+|system-reminder|task-notification|teammate[a-z_-]*|user-prompt-submit-hook"
    r"|agent-message|cross-session-message|ci-monitor-event|channel(?= source=)"
)
_OPENING_TAG = re.compile(rf"\s*<({_TAGS})(?:\s[^<>]*)?>")
_OUTPUT_TAG = re.compile(_OUTPUT_TAGS)
_INTERRUPTION = re.compile(r"\s*\[Request interrupted[^\]\n]*\][ \t]*$", re.MULTILINE)
_REMINDER_START, _REMINDER_END = "<system-reminder>", "</system-reminder>"
_END_OF_LINE = re.compile(rf"[ \t]*(?:$|{_REMINDER_START})", re.MULTILINE)
# How the texts begin that Claude Code writes as a whole. Not every version marks their records.
_NOTICE_OPENINGS = (
    rf"<(?:{_TAGS})[\s>]",
    r"Operation stopped by hook(?::|$)",
    r"\w+ operation blocked by hook:",
    r"[A-Z][\w:]+ hook feedback:",
    r"A session-scoped Stop hook is now active",
    r"Caveat: The messages below were generated",
    r"This session is being continued from a previous conversation",
    r"Base directory for this skill:",
    r"Unknown (?:skill|slash command): \S+$",
    r"\[Image: (?:source:|original) [^\n]*\]$",
    r"\[SYSTEM NOTIFICATION",
    r"Another Claude session sent a message[^\n]*:\n",
    # These follow a notification's closing tag.
    r"Read the output file to retrieve the result:",
    r"Full transcript available at:",
    r"This came from another Claude session",
    r"IMPORTANT: This is NOT from your user",
)
_NOTICE = re.compile("|".join(_NOTICE_OPENINGS))
_COMMAND_PREFIXES = ("<command-name>", "<command-message>", "<command-args>")
_COMMAND_NAME = re.compile(r"<command-name>(/[^<\s]+)</command-name>")
_CAVEAT_PREFIXES = ("<local-command-caveat>", "Caveat: The messages below were generated")
# Commands whose arguments set something in Claude Code, and ask nothing of the model.
_SETTING_COMMANDS = set(
    """
    /add-dir /cd /clear /color /compact /config /effort /export /fast /login /mcp /model /output-style /permissions
    /plugin /rename /resume /theme
    """.split()
)
_BOILERPLATE_PREFIXES = ("<system-reminder>", "<local-command-", "<command-name>", "<ide_")


def _reminder_spans(text: str) -> Iterator[tuple[int, int]]:
    """The reminders that begin or end a line. One in the middle of a sentence is a quotation."""
    start = find(text, _REMINDER_START)
    while start >= 0:
        next_start = find(text, _REMINDER_START, start + 1)
        limit = next_start if next_start >= 0 else len(text)
        begins_line = start == 0 or text[start - 1] in "\n>"
        end = start
        while (closing := find(text, _REMINDER_END, end, limit)) >= 0:
            end = closing + len(_REMINDER_END)
            if begins_line or _END_OF_LINE.match(text, end):
                yield start, end
                break
        start = next_start


def user_input_of(blocks: list[Object], record: Object, follows_caveat: bool = False) -> UserInput:
    """Sort a user record's blocks by who wrote them.

    Claude Code writes a caveat before a command that it carries out by itself.
    """
    without_reminders = split_injected(blocks, (), _reminder_spans)
    if not _is_from_person(record):
        return without_reminders.all_injected()
    typed: list[Object] = []
    injected = without_reminders.injected
    for part in without_reminders.typed:
        if part.get("type") != "text":
            typed.append(part)
            continue
        sorted_text = _sort_text(text_in(part), _is_marked_as_typed(record), follows_caveat)
        typed += sorted_text.typed
        injected += sorted_text.injected
    return UserInput(typed, injected)


def is_boilerplate(user_input: UserInput) -> bool:
    return all_start_with(user_input.injected, _BOILERPLATE_PREFIXES)


def is_caveat(blocks: list[Object]) -> bool:
    return any(text_in(block).startswith(_CAVEAT_PREFIXES) for block in blocks)


def is_machine_text(text: str) -> bool:
    """Whether the text, with no record to go by, is all Claude Code's own."""
    return not user_input_of([text_part(text)], {}).typed


def _is_from_person(record: Object) -> bool:
    return (
        not record.get("isMeta")
        and not record.get("sourceToolUseID")
        and record.get("promptSource") != "system"
        and record.get("commandMode", "prompt") == "prompt"
        and as_object(record.get("origin")).get("kind", "human") == "human"
    )


def _is_marked_as_typed(record: Object) -> bool:
    """Newer versions say so, and then a person who pastes one of Claude Code's notices is still the author."""
    return record.get("promptSource") == "typed" or as_object(record.get("origin")).get("kind") == "human"


def _sort_text(text: str, is_marked_as_typed: bool, follows_caveat: bool) -> UserInput:
    start = _end_of_leading_spans(text)
    end = _start_of_trailing_spans(text, start)
    spans = [span for span in (text[:start].strip(), text[end:].strip()) if span]
    prompt = text[start:end].strip() if spans else text
    if prompt.lstrip().startswith(_COMMAND_PREFIXES):
        prompt = "" if follows_caveat else _typed_command(prompt.lstrip())
    elif not is_marked_as_typed and _NOTICE.match(prompt.lstrip()):
        prompt = ""
    if not prompt:
        return UserInput([], [text_part(text)])
    return UserInput([text_part(prompt)], [text_part(span) for span in spans])


def _end_of_leading_spans(text: str) -> int:
    """Where the text goes on after the tagged spans that it begins with."""
    interruption = _INTERRUPTION.match(text)
    position = interruption.end() if interruption else 0
    while opening := _OPENING_TAG.match(text, position):
        closing_tag = f"</{opening[1]}>"
        find = text.rfind if _OUTPUT_TAG.fullmatch(opening[1]) else text.find
        closing_start = find(closing_tag, opening.end())
        if closing_start < 0:
            break
        position = closing_start + len(closing_tag)
    return position


def _start_of_trailing_spans(text: str, start: int) -> int:
    """Where the tagged spans begin that the text ends with, looking no further back than `start`.

    Each must begin a line. One at the end of a sentence is a quotation.
    """
    end = len(text)
    while (closing_start := text.rfind("</", start, end)) >= 0:
        closing_tag = text[closing_start:end].rstrip()
        name = closing_tag[2:-1]
        line_start = text.rfind(f"\n<{name}", start, closing_start)
        opening = _OPENING_TAG.match(text, line_start) if line_start >= 0 else None
        if not opening or closing_tag != f"</{opening[1]}>":
            break
        end = line_start
    return end


def _typed_command(text: str) -> str:
    """A slash command as it was typed, or nothing if it is no request to the model.

    One that expands to a prompt has its `<command-message>` first. A skill that the model loads has no slash.
    """
    name = _COMMAND_NAME.search(text)
    if name is None or name[1] in _SETTING_COMMANDS:
        return ""
    _, _, after_opening = text.partition("<command-args>")
    arguments, _, _ = after_opening.rpartition("</command-args>")
    if arguments.strip():
        return f"{name[1]} {arguments.strip()}"
    return name[1] if text.startswith("<command-message>") else ""
