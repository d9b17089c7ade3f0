"""Whatever is done to its folder under a daemon, a store has one writer, and keeps all that was acknowledged."""

import shutil
import signal
from contextlib import closing, suppress

import pytest

from sessiond.protocol.errors import Unavailable
from support.embedded import Embedded
from support.scratch import eventually
from support.talk import user


def append(daemon, text, session="k"):
    daemon.call("session.append", session=session, messages=[user(text)])


def texts(daemon):
    return [message["content"] for message in daemon.call("session.read", session="k")["messages"]]


def texts_in(store):
    with Embedded(store) as opened:
        return texts(opened)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def backup(scratch, store_kind):
    """A copy of the store with one message. The store itself is served, and has had another since."""
    with Embedded(scratch.store, store_kind) as first:
        append(first, "backed up")
    copy = shutil.copytree(scratch.store, scratch.home / "backup")
    scratch.start()
    append(scratch, "later")
    return copy


@pytest.mark.local_store
def test_a_daemon_leaves_the_store_that_took_its_place_alone(scratch, backup):
    old = scratch.process
    with closing(scratch.connect()) as to_old:
        to_old.call("daemon.status")
        # So that it learns of the swap only when the other serves.
        old.send_signal(signal.SIGSTOP)
        moved = scratch.store.rename(scratch.home / "moved")
        backup.rename(scratch.store)
        scratch.start()
        append(scratch, "new")
        old.send_signal(signal.SIGCONT)
        with pytest.raises(Unavailable):
            append(to_old, "refused", session="other")
    assert old.wait(30) == 78
    assert "was moved, removed or replaced" in scratch.said()
    assert texts(scratch) == ["backed up", "new"]
    assert len(scratch.call("session.list")["sessions"]) == 1
    assert texts_in(moved) == ["backed up", "later"]


@pytest.mark.local_store
def test_logs_that_are_swapped_stay_whole_on_both_sides(scratch, backup, store_kind):
    name = {"files": "sessions", "sqlite": "store.sqlite"}[store_kind]
    (scratch.store / name).rename(scratch.home / name)
    (backup / name).rename(scratch.store / name)
    (scratch.home / name).rename(backup / name)
    with pytest.raises(Unavailable):
        append(scratch, "refused", session="other")
    assert scratch.process.wait(30) == 78
    assert texts_in(scratch.store) == ["backed up"]
    assert texts_in(backup) == ["backed up", "later"]


def test_a_link_that_is_repointed_just_before_a_stop_leads_to_no_write(scratch):
    for name in ("first", "second"):
        (scratch.home / name / "sessions").mkdir(parents=True)
    (scratch.home / "second/sessiond.sock").write_text("another daemon's")
    before = contents(scratch.home / "second")
    scratch.store.symlink_to("first")
    scratch.start()
    append(scratch, "hello")
    (scratch.home / "link").symlink_to("second")
    (scratch.home / "link").replace(scratch.store)
    scratch.process.terminate()
    assert scratch.process.wait(30) == 78
    assert contents(scratch.home / "second") == before


def test_an_idle_daemon_whose_store_is_deleted_makes_way_at_the_socket(scratch):
    del scratch.env["SESSIOND_HOME"]
    scratch.env["XDG_RUNTIME_DIR"] = str(scratch.home / "run")
    scratch.start()
    old = scratch.process
    store = scratch.home / ".local/share/sessiond"
    while store.exists():
        with suppress(OSError):
            shutil.rmtree(store)
    scratch.start()
    assert old.wait(30) == 78
    assert scratch.call("daemon.status")["pid"] == scratch.process.pid


def test_a_removed_lock_file_and_socket_let_no_second_daemon_in_and_come_back(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    for name in ("sessiond.lock", "sessiond.sock.lock", "sessiond.sock"):
        (daemon.store / name).unlink()
    second = daemon.run(program="sessiond")
    assert (second.returncode, "already has the store" in second.stderr) == (1, True)
    daemon.process.send_signal(signal.SIGCONT)
    assert eventually(lambda: daemon.call("daemon.status"))["pid"] == daemon.process.pid
    assert (daemon.store / "sessiond.lock").read_text() == f"{daemon.process.pid}\n"
