"""Taking what a person typed out of a prompt that pi has expanded."""

import re

from .....protocol.jsontext import Object
from ...parts import UserInput, text_in, text_part

# `/skill:NAME ARGUMENTS` becomes the skill's text, and then the arguments.
_SKILL = re.compile(
    r'(?P<block><skill name="(?P<name>[^"]+)" location="[^"]+">\n.*?\n</skill>)(?:\n\n(?P<arguments>.+))?', re.DOTALL
)
# Each `@FILE` on the command line is put before the prompt.
_FILE = re.compile(r'<file name="/[^"\n]*">(?:\n.*?\n|[^\n]*?)</file>(?:\n|\Z)', re.DOTALL)


def user_input_of(parts: list[Object]) -> UserInput:
    text = text_in(parts[0]) if parts else ""
    if skill := _SKILL.fullmatch(text):
        command = f"/skill:{skill['name']} {skill['arguments'] or ''}".rstrip()
        return UserInput([text_part(command), *parts[1:]], [text_part(skill["block"])])
    end = 0
    while file := _FILE.match(text, end):
        end = file.end()
    if not end:
        return UserInput(parts, [])
    typed = [text_part(text[end:])] if text[end:].strip() else []
    return UserInput(typed + parts[1:], [text_part(text[:end])])
