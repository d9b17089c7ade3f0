import pytest

from support.openclaw_host import Host


@pytest.fixture
def host(daemon):
    with Host(daemon) as stand_in:
        yield stand_in
