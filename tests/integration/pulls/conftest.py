from datetime import timedelta

import pytest

from support.embedded import Embedded


@pytest.fixture
def third(home, other):
    with Embedded(home / "third") as embedded:
        yield embedded


@pytest.fixture
def later(clock, app, other):
    """A function that moves the frozen clock, and lets both stores' timers fire."""

    def advance(**duration):
        clock.tick(timedelta(**duration or {"seconds": 1}))
        app.settle()
        other.settle()

    return advance
