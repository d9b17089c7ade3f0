import fcntl
import socket
import struct

import pytest

from support.mock_model import MockModel
from support.real_agents import RealAgents

_SET_FLAGS, _UP = 0x8914, 1


@pytest.fixture(scope="session")
def loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("real agents run only where there is no network but loopback; use `make test-agents`", 1)
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))


@pytest.fixture
def agents(loopback, scratch):
    with MockModel() as model:
        real = RealAgents(scratch, model)
        scratch.start()
        scratch.out("follow", "--all")
        yield real
