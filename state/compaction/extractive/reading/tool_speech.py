"""What people and agents say to each other through tools: refusals, questions, answers, plans and reports.

A result counts as a person's words only if it is of a tool that asks them, or is a refusal from its first character.
So no file or page that a tool reads can speak for the user.
"""

import re
from contextlib import suppress

from .....protocol.errors import NotJson
from .....protocol.jsontext import Object, is_array, is_object, loads
from ....log.messages import Message, strings_in, text_of
from ..passages import LONGEST

# Of Claude Code, Gemini CLI and Codex.
_ASKING_TOOLS = ("AskUserQuestion", "ask_user", "request_user_input")
_PLAN_TOOLS = ("ExitPlanMode", "exit_plan_mode")
_SUBAGENT_TOOLS = ("Task", "Agent")
_REFUSAL = re.compile(
    r"(?:The user doesn't want to (?:proceed with this tool use|take this action)"
    r"|Permission for this tool use was denied\. The tool use was rejected"
    r"|The user rejected (?:permission to use this specific|this) tool call)"
    r"(?:[^\n]*?(?:[Tt]he user said|reason for the rejection|(?:following|User) feedback):(?P<words>.*))?",
    re.DOTALL,
)
_PLAN_REFUSAL = re.compile(r"Plan rejected\.(?: User feedback:(?P<words>.*))?", re.DOTALL)
_CLAUDE_ANSWER = re.compile(r'"="(.*?)"(?=, "|\.| |$)', re.DOTALL)


def refusal(tool: str, result: Message) -> str | None:
    """What the user said in refusing a call, which may be nothing. None if they did not refuse it."""
    if tool in _PLAN_TOOLS:
        text = text_of(result)[:LONGEST]
        refused = _REFUSAL.match(text) or _PLAN_REFUSAL.match(text)
    elif result.get("is_error"):
        refused = _REFUSAL.match(text_of(result)[:LONGEST])
    else:
        return None
    return (refused["words"] or "").strip() if refused else None


def questions(tool: str, arguments: Object) -> str:
    """What a call asks the user."""
    asked = arguments.get("questions")
    if tool not in _ASKING_TOOLS or not is_array(asked):
        return ""
    return "\n".join(str(one.get("question", ""))[:1000] for one in asked[:20] if is_object(one))


def answers(tool: str, result: Message) -> str:
    """What the user answered to a call's questions."""
    if tool not in _ASKING_TOOLS or result.get("is_error"):
        return ""
    text = text_of(result)[:LONGEST]
    with suppress(NotJson):
        return "\n".join(strings_in(loads(text.encode(errors="replace"))))
    return "\n".join(_CLAUDE_ANSWER.findall(text))


def proposed_plan(tool: str, arguments: Object) -> str:
    """The plan that a call puts to the user."""
    plan = arguments.get("plan")
    return plan if tool in _PLAN_TOOLS and isinstance(plan, str) else ""


def subagent_report(tool: str, result: Message) -> str:
    """What a sub-agent reported. One that works in the background has only said that it began."""
    if tool not in _SUBAGENT_TOOLS or result.get("is_error"):
        return ""
    text = text_of(result)
    return "" if text.startswith("Async agent launched") else text
