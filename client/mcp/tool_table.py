"""Which methods are tools, and with which parameters. Nothing is offered unless it is named here.

`flag.review` is left out because a verdict is a person's, and `seq` of `memory.remember` because it would pass an item
off as a line that someone else wrote.
"""

from typing import Literal, NamedTuple

# What a tool does to the store. "destroys" is a write that takes something away.
Effect = Literal["reads", "writes", "destroys"]


class MethodTool(NamedTuple):
    """A method as a tool. Without a `description`, it has the method's."""

    method: str
    effect: Effect
    parameters: tuple[str, ...]
    description: str = ""

    @property
    def name(self) -> str:
        return self.method.replace(".", "_")


_PAGE = ("limit", "cursor")

# These follow the tools that search and read. Their schema is sent with every call of the model, so they are few.
MAIN_TOOLS = (
    MethodTool(
        "session.brief",
        "reads",
        ("session", "budget"),
        "Get what you need to go on with a past conversation: its decisions, open tasks and flags, and a summary.",
    ),
    MethodTool(
        "session.footprint", "reads", ("session", "limit"), "List a conversation's branches, changed files and commits."
    ),
    MethodTool(
        "record.add",
        "writes",
        ("session", "kind", "content", "confidence", "tags", "parent_id", "thread", "supersedes"),
        "Note a decision, an observation, a question for the user or a task in a session, for whoever goes on.",
    ),
    MethodTool(
        "record.list",
        "reads",
        ("session", "kind", "status", "thread", "tag", *_PAGE),
        "List decisions, observations, flags and tasks, latest first. The kind `task` has agents' todo lists too.",
    ),
    MethodTool("task.update", "writes", ("id", "status", "note"), "Change the status of a task."),
    MethodTool("memory.remember", "writes", ("scope", "content", "session"), "Keep a fact for later sessions."),
    MethodTool(
        "memory.recall",
        "reads",
        ("scope", "query", "any_word", "limit"),
        "Find remembered facts, by words or a question.",
    ),
)
# `--all-tools` adds these.
OTHER_TOOLS = (
    MethodTool("record.retract", "destroys", ("id", "note")),
    MethodTool("record.get", "reads", ("id",)),
    MethodTool("flag.list", "reads", ("session", "thread", *_PAGE)),
    MethodTool("thread.set", "writes", ("name", "status", "note")),
    MethodTool("thread.list", "reads", ("status",)),
    MethodTool("session.checkpoint", "writes", ("session", "task", "last_tool", "state")),
    MethodTool("session.checkpoints", "reads", ("session", *_PAGE)),
    MethodTool("session.interrupt", "writes", ("session", "note")),
    MethodTool("session.complete", "writes", ("session", "note")),
    MethodTool("assembly.feedback", "writes", ("id", "verdict", "note")),
    MethodTool("assembly.list", "reads", ("session", "verdict", *_PAGE)),
    MethodTool("delegation.add", "writes", ("session", "by", "to", "task")),
    MethodTool("delegation.update", "writes", ("id", "status", "result")),
    MethodTool("delegation.list", "reads", ("session", *_PAGE)),
    MethodTool("memory.list", "reads", ("scope", *_PAGE)),
    MethodTool("memory.forget", "destroys", ("id",)),
    MethodTool("session.provenance", "reads", ("session", "after", "limit")),
)


def method_tools(all_tools: bool, read_only: bool) -> list[MethodTool]:
    """Return the tools that a server offers."""
    tools = [*MAIN_TOOLS, *OTHER_TOOLS] if all_tools else list(MAIN_TOOLS)
    if read_only:
        return [tool for tool in tools if tool.effect == "reads"]
    return [_with_record(tool) if tool.method == "session.brief" else tool for tool in tools]


def _with_record(brief: MethodTool) -> MethodTool:
    """Let a brief be recorded as an assembly. That only writes down that it was read."""
    return brief._replace(parameters=(*brief.parameters, "record"))
