"""The methods that follow coding agents and resume their conversations."""

from typing import Annotated

from ..agents import AgentName, Target
from ..results import agents as results
from .declaration import Count, Name, Params, Progress, declared, doc

Environment = Annotated[
    dict[str, str] | None,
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
    cwd: Annotated[str | None, doc("The folder to work in, in place of the session's.")] = None
    fallback_cwd: Annotated[
        str | None, doc("The folder for a move if the session has none. The default is `HOME`.")
    ] = None
    environment: Environment = None


@declared("follow.add", local=True)
class Follow(Params[results.Followed], frozen=True):
    """Follow agents' transcripts from now on, and reply when what is there has been taken in."""

    agents: Annotated[tuple[AgentName, ...], doc("Each in its usual folders.")] = ()
    paths: Annotated[tuple[str, ...], doc("Other folders or files, absolute. They need not exist yet.")] = ()
    environment: Environment = None
    progress: Progress = False


@declared("follow.remove", local=True, repeatable=False)
class Unfollow(Params[results.Unfollowed], frozen=True):
    """Stop following. The sessions stay."""

    agents: Annotated[tuple[AgentName, ...], doc("All the folders of each.")] = ()
    paths: Annotated[tuple[str, ...], doc("All that is followed at or under each.")] = ()


@declared("follow.list", local=True)
class ListFollowed(Params[results.Followed], frozen=True):
    """What is followed."""
