"""What the checks find wrong. They go on after the first, since the whole list says more about the cause."""

from collections import Counter

_EXAMPLES_OF_A_KIND = 5


class Findings:
    """How many broken promises there are of each kind, and the first few of each."""

    def __init__(self):
        self.counts = Counter()
        self.examples = []

    def add(self, kind, detail):
        self.counts[kind] += 1
        if self.counts[kind] <= _EXAMPLES_OF_A_KIND:
            self.examples.append(f"{kind}: {str(detail)[:2000]}")
