"""How far a session's provider counts more tokens than we estimate, from the `usage` that its replies report."""

import math
from typing import NamedTuple

from ...protocol.jsontext import Object
from .usage import prompt_tokens

# A step outside these ratios is a change of tools, a compaction or a trimmed context, and not a tokenizer.
_PLAUSIBLE = (0.4, 3.0)
_LEAST_EVIDENCE, _MEMORY = 300, 30_000
_LEAST_FIRST_STEP = 15_000
_MARGIN = 1.05


class Calibration(NamedTuple):
    """It compares growth between two reports, so tool definitions and other text that we never see cancel out."""

    last_reported: int = 0
    last_estimated: int = 0
    # Growth so far, with older steps fading.
    reported: int = 0
    estimated: int = 0

    def after(self, usage: Object, total_tokens: int) -> "Calibration":
        """`total_tokens` is our estimate of the conversation before the reply."""
        if (now := prompt_tokens(usage)) is None:
            return self
        reported, estimated = now - self.last_reported, total_tokens - self.last_estimated
        # The first report has the tool definitions in it, which only a long conversation outweighs.
        least = 1 if self.last_reported else _LEAST_FIRST_STEP
        if estimated < least or not _PLAUSIBLE[0] <= reported / estimated <= _PLAUSIBLE[1]:
            return self._replace(last_reported=now, last_estimated=total_tokens)
        kept = math.exp(-estimated / _MEMORY)
        return Calibration(
            now, total_tokens, round(self.reported * kept) + reported, round(self.estimated * kept) + estimated
        )

    @property
    def scale(self) -> float:
        """Never under 1, since the next text may be of a kind that we estimate closely. It moves in tenths."""
        if self.estimated < _LEAST_EVIDENCE:
            return 1.0
        return max(1.0, math.ceil(10 * _MARGIN * self.reported / self.estimated) / 10)
