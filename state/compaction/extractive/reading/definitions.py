"""The functions, types and tests that an edit adds to a file or takes out of it."""

import re

from .....protocol.jsontext import Object, is_array, is_object

_READ_CHARACTERS = 30_000
_MOST_EDITS = 20
_MOST_NAMES = 20
# Code in these is only an example.
_PROSE_SUFFIXES = (".md", ".mdx", ".rst", ".txt")
# The keywords of Python, Go, JavaScript, TypeScript, Rust, Ruby, Kotlin, Swift, Java and C#.
_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|async|pub|public|private|static|abstract|final) )*"
    r"(?:def|func|function|fn|fun|class|type|struct|interface|enum|trait) (?:\([^()\n]*\) )?(?P<name>\w{1,80})\b"
    r"(?= ?[^ a-z]| (?:struct|interface|extends|implements)\b|$)",
    re.MULTILINE,
)
# The arguments in which the agents' editing tools take the text before and after.
_BEFORE = ("old_string", "oldText", "old_str")
_AFTER = ("new_string", "newText", "new_str", "content", "file_text")


def changed_by(path: str, arguments: Object) -> dict[str, bool]:
    """The names that a call defines or no longer defines, each with whether it was added."""
    if path.endswith(_PROSE_SUFFIXES):
        return {}
    edits = arguments.get("edits")
    parts = [edit for edit in edits[:_MOST_EDITS] if is_object(edit)] if is_array(edits) else [arguments]
    before = _defined_in(parts, _BEFORE)
    after = _defined_in(parts, _AFTER)
    added = {name: True for name in after if name not in before}
    removed = {name: False for name in before if name not in after}
    return dict(list((added | removed).items())[:_MOST_NAMES])


def _defined_in(edits: list[Object], argument_names: tuple[str, ...]) -> dict[str, None]:
    texts = (edit.get(name) for edit in edits for name in argument_names)
    found = (_DEFINITION.findall(text[:_READ_CHARACTERS]) for text in texts if isinstance(text, str))
    return dict.fromkeys(name for names in found for name in names)
