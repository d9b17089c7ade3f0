"""The methods that note what was decided, what is open and what an agent was doing."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from ..results import records as results
from ..results.records import DecisionStatus, DelegationStatus, Kind, TaskStatus, ThreadStatus, Verdict
from ..results.sessions import Entry, Nothing
from .declaration import Count, Cursor, Folders, Id, Label, Name, Once, PageSize, Params, ShortText, Text, declared, doc

Note = Annotated[Text | None, doc("Why, or what else is worth knowing.")]
SessionFilter = Annotated[Name | None, doc("Only in this session. The default is all, archived too.")]


@declared("record.add")
class AddRecord(Params[results.Added], frozen=True):
    """Note a decision, an observation, something that needs a person, or a task."""

    session: Name
    kind: Annotated[Kind, doc("`record` is a decision, `log` an observation; a `flag` needs a person.")]
    content: Annotated[Text, doc("So that it can be understood alone.")]
    confidence: Annotated[Annotated[float, Meta(ge=0, le=1)] | None, doc("From 0 to 1.")] = None
    tags: Annotated[tuple[Label, ...], Meta(max_length=50), doc("To list and search it by.")] = ()
    parent_id: Annotated[Id | None, doc("The record that it comes of, in any session.")] = None
    thread: Annotated[Label | None, doc("The name of a thread, which begins with its first record.")] = None
    once: Once = None
    supersedes: Annotated[Id | None, doc("For a decision: the one that it replaces, which then no longer stands.")] = (
        None
    )
    folders: Folders = None


@declared("record.retract")
class RetractRecord(Params[results.Record], frozen=True):
    """Take a decision back, for good. It leaves briefs, summaries and memory, and stays in the log."""

    id: Annotated[Id, doc("The decision's.")]
    note: Note = None
    folders: Folders = None


@declared("record.get")
class GetRecord(Params[results.TracedRecord], frozen=True):
    """A record, and each status that it has had."""

    id: Id
    folders: Folders = None


@declared("record.list")
class ListRecords(Params[results.Records], frozen=True):
    """Records, latest first."""

    session: SessionFilter = None
    kind: Annotated[Kind | None, doc("Only of this kind.")] = None
    status: Annotated[
        TaskStatus | DecisionStatus | Literal["open", "reviewed", "standing"] | None,
        doc("Only with this status. `open` also has tasks that are not done, and `standing` is for decisions."),
    ] = None
    thread: Annotated[ShortText | None, doc("Only in this thread.")] = None
    tag: Annotated[ShortText | None, doc("Only with this tag.")] = None
    limit: PageSize = 100
    cursor: Cursor = None
    folders: Folders = None
    todos: Annotated[bool, doc("With the kind `task`: include [agents' own todo lists](continuity.md#todo-lists).")] = (
        True
    )


@declared("task.update")
class UpdateTask(Params[results.Record], frozen=True):
    """Move a task on, or back."""

    id: Id
    status: Annotated[TaskStatus, doc("A task begins as `todo`.")]
    note: Note = None
    once: Once = None
    folders: Folders = None


@declared("flag.list")
class ListFlags(Params[results.Flags], frozen=True):
    """The flags that await a person's review, latest first."""

    session: SessionFilter = None
    thread: Annotated[ShortText | None, doc("Only in this thread.")] = None
    limit: PageSize = 1000
    cursor: Cursor = None
    folders: Folders = None


@declared("flag.review")
class ReviewFlag(Params[results.Record], frozen=True):
    """Close a flag with a person's verdict."""

    id: Id
    verdict: Annotated[Text, doc("Any text.")]
    once: Once = None


@declared("thread.set")
class SetThread(Params[results.Thread], frozen=True):
    """Begin a thread, or give it a status."""

    name: Annotated[Label, doc("Any text.")]
    status: Annotated[ThreadStatus, doc("It leaves the thread's records as they are.")] = "open"
    note: Note = None
    folders: Folders = None


