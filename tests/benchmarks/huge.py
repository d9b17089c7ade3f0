"""A 1 GB session through every operation, with the peak memory of each and what another client waits meanwhile."""

import argparse
import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from support.talk import user

from .bench import daemon, megabytes
from .texts import work


@contextmanager
def watched(scratch, name):
    def other_client():
        connection = scratch.connect()
        while not done.wait(0.05):
            start = time.perf_counter()
            connection.call("session.append", session="other", messages=[user()])
            waits.append(time.perf_counter() - start)

    Path(f"/proc/{scratch.process.pid}/clear_refs").write_text("5")
    done, waits, commands, start = threading.Event(), [0], [0], time.perf_counter()
    thread = threading.Thread(target=other_client)
    thread.start()

    def command(*arguments):
        process = scratch.spawn("sessions", *map(str, arguments), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        while process.poll() is None:
            with suppress(OSError, TypeError):
                commands.append(megabytes(process.pid, "VmHWM"))
            time.sleep(0.1)
        assert not process.returncode, process.stderr.read()

    try:
        yield command
    finally:
        done.set()
        thread.join()
    print(
        f"| {name} | {time.perf_counter() - start:.0f} s | {megabytes(scratch.process.pid, 'VmHWM')} MB"
        f" | {max(commands) or '-'} MB | {max(waits) * 1000:.0f} ms |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--store", default="files")
    options = parser.parse_args()
    print("| Work | Time | Daemon | Command | Another client's longest append |")
    with daemon(SESSIOND_STORE=options.store, SESSIOND_COMPACT_TIMEOUT="never") as scratch:
        connection = scratch.connect()
        with watched(scratch, "Append and index"):
            size = 0
            while size < options.megabytes * 10**6:
                messages = [one | {"id": os.urandom(12).hex()} for one in work(1000, size)]
                connection.call("session.append", session="huge", messages=messages)
                size += len(json.dumps(messages))
            connection.call("search", query="x")
        entry = connection.call("session.get", session="huge")
        print(f"{entry['messageCount']:,} messages")
        with watched(scratch, "Read, search, and recall") as command:
            command("tail", "huge", "-n", 1000)
            command("search", "socket timeout")
            connection.call("session.recall", session="huge", query="How are socket timeouts handled?")
        for name, *arguments in (
            ("Compact", "compact", "huge"),
            ("Archive", "archive", "huge"),
            ("Restore", "restore", "huge"),
            ("Export as JSON", "export", "huge", "-o", "huge.json"),
            ("Purge", "delete", "huge", "--purge", "--yes"),
            ("Import", "import", "huge.json"),
        ):
            with watched(scratch, name) as command:
                command(*arguments)
        assert connection.call("session.get", session="huge")["messageCount"] == entry["messageCount"]


if __name__ == "__main__":
    main()
