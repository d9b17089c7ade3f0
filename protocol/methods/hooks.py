"""The methods that coding agents' hooks call."""

from typing import Annotated, Literal

from ..agents import AgentName
from ..results import hooks as results
from .declaration import Params, PathText, ShortText, declared, doc

_Transcript = Annotated[PathText, doc("The conversation's file, absolute. It need not exist yet.")]
_Command = Annotated[PathText, doc("How the text is to name `sessions` to the agent. It is never run.")]


@declared("hook.context", local=True)
class HookContext(Params[results.HookText], frozen=True):
    """Take in what is new in a followed transcript, and give what its agent is to be [told](hooks.md) now."""

    agent: Annotated[AgentName, doc("The one that asks.")]
    occasion: Annotated[
        Literal["start", "resume", "compacting", "compacted", "prompt", "tool"],
        doc("`prompt` and `tool` are for an agent that tells of no compaction, which is then found in the transcript."),
    ]
    transcript: _Transcript
    conversation: Annotated[ShortText, doc("The agent's own id.")] = ""
    cwd: Annotated[PathText | None, doc("The folder that the agent works in.")] = None
    command: _Command = "sessions"


@declared("hook.summary", local=True)
class HookSummary(Params[results.HookText], frozen=True):
    """Summarize what pi is about to drop from its context, if `hooks_pi_summary` is on."""

    transcript: _Transcript
    first_kept: Annotated[ShortText | None, doc("The id of the first message that it keeps, if it keeps any.")] = None
    command: _Command = "sessions"
