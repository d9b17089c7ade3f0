"""Bringing a log into line with an agent's transcript, and handing a conversation to another agent."""
