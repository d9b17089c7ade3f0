"""A conversation as a Markdown document. All that no person typed and no model answered is folded."""

import html
from collections.abc import Iterable, Iterator

from .conversation import Conversation
from .markdown import as_typed, contained, fenced, inline
from .phrases import clipped, local_minute
from .text import harmless
from .turns import Part, ToolUse, Turn, turns

_LABEL_WIDTH = 60
# An argument that is longer, or has several lines, gets a block of its own.
_SHORT_ARGUMENT = 100


def as_markdown(conversation: Conversation) -> Iterator[str]:
    yield f"# {inline(conversation.title)}\n\n"
    for name, value in conversation.facts().items():
        yield f"- **{name}:** {inline(value)}\n"
    for turn in turns(conversation.messages()):
        for block in _blocks(turn):
            yield f"\n{block}\n"
    if note := conversation.masking_note():
        yield f"\n---\n\n{note}\n"


def _blocks(turn: Turn) -> Iterator[str]:
    if turn.is_folded:
        label = f"{turn.speaker} ({', '.join(_details(turn))})"
        yield _fold(label, turn.preview, map(_verbatim, turn.parts))
    else:
        if not turn.goes_on:
            yield f"## {turn.speaker} ({', '.join(map(inline, _details(turn)))})"
        for part in turn.parts:
            yield _spoken(part, turn.message["role"])
    yield from map(_tool_use, turn.calls)


def _details(turn: Turn) -> list[str]:
    return [*turn.badges, f"seq {turn.message['seq']}", local_minute(turn.message["timestamp"])]


def _spoken(part: Part, role: str) -> str:
    if part.kind == "text":
        return as_typed(part.value) if role == "user" else contained(part.value)
    if part.kind == "reasoning":
        return _fold("Reasoning", "", [contained(part.value)])
    if part.kind == "other":
        return _fold(clipped(part.label, _LABEL_WIDTH), "", [fenced(part.value)])
    return _verbatim(part)


def _verbatim(part: Part) -> str:
    return "*(a picture)*" if part.kind == "picture" else fenced(part.value)


def _tool_use(use: ToolUse) -> str:
    label = clipped(use.call["name"], _LABEL_WIDTH)
    blocks = list(_argument_blocks(use))
    if use.result:
        blocks.append("Result:" if use.result.parts else "The result has no text.")
        blocks += map(_verbatim, use.result.parts)
        if use.result.message.get("is_error"):
            label += " (error)"
    return _fold(label, use.preview, blocks)


def _argument_blocks(use: ToolUse) -> Iterator[str]:
    """The short arguments come together, and then each long one, such as a script or a file's content."""
    arguments = [(name or "arguments", value) for name, value in use.arguments]
    if short_lines := [f"{name}: {value}" for name, value in arguments if _is_short(value)]:
        yield fenced("\n".join(short_lines))
    for name, value in arguments:
        if not _is_short(value):
            yield f"Argument {inline(name)}:"
            yield fenced(value)


def _is_short(value: str) -> bool:
    return len(value) <= _SHORT_ARGUMENT and "\n" not in value


def _fold(label: str, preview: str, blocks: Iterable[str]) -> str:
    """Markdown has no fold of its own, but its renderers show HTML's."""
    summary = f"<b>{_as_html(label)}</b>"
    if preview:
        summary += f" <code>{_as_html(preview)}</code>"
    return "\n\n".join([f"<details>\n<summary>{summary}</summary>", *blocks, "</details>"])


def _as_html(text: str) -> str:
    """On one line, since a blank one would end the HTML."""
    return html.escape(" ".join(harmless(text).split()), quote=False)
