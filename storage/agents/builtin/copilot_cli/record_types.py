"""The types of Copilot CLI's records, and what a record says of whose it is.

The types are those of `session-events.schema.json`, which comes with Copilot CLI.
"""

import re

from .....protocol.jsontext import Object, is_object
from ...fields import as_object, as_text

# What happened around the conversation. These are kept as events.
EVENT_TYPES = frozenset(
    {
        "abort",
        "assistant.reasoning",
        "human_response.recorded",
        "session.context_cleared",
        "session.error",
        "session.handoff",
        "session.mode_changed",
        "session.task_complete",
        "session.truncation",
        "session.warning",
        "subagent.failed",
        "tool.user_requested",
    }
)
_BOOKKEEPING_TYPES = frozenset(
    {
        "assistant.turn_end",
        "assistant.turn_start",
        "mcp.oauth_recovery_completed",
        "session.auto_mode_resolved",
        "session.autopilot_objective_changed",
        "session.compaction_start",
        "session.completion_receipt",
        "session.mode_notice_delivered",
        "session.model_deselected",
        "session.permission_recovery",
        "session.permissions_changed",
        "session.plan_changed",
        "session.remote_steerable_changed",
        "session.request_body_compression_disabled",
        "session.session_limits_changed",
        "session.usage_checkpoint",
        "session.workspace_file_changed",
        "subagent.completed",
        "subagent.configured",
        "subagent.deselected",
        "subagent.selected",
        "subagent.started",
        # Its own prompt.
        "system.message",
        "tool.execution_start",
        "tool_search.activated",
    }
)
_BOOKKEEPING_FAMILIES = (
    "assistant.fusion_",
    "external_tool.",
    "hook.",
    # These repeat whole requests.
    "model.",
    "permission.",
    "session.canvas.",
    "session.fusion_",
    "session.schedule_",
    "skill.",
)
_TELLING_TYPES = ("session.start", "user.message", "assistant.message", "tool.execution_complete")
# The parent is named nowhere but in this notice. It gets one too, which begins "Forked this session into".
_FORKED_FROM = re.compile(r"Forked from (?:.* \((?P<after_name>[\w-]+)\)|(?P<alone>[\w-]+)) as ", re.DOTALL)
_NOTICE_CHARACTERS = 4000


def is_bookkeeping(kind: str) -> bool:
    return kind in _BOOKKEEPING_TYPES or kind.startswith(_BOOKKEEPING_FAMILIES)


def is_copilot_record(record: Object) -> bool:
    return record.get("type") in _TELLING_TYPES and is_object(record.get("data"))


def subagent_of(record: Object) -> str:
    """The key of the sub-agent whose record it is, if it is one's. Older versions only name the call that began it."""
    return as_text(record.get("agentId")) or as_text(as_object(record.get("data")).get("parentToolCallId"))


def context_in(record: Object) -> Object:
    """The `cwd` and the `branch` that the record says the conversation works in from now on, if it says so."""
    data = as_object(record.get("data"))
    if record.get("type") == "session.context_changed":
        return data
    return as_object(data.get("context")) if record.get("type") in ("session.start", "session.resume") else {}


def forked_from(record: Object) -> str | None:
    """The parent's id, if this is the notice that follows a fork's copy of its parent's records."""
    data = as_object(record.get("data"))
    if record.get("type") != "session.info" or data.get("infoType") != "fork":
        return None
    found = _FORKED_FROM.match(as_text(data.get("message")), endpos=_NOTICE_CHARACTERS)
    return found["after_name"] or found["alone"] if found else None
