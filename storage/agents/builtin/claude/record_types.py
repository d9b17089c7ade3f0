"""The types of Claude Code's records, by what the reader does with them. One that is in no list is kept as unknown."""

from .....protocol.jsontext import Object
from ...fields import as_object, as_text

# The field that has the title, by the type of the record. They go from the weakest to the strongest.
TITLE_FIELDS = {"summary": "summary", "ai-title": "aiTitle", "custom-title": "customTitle"}
# The other records that are read, but are no messages.
STATE_TYPES = ("last-prompt", "queue-operation", "relocated")
# The records that say nothing of the conversation.
IGNORED_TYPES = set(
    """
    agent-color agent-name agent-setting agent_metadata api-request api-request-blob api-request-route
    api-request-shape atis-latch attribution-snapshot bridge-session content-replacement cost-state
    file-history-delta file-history-snapshot mode permission-mode pr-link progress tag tools-used worktree-state
    """.split()
)

# Two types of record go by their subtype. These are reminders, listings and timings.
IGNORED_SUBTYPES = {
    "attachment": set(
        """
        agent_listing_delta agent_mention already_read_file async_hook_response auto_mode auto_mode_exit budget_usd
        command_permissions compact_file_reference compaction_reminder context_efficiency critical_system_reminder
        current_session_memory date date_change deferred_tools_delta diagnostics dynamic_skill edited_image_file
        edited_text_file environment hook_additional_context hook_blocking_error hook_cancelled
        hook_error_during_execution hook_non_blocking_error hook_permission_decision hook_stopped_continuation
        hook_success hook_system_message invoked_skills max_turns_reached mcp_instructions_delta model nested_memory
        opened_file_in_ide output_style output_token_usage plan_mode plan_mode_exit plan_mode_reentry prompt_snapshot
        relevant_memories remote_session_change session_context skill_discovery skill_listing task_reminder
        task_status team_context teammate_shutdown_batch todo todo_reminder token_usage total_tokens_reminder
        ultrathink_effort verify_plan_reminder
        """.split()
    ),
    "system": set(
        """
        api_error api_retry bridge_status compact_boundary file_snapshot hook_progress hook_response hook_started
        informational init microcompact_boundary permission_retry stop_hook_summary turn_duration
        """.split()
    ),
}
# These are no turns, but hold what someone brought or wrote. They are kept as events.
KEPT_SUBTYPES = {
    "attachment": set(
        """
        directory file mcp_resource pdf_reference plan_file_reference selected_lines_in_ide structured_output
        teammate_mailbox
        """.split()
    ),
    "system": {"away_summary", "local_command"},
}

KNOWN_TYPES = {*TITLE_FIELDS, *STATE_TYPES, *IGNORED_TYPES, *IGNORED_SUBTYPES}


def subtype_of(record: Object) -> str:
    if record.get("type") == "attachment":
        return as_text(as_object(record.get("attachment")).get("type"))
    return as_text(record.get("subtype"))
