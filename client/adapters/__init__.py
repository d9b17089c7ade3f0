"""Frameworks' session stores on sessiond.

`openai_agents`, `pydantic_ai` and `claude_agent_sdk` are public, and each needs the extra of its name. The other
modules are their parts.
"""
