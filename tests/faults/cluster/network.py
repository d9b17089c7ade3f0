"""The network between the hosts and the database. It is for a process that has a network namespace of its own."""

import subprocess
from contextlib import contextmanager

SERVER_ADDRESS = "10.0.0.1"


def _ip(arguments, wrapper=()):
    subprocess.run([*wrapper, "ip", *arguments.split()], check=True)


def set_up():
    _ip("link set lo up")
    _ip(f"address add {SERVER_ADDRESS}/32 dev lo")


class Link:
    """A network namespace for one host, and the cable from it to this one. `wrapper` runs a command in it."""

    def __init__(self, number):
        self._device = f"host{number}"
        self._address = f"10.0.{number}.2"
        gateway = f"10.0.{number}.1"
        # The namespace lasts as long as this process, which prints a line once it is in it.
        command = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._holder.stdout.readline()
        self.wrapper = ["nsenter", f"--net=/proc/{self._holder.pid}/ns/net"]

        _ip(f"link add {self._device} type veth peer name uplink netns {self._holder.pid}")
        _ip(f"address add {gateway}/24 dev {self._device}")
        _ip(f"link set {self._device} up")
        _ip(f"address add {self._address}/24 dev uplink", self.wrapper)
        _ip("link set uplink up", self.wrapper)
        _ip(f"route add default via {gateway}", self.wrapper)

    @contextmanager
    def unplugged(self):
        """No packet passes, and no connection is closed."""
        _ip(f"link set {self._device} down")
        yield
        _ip(f"link set {self._device} up")

    @contextmanager
    def without_replies(self):
        """What the host sends still arrives, so a write can commit unknown to it."""
        _ip(f"route add blackhole {self._address}/32")
        yield
        _ip(f"route delete blackhole {self._address}/32")

    def close(self):
        self._holder.communicate()
