"""A made-up agent, as small as one can be. test_registry.py copies this folder into storage/agents/builtin/."""
