"""The methods that follow coding agents and resume their conversations."""

from typing import Annotated

from ..agents import AgentName, Target
from ..limits import MAP_ITEMS, PROMPT_CHARACTERS
from ..results import agents as results
from .declaration import Count, Name, Params, PathText, ShortText, at_most, declared, doc

_Variable = Annotated[str, at_most(PROMPT_CHARACTERS)]
_Agents = Annotated[tuple[AgentName, ...], at_most(100)]
_Paths = Annotated[tuple[PathText, ...], at_most(1000)]
Environment = Annotated[
    Annotated[dict[ShortText, _Variable], at_most(MAP_ITEMS)] | None,
    doc("`HOME`, and the variables that move agents' folders. The default is the daemon's."),
]


@declared("session.resume", local=True, repeatable=False)
class Resume(Params[results.Resumable], frozen=True):
    """Make a conversation ready for an agent, and give the command that resumes it. One of no agent's is woken."""

    session: Name
    agent: Annotated[Target | None, doc("Move it to this agent, as a new session.")] = None
    budget: Annotated[
        Count | None, doc("In tokens, for a file that is written. The default is half of `context_window`.")
    ] = None
    cwd: Annotated[PathText | None, doc("The folder to work in, in place of the session's.")] = None
    fallback_cwd: Annotated[
        PathText | None, doc("The folder for a move if the session has none. The default is `HOME`.")
    ] = None
    environment: Environment = None


@declared("follow.add", local=True)
class Follow(Params[results.Followed], frozen=True):
    """Follow agents' transcripts from now on, and reply when what is there has been taken in, and is searchable."""

    agents: Annotated[_Agents, doc("Each in its usual folders.")] = ()
    paths: Annotated[_Paths, doc("Other folders or files, absolute. They need not exist yet.")] = ()
    environment: Environment = None
    progress: Annotated[
        bool, doc("Send `progress` notifications: `{done, total}` in bytes, and `searchable_files` of `files`.")
    ] = False


@declared("follow.remove", local=True, repeatable=False)
class Unfollow(Params[results.Unfollowed], frozen=True):
    """Stop following. The sessions stay."""

    agents: Annotated[_Agents, doc("All the folders of each.")] = ()
    paths: Annotated[_Paths, doc("All that is followed at or under each.")] = ()


@declared("follow.list", local=True)
class ListFollowed(Params[results.Followed], frozen=True):
    """What is followed."""
