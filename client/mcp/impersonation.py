"""Refusing what would make a later context say that a person said, approved or asked for something."""

import re
from typing import Any

from ...protocol.errors import Invalid
from ..display.text import json_text

# One word of ASCII, so that it can be no sentence, and no look-alike of a word below.
_AGENT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/-]{0,99}")
_PERSON = re.compile(r"(?:the|end|real|an?)*(?:users?|humans?|person|people|owner|operator|system|me|you)")
_WORD_OF_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# How contexts and briefs introduce a person's words.
_MARKS_OF_A_PERSON = re.compile(
    r"<\W{0,9}reviewed_flags|\[\d{1,12}\] User[:,]"
    r"|#\s{0,9}(?:Flags that a person has reviewed|Standing instructions and decisions|The latest request)",
    re.IGNORECASE,
)


def check_agent_name(field: str, name: str) -> None:
    """Refuse a name for either end of a delegation that could be read as the person's."""
    if not _AGENT_NAME.fullmatch(name):
        raise Invalid(f"{field}: an agent's name is one word of ASCII letters, digits and `_.:/-`, such as `planner`")
    if is_person(name):
        raise Invalid(
            f"{field}: a delegation is between agents, and this server cannot speak as the user; raise a flag"
        )


def is_person(name: str) -> bool:
    """Tell whether a name stands for the person, as `User`, `the_user` and `human-1` do."""
    words = [word.lower() for word in _WORD_OF_NAME.findall(name)]
    return any(_PERSON.fullmatch(word) for word in (*words, "".join(words)))


def check_no_marks_of_a_person(arguments: dict[str, Any]) -> None:
    """Refuse text that imitates the part of a context which holds a person's verdicts or requests."""
    for field, value in arguments.items():
        text = value if isinstance(value, str) else json_text(value)
        if mark := _MARKS_OF_A_PERSON.search(text):
            raise Invalid(f"{field}: `{mark[0]}` marks a person's words in a context; say it in your own")
