"""The types of Codex's records, by what the reader does with them. One that is in no list is kept as unknown."""

CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
# The items that the oldest versions wrote with no record around them.
BARE_ITEMS = ("message", "reasoning", *CALLS, *OUTPUTS)
# The items that are kept as events.
HOSTED_CALLS = ("web_search_call", "image_generation_call")

# The rest say nothing of the conversation, or nothing that an item does not say too.
IGNORED_RECORDS = (
    "dynamic_tools_updated",
    "inter_agent_communication_metadata",
    "retained_context",
    "security_risk_score",
    "state",
    "world_state",
)
IGNORED_ITEMS = ("compaction", "compaction_summary", "configuration_update", "context_compaction", "ghost_snapshot")
IGNORED_ROLES = ("developer", "system")
IGNORED_EVENTS = (
    "agent_reasoning",
    "agent_reasoning_raw_content",
    "collab_agent_interaction_end",
    "collab_agent_spawn_end",
    "collab_close_end",
    "collab_resume_end",
    "collab_waiting_end",
    "context_compacted",
    "dynamic_tool_call_request",
    "dynamic_tool_call_response",
    "entered_review_mode",
    "error",
    "exited_review_mode",
    "guardian_assessment",
    "image_generation_end",
    "mcp_tool_call_end",
    "patch_apply_end",
    "sub_agent_activity",
    "task_started",
    "thread_goal_updated",
    "thread_settings_applied",
    "undo_completed",
    "user_message",
    "view_image_tool_call",
    "web_search_end",
)
# The types of the `item` in an `item_completed` event.
IGNORED_SHOWN_ITEMS = (
    "CollabAgentToolCall",
    "ContextCompaction",
    "DynamicToolCall",
    "EnteredReviewMode",
    "ExitedReviewMode",
    "Extension",
    "FileChange",
    "FunctionCallOutput",
    "HookPrompt",
    "ImageGeneration",
    "ImageView",
    "McpToolCall",
    "Plan",
    "Reasoning",
    "Sleep",
    "SubAgentActivity",
    "UserMessage",
    "WebSearch",
)
