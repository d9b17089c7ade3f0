"""The table of commands: what each does, and where its code is.

To add a command, write `configure_NAME(parser)` and `run_NAME(options)` in a module of `commands/`, and list it here.
"""

from __future__ import annotations

from argparse import ArgumentParser
from importlib import import_module


class Command:
    """A command, such as `sessions list`, or one action of a group, such as `sessions memory forget`.

    Args:
        location: `module:function`, within `commands/`. That function adds the command's arguments to a parser, and
            sets the function that runs it. It is named as text so that a command imports no other's module.
        summary: Its line of help.
        local: It acts on this machine's store or files, so it is refused while SESSIOND_URL is set.
        paged: At a terminal, long output goes to a pager. It is not for a command that asks, or that follows.
    """

    def __init__(self, location: str, summary: str, local: bool = False, paged: bool = False) -> None:
        self.location = location
        self.summary = summary
        self.local = local
        self.paged = paged

    def configure(self, parser: ArgumentParser) -> None:
        """Import the command's module, and have it configure the parser."""
        module_name, function_name = self.location.split(":")
        module = import_module(f".commands.{module_name}", __package__)
        getattr(module, function_name)(parser)


class Group:
    """A command that takes an action, such as `sessions memory`. The first action is the default."""

    def __init__(self, summary: str, actions: dict[str, Command]) -> None:
        self.summary = summary
        self.actions = actions
        self.default_action = next(iter(actions))


