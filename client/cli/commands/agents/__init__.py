"""Commands that follow coding agents and resume their conversations."""
