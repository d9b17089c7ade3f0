"""Every agent's setup, by the agent's name."""

from .openclaw import OpenClawSetup
from .setups import ClaudeSetup, CodexSetup, GeminiSetup, PiSetup, Setup

SETUPS: dict[str, type[Setup]] = {
    setup.name: setup for setup in (ClaudeSetup, CodexSetup, GeminiSetup, PiSetup, OpenClawSetup)
}