COMMANDS_BY_TASK: dict[str, dict[str, Command | Group]] = {
    "Look": {
        "list": Command("sessions.list:configure_list", "List recent sessions, this folder's first", paged=True),
        "show": Command("sessions.show:configure_show", "Show a session's state, history and conversation", paged=True),
        "search": Command("search:configure_search", "Find messages in all sessions, archived too", paged=True),
        "usage": Command(
            "usage:configure_usage", "Show tokens and their list price, by day, project, model and more", paged=True
        ),
        "web": Command("admin.servers:configure_web", "Open the dashboard in a browser, and serve the HTTP API"),
        "tail": Command("sessions.tail:configure_tail", "Print a session's last messages, and with -f follow it"),
        "provenance": Command(
            "sessions.provenance:configure_provenance",
            "Show each turn's client, model and settings, and who wrote each summary",
            paged=True,
        ),
    },
    "Work with coding agents": {
        "follow": Command(
            "agents.follow:configure_follow",
            "Keep the conversations of your coding agents",
            local=True,
        ),
        "unfollow": Command("agents.follow:configure_unfollow", "Stop following; the sessions stay", local=True),
        "resume": Command(
            "agents.resume:configure_resume", "Reopen a conversation in its agent, or move it to another", local=True
        ),
        "hooks": Group(
            "Hand agents your rules and the open work after they compact",
            {
                "status": Command(
                    "agents.hooks:configure_status", "Show which agents have the hooks, and any problems", local=True
                ),
                "install": Command("agents.hooks:configure_install", "Add the hooks to agents' settings", local=True),
                "uninstall": Command("agents.hooks:configure_uninstall", "Take the hooks out again", local=True),
            },
        ),
        "mcp": Command(
            "admin.servers:configure_mcp",
            "Serve past sessions to an agent, as an MCP server on standard input and output",
        ),
    },
    "Write": {
        "append": Command("sessions.append:configure_append", "Add a message, or JSON lines from standard input"),
        "fork": Command("sessions.fork:configure_fork", "Copy a session, whole or up to a message"),
        "title": Command("sessions.updates:configure_title", "Give a session a title"),
    },
    "Pick up where work stopped": {
        "brief": Command(
            "records.brief:configure_brief", "Print what was decided, what is open and what was being done", paged=True
        ),
        "record": Group(
            "Add and list decisions, observations, flags and tasks",
            {
                "list": Command("records.records:configure_record_list", "List records, latest first", paged=True),
                "add": Command(
                    "records.records:configure_record_add",
                    "Note a decision, an observation, a flag or a task, and print its id",
                ),
                "retract": Command("records.records:configure_record_retract", "Take a decision back"),
                "show": Command(
                    "records.records:configure_record_show", "Show a record and each status that it has had", paged=True
                ),
            },
        ),
        "flag": Group(
            "List and review what needs a person",
            {
                "list": Command(
                    "records.records:configure_flag_list", "List the open flags, of archived sessions too", paged=True
                ),
                "review": Command("records.records:configure_flag_review", "Close a flag with your verdict"),
            },
        ),
        "task": Group(
            "List tasks, and move them on",
            {
                "list": Command(
                    "records.records:configure_task_list",
                    "List the tasks that are not done, agents' own todos too",
                    paged=True,
                ),
                "update": Command("records.records:configure_task_update", "Give a task a status"),
            },
        ),
        "thread": Group(
            "Names that group records across sessions",
            {
                "list": Command("records.threads:configure_thread_list", "List threads", paged=True),
                "set": Command("records.threads:configure_thread_set", "Begin a thread, or give it a status"),
            },
        ),
        "memory": Group(
            "What is kept across sessions",
            {
                "list": Command("memory:configure_memory_list", "List what is remembered, latest first", paged=True),
                "remember": Command(
                    "memory:configure_memory_remember", "Keep something across sessions, and print its id"
                ),
                "recall": Command("memory:configure_memory_recall", "Find items of a scope, best first", paged=True),
                "forget": Command("memory:configure_memory_forget", "Erase an item, and never learn it again"),
                "notes": Command(
                    "memory:configure_memory_notes", "Print the path of an agent's notes, to edit them", local=True
                ),
            },
        ),
    },
    "Note how work goes": {
        "checkpoint": Group(
            "Save and list what an agent is doing",
            {
                "list": Command(
                    "records.checkpoints:configure_checkpoint_list", "List a session's checkpoints", paged=True
                ),
                "save": Command("records.checkpoints:configure_checkpoint_save", "Save what an agent is doing"),
            },
        ),
        "interrupt": Command("records.checkpoints:configure_interrupt", "Mark a session as broken off; it idles"),
        "complete": Command("records.checkpoints:configure_complete", "Mark a session as finished; it is archived"),
        "delegation": Group(
            "Tasks that one agent gives another",
            {
                "list": Command(
                    "records.delegations:configure_delegation_list", "List who gave which task to whom", paged=True
                ),
                "add": Command(
                    "records.delegations:configure_delegation_add",
                    "Note that one agent gives another a task, and print its id",
                ),
                "update": Command("records.delegations:configure_delegation_update", "Say how a delegated task stands"),
            },
        ),
        "assembly": Group(
            "What went into a context or a brief, and how it served",
            {
                "list": Command(
                    "records.assemblies:configure_assembly_list",
                    "List the contexts and briefs that were recorded",
                    paged=True,
                ),
                "feedback": Command(
                    "records.assemblies:configure_assembly_feedback", "Say how well a recorded context or brief served"
                ),
            },
        ),
    },
    "Bound what a model sees": {
        "context": Command("context:configure_context", "Print what a model would be sent now", paged=True),
        "compact": Command(
            "context:configure_compact", "Summarize all but the recent messages; the log keeps everything"
        ),
    },
    "Put away and bring back": {
        "archive": Command("sessions.updates:configure_archive", "Archive sessions and compress their logs"),
        "restore": Command("sessions.updates:configure_restore", "Make sessions active again"),
        "clear": Command("sessions.updates:configure_clear", "Archive a session and free its key for a new one"),
        "pin": Command(
            "sessions.updates:configure_pin", "Keep a session from being archived, or a message in every context"
        ),
        "unpin": Command("sessions.updates:configure_unpin", "Undo pin"),
    },
    "Delete": {
        "delete": Command("retention:configure_delete", "Move sessions to the trash, or erase them"),
        "undelete": Command("retention:configure_undelete", "Bring sessions back from the trash"),
        "trash": Command("retention:configure_trash", "List the sessions in the trash", paged=True),
        "cleanup": Command("retention:configure_cleanup", "Apply retention by age and by disk budget", local=True),
    },
    "Move in and out": {
        "import": Command(
            "imports:configure_import", "Take in exports, chat messages and agents' transcripts", local=True
        ),
        "export": Command(
            "exports:configure_export", "Write sessions as JSON, JSON Lines, Markdown or HTML", paged=True
        ),
        "pull": Command("pull:configure_pull", "Bring what is new in another machine's store, over ssh", local=True),
        "backup": Command("admin.store:configure_backup", "Copy the whole store, while it is in use", local=True),
        "migrate": Command("admin.store:configure_migrate", "Keep the logs in files, SQLite or PostgreSQL", local=True),
    },
    "Run the daemon": {
        "status": Command("admin.status:configure_status", "Show the daemon, its sessions by state, and any problems"),
        "doctor": Command(
            "admin.doctor:configure_doctor",
            "Check the logs, index, cache, permissions, settings and service",
            local=True,
        ),
        "config": Command(
            "admin.config:configure_config",
            "Show each setting and where it came from, or set one on a session",
            local=True,
        ),
        "reindex": Command(
            "admin.daemon:configure_reindex", "Take in logs that were copied into the store", local=True
        ),
        "stop": Command("admin.daemon:configure_stop", "Stop the daemon", local=True),
        "service": Command(
            "admin.service:configure_service",
            "Install, remove or check the service that starts the daemon at login",
            local=True,
        ),
        "completion": Command(
            "admin.completion:configure_completion", "Print the script that completes commands and sessions in a shell"
        ),
    },
}
COMMANDS = {name: command for commands in COMMANDS_BY_TASK.values() for name, command in commands.items()}
