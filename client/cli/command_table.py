"""The table of commands, and the help that lists them."""

from collections.abc import Iterable

from ...protocol.errors import suggestion

# By task: each command's module and its line of help. The module has a function `<command>_parser`, or a dictionary
# `<COMMAND>` of actions, whose first is the default.
GROUPS = {
    "Look": {
        "list": ("sessions.list", "List recent sessions, this folder's first"),
        "show": ("sessions.show", "Show a session's state, history and conversation"),
        "search": ("search", "Find messages in all sessions, archived too"),
        "web": ("admin.servers", "Open the dashboard in a browser, and serve the HTTP API"),
        "tail": ("sessions.show", "Print a session's last messages, and with -f follow it"),
        "provenance": (
            "sessions.provenance",
            "Show each turn's client, model and settings, and who wrote each summary",
        ),
    },
    "Work with coding agents": {
        "follow": ("agents.follow", "Keep the conversations of Claude Code, Codex, Gemini CLI, pi and OpenClaw"),
        "unfollow": ("agents.follow", "Stop following; the sessions stay"),
        "resume": ("agents.resume", "Reopen a conversation in its agent, or move it to another"),
        "mcp": ("admin.servers", "Serve past sessions to an agent, as an MCP server on standard input and output"),
    },
    "Write": {
        "append": ("sessions.append", "Add a message, or JSON lines from standard input"),
        "fork": ("agents.resume", "Copy a session, whole or up to a message"),
        "title": ("sessions.updates", "Give a session a title"),
    },
    "Pick up where work stopped": {
        "brief": ("records.checkpoints", "Print what was decided, what is open and what was being done"),
        "record": ("records.records", "Add and list decisions, observations, flags and tasks"),
        "flag": ("records.records", "List and review what needs a person"),
        "task": ("records.records", "List tasks, and move them on"),
        "thread": ("records.records", "Names that group records across sessions"),
        "memory": ("memory", "What is kept across sessions"),
    },
    "Note how work goes": {
        "checkpoint": ("records.checkpoints", "Save and list what an agent is doing"),
        "interrupt": ("records.checkpoints", "Mark a session as broken off; it idles"),
        "complete": ("records.checkpoints", "Mark a session as finished; it is archived"),
        "delegation": ("records.delegations", "Tasks that one agent gives another"),
        "assembly": ("records.assemblies", "What went into a context or a brief, and how it served"),
    },
    "Bound what a model sees": {
        "context": ("context", "Print what a model would be sent now"),
        "compact": ("context", "Summarize all but the recent messages; the log keeps everything"),
    },
    "Put away and bring back": {
        "archive": ("sessions.updates", "Archive sessions and compress their logs"),
        "restore": ("sessions.updates", "Make sessions active again"),
        "clear": ("sessions.updates", "Archive a session and free its key for a new one"),
        "pin": ("sessions.updates", "Keep a session from being archived, or a message in every context"),
        "unpin": ("sessions.updates", "Undo pin"),
    },
    "Delete": {
        "delete": ("retention", "Move sessions to the trash, or erase them"),
        "undelete": ("retention", "Bring sessions back from the trash"),
        "trash": ("retention", "List the sessions in the trash"),
        "cleanup": ("retention", "Apply retention by age and by disk budget"),
    },
    "Move in and out": {
        "import": ("imports", "Take in exports, chat messages and agents' transcripts"),
        "export": ("exports", "Write sessions as JSON, JSON Lines, Markdown or HTML"),
        "backup": ("admin.store", "Copy the whole store, while it is in use"),
        "migrate": ("admin.store", "Keep the logs in one SQLite file, or as files again"),
    },
    "Run the daemon": {
        "status": ("admin.daemon", "Show the daemon, its sessions by state, and any problems"),
        "doctor": ("admin.store", "Check the logs, index, cache, permissions, settings and units"),
        "config": ("admin.daemon", "Show each setting and where it came from, or set one on a session"),
        "reindex": ("admin.daemon", "Take in logs that were copied into the store"),
        "stop": ("admin.daemon", "Stop the daemon"),
        "service": ("admin.service", "Install, remove or check the systemd user service"),
        "completion": ("admin.completion", "Print the script that completes commands and sessions in a shell"),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
# What most people need, in the order in which they first do.
_COMMON = ("follow", "list", "show", "search", "resume", "web", "export", "status")
_OTHER_WORDS = {"ls": "list", "rm": "delete", "purge": "delete", "rename": "title", "grep": "search", "ui": "web"}


def _described(names: Iterable[str]) -> list[str]:
    return [f"  {name:<12}{COMMANDS[name][1]}" for name in names]


def overview(in_full: bool) -> str:
    lines = [
        "usage: sessions [--profile NAME] COMMAND [ARGUMENTS]",
        "",
        "Keep, search and resume AI agents' conversations.",
    ]
    if in_full:
        lines += [line for task, names in GROUPS.items() for line in ("", f"{task}:", *_described(names))]
    else:
        lines += ["", *_described(_COMMON), "", "All, by task:"]
        lines += [f"  {task:<28}{', '.join(names)}" for task, names in GROUPS.items()]
    more = "`sessions COMMAND --help` says more" + (
        "." if in_full else ", and `sessions help all` describes every command."
    )
    return "\n".join([*lines, "", "A SESSION is an id, a key, a unique start of an id, or a unique title.", more])


def hint(word: str) -> str:
    """The end of the message for a command that there is not."""
    meant = _OTHER_WORDS.get(word, word)
    return suggestion(meant, list(COMMANDS)) or "; see `sessions --help`"
