"""What OpenClaw's plugin asks of the daemon."""
