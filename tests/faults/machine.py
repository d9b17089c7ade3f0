"""A disk that can fail, and a daemon on it that can be killed at any call."""

import ctypes
import gc
import importlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import traceback
from contextlib import closing, suppress

from sessiond.client.transport.connection import Connection, NoDaemon
from sessiond.daemon import main
from sessiond.daemon.admin.doctor import Doctor
from sessiond.daemon.runtime import config
from sessiond.protocol.locations import locate
from sessiond.protocol.text import decode
from support.scratch import eventually
from support.workers import wait_until_ended, workers_of

OFF, DIE, FAIL_SYNC, SKIP_SYNC = range(4)


class _Control(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int) for name in ("mode", "at", "count", "derived_too")),
        *((name, ctypes.c_char * 4096) for name in ("root", "hit")),
    ]


def _run(*command, fine=(0,)):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode in fine, f"{command}: {done.stdout}{done.stderr}"


def _preload():
    """Load once what the daemon loads late. Otherwise each forked daemon spends most of its life on that."""
    for module in ("app", "admin.offline", "admin.migrate"):
        importlib.import_module(f"sessiond.daemon.{module}")
    decode(b'store = "files"')
    # A worker process would load it all again at each start.
    config.decoder_in_worker = lambda: decode
    gc.freeze()


class Disk:
    """A plain folder. A kill loses nothing that was written to it."""

    def __init__(self, folder):
        self.path = folder / "disk"
        self.path.mkdir()

    def after_death(self):
        pass

    def close(self):
        pass


class SmallDisk(Disk):
    def __init__(self, folder):
        super().__init__(folder)
        _run("mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", self.path)

    def fill(self, leaving):
        with suppress(OSError), (self.path / "ballast").open("ab") as file:
            file.write(bytes(max(0, shutil.disk_usage(self.path).free - leaving)))

    def make_room(self):
        (self.path / "ballast").unlink()

    def close(self):
        _run("umount", self.path)


class UnpoweredDisk(Disk):
    """ext4 in an image. A copy of the image, taken while it is mounted, has only what has reached the device."""

    def __init__(self, folder):
        super().__init__(folder)
        self._image = folder / "image"
        _run("mkfs.ext4", "-q", "-b", 4096, "-E", "lazy_itable_init=0", self._image, "96M")
        self._mount()

    def _mount(self):
        # No commit on a timer, and no flush at a rename that the program did not ask for.
        _run("mount", "-o", "loop,commit=600,noauto_da_alloc", self._image, self.path)

    def after_death(self):
        _run("cp", "--sparse=always", self._image, copy := self._image.with_name("copy"))
        self.close()
        copy.replace(self._image)
        _run("e2fsck", "-y", self._image, fine=(0, 1))
        self._mount()

    def close(self):
        # An action that a killed daemon left running has its folder here, until it exits.
        eventually(lambda: subprocess.run(["umount", self.path], capture_output=True).returncode == 0)


class Machine:
    """No thread may be running when it starts a process, since it forks."""

    def __init__(self, folder, disk, kind, **settings):
        self.folder, self.disk, self.kind = folder, disk, kind
        self.home, self.pid = disk.path / "store", None
        self.env = {"HOME": str(folder), "SESSIOND_HOME": str(self.home)}
        self.env |= {f"SESSIOND_{name.upper()}": value for name, value in settings.items()}
        self._shim = ctypes.CDLL(os.environ["LD_PRELOAD"])
        self.control = ctypes.POINTER(_Control).in_dll(self._shim, "control").contents
        self.control.root = os.fsencode(disk.path)
        _preload()
        self.wipe()

    def wipe(self):
        self.kill()
        for path in self.disk.path.iterdir():
            shutil.rmtree(path)
        self.home.mkdir(0o700)
        (self.home / "config.toml").write_text(f'store = "{self.kind}"\n')
        self.flush()
        (self.folder / "stderr").write_text("")
        self.arm(OFF)

    def flush(self):
        if isinstance(self.disk, UnpoweredDisk):
            _run("sync", "--file-system", self.home)

    def arm(self, mode, at=0, derived_too=False):
        self.control.mode = OFF
        self.control.at, self.control.count, self.control.derived_too = at, 0, derived_too
        self.control.hit, self.control.mode = b"", mode

    def disarm(self):
        """The call that was struck, if one was."""
        self.control.mode = OFF
        return self.control.hit.decode()

    def spawn(self, *arguments):
        sys.stdout.flush()
        if pid := os.fork():
            self.pid = pid
            return
        status = 70
        try:
            for descriptor in (1, 2):
                os.dup2(os.open(self.folder / "stderr", os.O_WRONLY | os.O_APPEND), descriptor)
            ctypes.c_int.in_dll(self._shim, "is_victim").value = 1
            os.environ.clear()
            os.environ.update(self.env)
            sys.argv[1:] = arguments
            status = main.main()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    def said(self):
        return (self.folder / "stderr").read_text()

    def wait(self, options=0):
        """Its exit status, or None if it runs."""
        pid, status = os.waitpid(self.pid, options)
        if pid:
            self.pid = None
            return os.waitstatus_to_exitcode(status)
        return None

    def start(self):
        self.spawn()
        while self.wait(os.WNOHANG) is None:
            with suppress(NoDaemon):
                return self.connect().close()
            time.sleep(0.005)
        raise AssertionError(f"the daemon did not start: {self.said()[-2000:]}")

    def connect(self):
        return Connection.open(self.home / "sessiond.sock")

    def call(self, method, **params):
        with closing(self.connect()) as connection:
            return connection.call(method, **params)

    def kill(self):
        if self.pid:
            workers = workers_of(self.pid)
            os.kill(self.pid, signal.SIGKILL)
            self.wait()
            wait_until_ended(workers)

    def crash(self):
        self.kill()
        self.disk.after_death()

    def stop(self):
        self.call("daemon.stop")
        assert self.wait() == 0, self.said()[-2000:]

    def entries(self):
        return self.call("session.list", limit=0)["sessions"]

    def messages(self, session):
        page = self.call("session.read", session=session)
        assert not page["more"]
        return page["messages"]

    def audit(self):
        """Stop it. Nothing is left compacting, every log is sound, and the index agrees with them."""
        self.entries()
        self.stop()
        assert "Traceback" not in self.said(), self.said().partition("Traceback")[2][:3000]
        index = json.loads((self.home / "sessions/sessions.json").read_bytes())
        assert all(entry["status"] != "compacting" for entry in index), index
        findings = Doctor(locate(self.env), repair=False, wait=False).run(lambda *_: None)["findings"]
        assert not [one for one in findings if "MiB free" not in one["problem"]], findings
