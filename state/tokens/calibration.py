"""How many more tokens a session's provider counts than we estimate, from the `usage` that its replies report."""

import math
from typing import NamedTuple

from ...protocol.jsontext import Object
from .usage import prompt_tokens

# A step is the conversation's growth between two reports. If the reported step divided by the estimated one is outside
# these ratios, the cause is a change of tools, a compaction or a trimmed context, and not a tokenizer.
_LEAST_RATIO = 0.4
_MOST_RATIO = 3.0
# The first report has the tool definitions in it, which only a conversation of this many tokens outweighs.
_LEAST_FIRST_STEP = 15_000
# The steps must add up to this many tokens before they change the scale.
_LEAST_EVIDENCE = 300
# Over this many tokens, the weight of earlier steps falls by a factor of e.
_DECAY_TOKENS = 30_000
_SAFETY_MARGIN = 1.05


class Calibration(NamedTuple):
    """A running comparison of the provider's token counts with our estimates.

    It compares growth between two reports, so tool definitions and other text that we never see cancel out.
    """

    # The conversation's size at the latest report.
    last_reported: int = 0
    last_estimated: int = 0
    # The sum of the steps so far, with older steps decaying.
    reported: int = 0
    estimated: int = 0

    def after(self, usage: Object, total_tokens: int) -> "Calibration":
        """The calibration after a reply with this `usage`. `total_tokens` is our estimate of what preceded it."""
        reported_total = prompt_tokens(usage)
        if reported_total is None:
            return self
        reported_step = reported_total - self.last_reported
        estimated_step = total_tokens - self.last_estimated
        least_step = 1 if self.last_reported else _LEAST_FIRST_STEP
        is_usable = estimated_step >= least_step and _LEAST_RATIO <= reported_step / estimated_step <= _MOST_RATIO
        if not is_usable:
            return self._replace(last_reported=reported_total, last_estimated=total_tokens)
        decay = math.exp(-estimated_step / _DECAY_TOKENS)
        return Calibration(
            last_reported=reported_total,
            last_estimated=total_tokens,
            reported=round(self.reported * decay) + reported_step,
            estimated=round(self.estimated * decay) + estimated_step,
        )

    @property
    def has_evidence(self) -> bool:
        return self.estimated >= _LEAST_EVIDENCE

    @property
    def scale(self) -> float:
        """What to multiply an estimate by, rounded up to a tenth.

        It is never under 1, since the next text may be of a kind that we estimate closely.
        """
        if not self.has_evidence:
            return 1.0
        tenths = math.ceil(10 * _SAFETY_MARGIN * self.reported / self.estimated)
        return max(1.0, tenths / 10)