@declared("thread.list")
class ListThreads(Params[results.Threads], frozen=True):
    """Threads, which group flags and questions across sessions. `record.list` has what is in one."""

    status: Annotated[ThreadStatus | None, doc("Only with this status.")] = None
    folders: Folders = None


@declared("session.checkpoint")
class SaveCheckpoint(Params[results.Saved], frozen=True):
    """Save what an agent is doing, for whoever goes on. One that is the same as the last is not saved again."""

    session: Name
    task: Annotated[Text | None, doc("The current task.")] = None
    last_tool: Annotated[Label | None, doc("The tool that was last called.")] = None
    state: Annotated[Any, doc("Any JSON, up to 1 MiB.")] = None


@declared("session.checkpoints")
class ListCheckpoints(Params[results.Checkpoints], frozen=True):
    """A session's checkpoints, latest first."""

    session: Name
    limit: PageSize = 10
    cursor: Cursor = None


@declared("session.interrupt")
class Interrupt(Params[Entry], frozen=True):
    """Mark a session as broken off. It idles, with the reason `interrupted`."""

    session: Name
    note: Note = None


@declared("session.complete")
class Complete(Params[Entry], frozen=True):
    """Mark a session as finished. It is archived, with the reason `completed`."""

    session: Name
    note: Note = None


@declared("session.attach", own_connection=True)
class Attach(Params[Nothing], frozen=True):
    """Have the session interrupted if this connection ends before it detaches. The key need not have a session yet."""

    session: Name


@declared("session.detach", own_connection=True)
class Detach(Params[Nothing], frozen=True):
    """Undo this connection's `session.attach`."""

    session: Name


@declared("session.brief")
class Brief(Params[results.Brief], frozen=True):
    """What someone who goes on with a session needs to know. A key that was cleared gives its last session's."""

    session: Name
    budget: Annotated[Count, doc("For `text`, in tokens.")] = 4000
    record: Annotated[bool, doc("Record it as an assembly.")] = False


@declared("assembly.feedback")
class GiveFeedback(Params[results.Added], frozen=True):
    """Say how well a recorded context or brief served."""

    id: Annotated[Id, doc("The assembly's.")]
    verdict: Annotated[Verdict, doc("What was right or wrong with it.")]
    note: Note = None
    once: Once = None
    folders: Folders = None


@declared("assembly.list")
class ListAssemblies(Params[results.Assemblies], frozen=True):
    """Recorded contexts and briefs, latest first: what went into each, at what cost, and its feedback."""

    session: SessionFilter = None
    verdict: Annotated[Verdict | None, doc("Only those with such feedback.")] = None
    limit: PageSize = 100
    cursor: Cursor = None
    folders: Folders = None


@declared("delegation.add")
class Delegate(Params[results.Added], frozen=True):
    """Note that one agent of a session gives another a task. The task enters that one's context."""

    session: Name
    by: Annotated[Label, doc("The agent that gives it, as its messages' `agent` names it.")]
    to: Annotated[Label, doc("The agent that gets it.")]
    task: Annotated[Text, doc("What to do.")]
    once: Once = None


@declared("delegation.update")
class UpdateDelegation(Params[results.Delegation], frozen=True):
    """Say how a delegated task stands. What came back enters the context of the agent that gave it."""

    id: Id
    status: Annotated[DelegationStatus, doc("It begins as `pending`.")]
    result: Annotated[Text | None, doc("What came back.")] = None
    once: Once = None
    folders: Folders = None


@declared("delegation.get")
class GetDelegation(Params[results.Delegation], frozen=True):
    """A delegation that was added with `delegation.add`."""

    id: Id
    folders: Folders = None


@declared("delegation.list")
class ListDelegations(Params[results.Delegations], frozen=True):
    """A session's delegations, latest first. A followed agent's sub-agents are among them, each with its `child`."""

    session: Name
    limit: PageSize = 100
    cursor: Cursor = None
    folders: Folders = None
