from datetime import timedelta

import pytest

from support.actions import Script


@pytest.fixture
def script(home):
    return Script(home)


@pytest.fixture
def wait(clock, app):
    """Let some time pass, and then every action that is due be tried."""

    def let_pass(**length):
        clock.tick(timedelta(**length))
        app.settle()
        app.parts.scheduler.check_clock()
        if app.parts.config.defaults.on_problem:
            app.until(lambda: app.parts.actions.is_idle)
            app.run(app.parts.reporter.look())
        app.until(lambda: app.parts.actions.is_idle)

    return let_pass
