"""A real sshd on loopback, with keys and settings of its own. A login gets a scratch home, and never the real one."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from .scratch import eventually

_SSHD = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin")
_XDG_FOLDERS = ("CONFIG_HOME", "DATA_HOME", "STATE_HOME", "CACHE_HOME", "RUNTIME_DIR")


def _wrapper():
    """As root, sshd needs /run/sshd. Where no service has made that, it gets one in a mount namespace of its own."""
    if os.geteuid() or sys.platform != "linux" or os.path.isdir("/run/sshd"):
        return []
    wrapper = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /run && mkdir /run/sshd && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("as root, sshd needs the folder /run/sshd")
    return wrapper


class Sshd:
    """A server whose logins have `environment`. `ssh` is a command that reaches it under any host's name."""

    def __init__(self, folder, environment):
        if not (_SSHD and shutil.which("ssh") and shutil.which("ssh-keygen")):
            pytest.skip("it needs OpenSSH's server and client")
        self._folder = folder
        folder.mkdir()
        for name in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.ssh = f"ssh -F {self._write_client_config()}"
        self._start(self._write_server_config(environment))

    def _write_server_config(self, environment):
        xdg = {f"XDG_{name}": f"{environment['HOME']}/.{name.lower()}" for name in _XDG_FOLDERS}
        variables = " ".join(f'"{name}={value}"' for name, value in (xdg | environment).items())
        path = self._folder / "sshd_config"
        path.write_text(f"""
            ListenAddress 127.0.0.1:{self._port}
            HostKey {self._folder}/host_key
            AuthorizedKeysFile {self._folder}/user_key.pub
            AuthenticationMethods publickey
            PidFile none
            StrictModes no
            PermitUserRC no
            PrintMotd no
            PrintLastLog no
            DisableForwarding yes
            SetEnv {variables}
        """)
        return path

    def _write_client_config(self):
        (self._folder / "known_hosts").write_text(f"scratch {(self._folder / 'host_key.pub').read_text()}")
        path = self._folder / "ssh_config"
        path.write_text(f"""
            HostName 127.0.0.1
            Port {self._port}
            User {getpass.getuser()}
            HostKeyAlias scratch
            UserKnownHostsFile {self._folder}/known_hosts
            GlobalKnownHostsFile {os.devnull}
            IdentityFile {self._folder}/user_key
            IdentitiesOnly yes
            IdentityAgent none
            BatchMode yes
        """)
        return path

    def _start(self, config):
        command = [*_wrapper(), _SSHD, "-D", "-f", config, "-E", self._folder / "log"]
        self._process = subprocess.Popen(command)
        eventually(self._is_listening)

    def _is_listening(self):
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", self._port)):
            return True
        return False

    def revoke_key(self):
        (self._folder / "user_key.pub").unlink()

    def close(self):
        self._process.terminate()
        self._process.wait()
