"""How the checkpoints of OpenClaw's plugin say that a turn ended."""

FINISHED = "finished"
INTERRUPTED = "interrupted"
# A checkpoint's `state`, by outcome.
TURN_STATES = {outcome: {"turn": outcome} for outcome in (FINISHED, INTERRUPTED)}
